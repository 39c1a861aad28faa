#include "jit/plan/plan.hpp"

#include "jit/plan/region.hpp"
#include "jit/plan/staging.hpp"
#include "jit/plan/tiling.hpp"
#include "jit/plan/traffic.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

constexpr std::int64_t max_chunks = 16;
// The function pointer finds the workspace on the stack.
constexpr std::int64_t max_workspace_bytes = 64 << 10;

// One sweep for each set of summed axes. Full outputs join the last, so that one in place overwrites its
// input only when nothing more reads it.
std::vector<Sweep> find_sweeps(const core::Problem& problem) {
  std::vector<Sweep> sweeps;
  std::vector<Binding> outputs;
  for (std::size_t index = 0; index < problem.tensors.size(); ++index) {
    const core::Tensor& tensor = problem.tensors[index];
    const Binding binding{tensor.value, {static_cast<int>(index), tensor.type}};
    if (tensor.role == core::Role::output) outputs.push_back(binding);
    if (tensor.role != core::Role::sum) continue;
    const AxisSet kept = varying_axes(problem, tensor.dims);
    const auto found =
        std::find_if(sweeps.begin(), sweeps.end(), [&](const Sweep& it) { return it.kept == kept; });
    Sweep& sweep = found != sweeps.end() ? *found : sweeps.emplace_back();
    sweep.kept = kept;
    sweep.sums.push_back(binding);
  }
  if (sweeps.empty()) sweeps.emplace_back();
  sweeps.back().outputs = std::move(outputs);
  return sweeps;
}

void add_region_of(Pass& pass, Nest nest) { pass.regions.emplace_back().nests.push_back(std::move(nest)); }

// Unconverted lanes are too many to gather one by one.
bool is_dense(const Nest& nest) {
  const Loop& row = nest.loops.back();
  return *std::max_element(row.strides.begin(), row.strides.end()) <= 1;
}

void add_plain_regions(Pass& pass, const core::Problem& problem, const Sweep& sweep, const Target& target) {
  const std::shared_ptr<const Body> body =
      std::make_shared<Body>(make_body("compute", problem, target, sweep.outputs));
  std::shared_ptr<const Body> unconverted;
  if (std::optional<Body> made = make_narrow_body(problem, target, sweep.outputs))
    unconverted = std::make_shared<Body>(std::move(*made));
  const int lead = lead_tensor(*body, problem);
  for (Box& box : cover_space(problem, body->read | body->written, ~AxisSet{0})) {
    Nest nest = make_nest(box, unconverted ? unconverted : body, lead, target);
    if (unconverted && !is_dense(nest)) nest = make_nest(std::move(box), body, lead, target);
    add_region_of(pass, std::move(nest));
  }
}

// Whether every trip finds a tile at the same place in its block, so that it knows which points end a block.
bool keeps_place_in_block(const Region& region, const Nest& nest, int tensor, std::int64_t block) {
  const auto keeps = [&](const Loop& loop) {
    return loop.trips() == 1 || loop.step * loop.strides[tensor] % block == 0;
  };
  return std::ranges::all_of(region.loops, keeps) && std::ranges::all_of(nest.loops, keeps);
}

// Tiles zero the padding that they border on, while its lines are at hand. Returns the outputs for which all
// do.
TensorSet zero_padding_in_tiles(Pass& pass, const core::Problem& problem) {
  TensorSet zeroed = 0;
  TensorSet missed = 0;
  for (Region& region : pass.regions) {
    for (Nest& nest : region.nests) {
      for_each_member(nest.body->written & nest.borders_padding, [&](int tensor) {
        const bool can = keeps_place_in_block(region, nest, tensor, problem.tensors[tensor].blocks[0].size);
        (can ? nest.zeroed : missed) |= only(tensor);
      });
      zeroed |= nest.zeroed;
    }
  }
  return zeroed & ~missed;
}

