// A plan and its schedules in words.
#include "core/names.hpp"
#include "jit/plan/parts.hpp"
#include "jit/plan/schedule.hpp"

#include <sstream>

namespace eltjit::jit {
namespace {

std::string text_of_axes(AxisSet axes) {
  std::string text = "{";
  for_each_member(axes,
                  [&](int axis) { text.append(text.size() > 1 ? ", " : "").append(std::to_string(axis)); });
  return text + '}';
}

class Printer {
 public:
  Printer(std::ostream& out, const Pass& pass, const Target& target)
      : out_(out), pass_(pass), target_(target) {}

  void print(const Region& region, std::string indent) const {
    TensorSet tensors = 0;
    for_each_nest(region, [&](const Nest& nest, const Surroundings&) {
      tensors |= nest.body->read | nest.body->written;
    });
    print(region.loops, region.shared_loops, tensors, indent);
    for (const Step& step : region.steps)
      step.nest() != nullptr ? print(*step.nest(), indent) : print(*step.region(), indent);
  }

  void print(const PassSchedule& schedule, const Tuning& tuning) const {
    const Stage& stage = schedule.stage;
    const bool has_blocks = schedule.has_buffers_in_blocks() && !schedule.chunks[0].blocks.empty();
    out_ << "  sweeps " << text_of_axes(stage.domain);
    if (has_blocks)
      out_ << ", in blocks of " << points_in(schedule.chunks[0].blocks[0].box.loops) << " along "
           << text_of_axes(stage.outer);
    if (stage.chunks > 1) out_ << ", in " << schedule.chunks[0].loop.length() << " chunks";
    if (contains(schedule.phases.lasting, schedule.lead))
      out_ << ", in the order of " << name_of(schedule.lead);
    constexpr std::array distances{"L2", "the last cache", "memory"};
    out_ << ", from " << distances[static_cast<std::size_t>(schedule.distance)];
    const int streams =
        (schedule.distance == Distance::memory ? tuning.in_memory : tuning.in_last_cache).streams;
    if (schedule.distance != Distance::l2 && streams > 1) out_ << " in up to " << streams << " streams";
    for (const Buffer& buffer : schedule.phases.buffers) {
      constexpr std::array uses{" stages", " keeps", " accumulates"};
      out_ << "\n  " << name_of(buffer.tensor) << uses[static_cast<std::size_t>(buffer.use)];
      for (const Binding& value : buffer.values) out_ << " v" << value.node;
      out_ << (schedule.is_in_block(buffer) ? " for a block" : " for all blocks");
    }
    if (!stage.saved.empty()) out_ << "\n  the workspace gets";
    for (const std::int32_t node : stage.saved) out_ << " v" << node;
    out_ << '\n';
  }

 private:
  std::string name_of(int tensor) const {
    constexpr std::array prefixes{"t", "t", "workspace", "scratch", "index"};
    return prefixes[static_cast<std::size_t>(pass_.tensors[tensor].kind)] + std::to_string(tensor);
  }

  void print_names(const char* what, TensorSet tensors) const {
    if (tensors != 0) out_ << what;
    for_each_member(tensors, [&](int tensor) { out_ << ' ' << name_of(tensor); });
  }

  void print(std::span<const Loop> loops, int shared, TensorSet tensors, std::string& indent) const {
    for (const Loop& loop : loops) {
      out_ << indent << "loop " << text_of(loop.extent);
      if (loop.step > 1) out_ << ", unrolled by " << loop.step;
      out_ << ", strides";
      for_each_member(tensors, [&](int tensor) {
        if (pass_.tensors[tensor].is_argument() || loop.strides[tensor] != 0)
          out_ << ' ' << name_of(tensor) << '=' << text_of(loop.strides[tensor]);
      });
      if (loop.is_reversed) out_ << ", from the end";
      if (shared-- > 0 && pass_.is_shared) out_ << ", shared by threads";
      if (loop.flush_period != 0) out_ << ", sums flushed every " << loop.flush_period << " trips";
      out_ << '\n';
      indent += "  ";
    }
  }

  void print(const Nest& nest, std::string indent) const {
    const Body& body = *nest.body;
    print(nest.loops, nest.shared_loops, body.read | body.written, indent);
    out_ << indent << body.purpose << ": " << body.cost << " instructions a vector of "
         << vector_bytes(target_.isa) / body.lane_bytes << " lanes, " << nest.interleave << " interleaved";
    if (nest.vector_loops > 1) out_ << ", rows folded into vectors";
    if (nest.transposed != 0) out_ << ", transposed in registers";
    if (nest.streams.extent != 1) out_ << ", in " << nest.streams.length() << " streams";
    print_names(", carrying", nest.carried());
    print_names(", padding zeroed in", nest.zeroed);
    print_names(", streaming stores to", nest.streamed);
    for (const Prefetch& prefetch : nest.prefetches) {
      out_ << ", " << name_of(prefetch.tensor) << " prefetched "
           << (prefetch.bytes_ahead ? text_of(*prefetch.bytes_ahead) + " bytes ahead" : "once a page");
    }
    out_ << '\n';
  }

  std::ostream& out_;
  const Pass& pass_;
  const Target& target_;
};

void print_part(std::ostream& out, const Part& part) {
  out << ", over " << core::text_of(std::span(part.problem.dims).first(part.problem.rank)) << '\n';
  for (std::size_t index = 0; index < part.tensors.size(); ++index) {
    const Tensor& tensor = part.tensors[index];
    if (tensor.kind == Tensor::Kind::workspace) out << "  t" << index << ": a temporary\n";
    if (tensor.is_view && tensor.is_argument())
      out << "  t" << index << ": a view of argument " << tensor.argument << '\n';
  }
  for (std::size_t index = 0; index < part.accesses.size(); ++index) {
    const Indexed& access = part.accesses[index];
    constexpr std::array verbs{"loads", "chooses", "is", "stores", "adds to"};
    out << "  access" << index << ' ' << verbs[static_cast<std::size_t>(access.kind)];
    if (access.tensor != Indexed::no_tensor) out << " t" << access.tensor << " at";
    if (access.kind != Indexed::Kind::choice) out << ' ' << text_of(access.shift);
    for (const Border& border : access.borders)
      out << ", where " << text_of(border.shift * -1) << " <= index" << border.counter << " < "
          << text_of(border.extent - border.shift);
    out << '\n';
  }
}

std::string threads_of(const Pass& pass, const Target& target) {
  const bool is_known = pass.tasks.points.is_constant();
  const int tasks = !pass.is_shared ? 1 : is_known ? pass.tasks.count(nullptr) : target.threads;
  const int threads = std::min(tasks, target.threads);
  std::string text =
      threads == 1 ? "one thread" : (is_known ? "" : "up to ") + std::to_string(threads) + " threads";
  if (tasks > threads) text.append(", all that there are; it is worth ").append(std::to_string(tasks));
  return text;
}

}  // namespace

std::string describe(const Plan& plan, const Target& target) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  for (std::size_t index = 0; index < plan.rewritten.size(); ++index) {
    const Part* part = plan.parts ? &plan.parts->in_order[index] : nullptr;
    if (part != nullptr) print_part(out << "part " << index + 1 << " of " << plan.rewritten.size(), *part);
    if (plan.rewritten[index]) out << "rewritten as\n" << core::describe_steps(*plan.rewritten[index]);
    if (!plan.rewritten[index] && part != nullptr) out << core::describe_steps(part->problem);
  }
  out << "tuning: " << target.tuning.name << '\n';
  for (const Variant& variant : plan.variants) {
    for (const Guard& guard : variant.guards)
      out << (&guard == variant.guards.data() ? "if " : " and ") << text_of(guard.size)
          << " <= " << guard.most;
    if (plan.variants.size() > 1) out << (variant.guards.empty() ? "else:\n" : ":\n");
    int number = 0;
    for (const Pass& pass : variant.passes) {
      out << "pass " << ++number << " of " << variant.passes.size() << ", on " << threads_of(pass, target)
          << '\n';
      const Printer printer(out, pass, target);
      printer.print(variant.schedule->passes[number - 1], target.tuning);
      if (pass.root.steps.empty()) out << "  nothing to do\n";
      printer.print(pass.root, "  ");
    }
    if (variant.workspace_bytes != 0) out << "workspace: " << text_of(variant.workspace_bytes) << " bytes\n";
  }
  return out.str();
}

}  // namespace eltjit::jit