void add_padding_regions(Pass& pass, const core::Problem& problem, const Sweep& sweep, const Target& target) {
  const TensorSet zeroed = zero_padding_in_tiles(pass, problem);
  for (const std::vector<Binding>* bindings : {&sweep.sums, &sweep.outputs}) {
    for (const Binding& binding : *bindings) {
      const int tensor = binding.port.tensor;
      if (contains(zeroed, tensor)) continue;
      for (Box& box : cover_padding(problem, tensor)) {
        for (Loop& loop : box.loops) loop.padded = 0;
        box.borders_padding = 0;
        const auto body = std::make_shared<Body>(make_zero_body("zero the padding", target, binding.port));
        add_region_of(pass, make_nest(std::move(box), body, tensor, target));
      }
    }
  }
}

Pass make_pass(const core::Problem& problem, Sweep& sweep, const Target& target) {
  std::vector<Binding> wanted = sweep.outputs;
  wanted.insert(wanted.end(), sweep.sums.begin(), sweep.sums.end());
  Staging staging =
      choose_staging(problem, wanted, sweep.sums.empty() ? std::nullopt : std::optional(sweep.kept));
  sweep.kept = staging.axes;
  sweep.staged = std::move(staging.values);

  Pass pass;
  if (sweep.sums.empty() && sweep.staged.empty()) {
    add_plain_regions(pass, problem, sweep, target);
  } else {
    add_regions(pass, problem, sweep, target);
  }
  add_padding_regions(pass, problem, sweep, target);
  plan_traffic(pass, problem, target);
  return pass;
}

// One chunk, unless more would give `pass` at least twice the threads.
Chunks choose_chunks(const core::Problem& problem, const Sweep& sweep, const Pass& pass) {
  const bool is_empty = std::ranges::count(problem.dims, 0) > 0;
  if (sweep.sums.empty() || is_empty || problem.tensors.size() == core::max_tensors) return {};
  const core::Tensor& model = problem.tensors[sweep.sums[0].port.tensor];
  Chunks chunks{1, static_cast<int>(problem.tensors.size()), std::ssize(sweep.sums),
                model.bytes / core::size_of(model.type)};
  if (pass.worthwhile_tasks < 2 || chunks.bytes() > max_workspace_bytes / 2) return {};
  const std::int64_t most =
      std::min({max_chunks, std::int64_t{pass.worthwhile_tasks}, max_workspace_bytes / chunks.bytes() - 1});
  chunks.count = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(most)));
  return chunks.count / 2 >= pass.max_tasks ? chunks : Chunks{};
}

// Plans the last pass anew, in chunks, and adds the pass that combines them.
void replan_in_chunks(Plan& plan, const core::Problem& given, Sweep& sweep, const Target& target) {
  core::Problem& problem = plan.with_workspace.emplace(given);
  problem.tensors.emplace_back(given.tensors[sweep.sums[0].port.tensor]).type = DType::f32;
  plan.passes.back() = make_pass(problem, sweep, target);
  plan.workspace_bytes = sweep.chunks.bytes();

  Pass& pass = plan.passes.emplace_back();
  const auto body = std::make_shared<Body>(make_combining_body(target, sweep.chunks, sweep.sums));
  for (Box& box : cover_space(problem, body->read | body->written, sweep.kept)) {
    add_region_of(pass, make_nest(std::move(box), body, sweep.chunks.workspace, target));
  }
}

}  // namespace

Plan make_plan(const core::Problem& problem, const Target& target) {
  Plan plan;
  std::vector<Sweep> sweeps = find_sweeps(problem);
  for (Sweep& sweep : sweeps) plan.passes.push_back(make_pass(problem, sweep, target));
  Sweep& last = sweeps.back();
  last.chunks = choose_chunks(problem, last, plan.passes.back());
  if (last.chunks.count > 1) replan_in_chunks(plan, problem, last, target);
  plan.threaded = std::ranges::any_of(plan.passes, [](const Pass& pass) { return pass.max_tasks > 1; });
  return plan;
}

}  // namespace eltjit::jit
