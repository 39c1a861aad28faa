#include "jit/plan/verify.hpp"

#include <set>

namespace eltjit::jit {
namespace {

void require(bool holds, const char* what, int tensor) {
  if (!holds)
    throw Error(Error::Code::internal, "the plan " + std::string(what) + " tensor " + std::to_string(tensor));
}

// The places that a nest visits in one tensor, in elements.
struct Footprint {
  Footprint(const Nest& nest, const Surroundings& around, int tensor, const std::int64_t* extents)
      : first(nest.start[tensor].evaluate(extents)), last(first) {
    const auto include = [&](std::span<const Loop> loops, int shared_loops) {
      for (const Loop& loop : loops) {
        const std::int64_t extent = loop.extent.evaluate(extents);
        const std::int64_t reach =
            loop.strides[tensor].evaluate(extents) * std::max<std::int64_t>(extent - 1, 0);
        (reach < 0 ? first : last) += reach;
        visits *= extent;
        if (shared_loops-- > 0 && extent > 1 && reach == 0) is_raced = true;
      }
    };
    include(nest.loops, nest.shared_loops);
    include({&nest.streams, 1}, 0);
    for (const Surroundings* it = &around; it != nullptr; it = it->outer)
      include(it->region.loops, it->region.shared_loops);
  }

  std::int64_t first;
  std::int64_t last;
  std::int64_t visits = 1;
  bool is_raced = false;  // Threads divide a loop that stays in one place.
};

}  // namespace

void verify(const Plan& plan, const core::Problem& problem, const std::int64_t* extents) {
  const Variant& variant =
      *std::ranges::find_if(plan.variants, [&](const Variant& it) { return all_hold(it.guards, extents); });
  std::vector<std::int64_t> written(problem.tensors.size());
  std::vector<bool> is_viewed(written.size());
  std::set<std::pair<Tensor::Kind, std::int64_t>> filled;  // Where the layers start.
  for (const Pass& pass : variant.passes) {
    std::erase_if(filled, [](const auto& layer) { return layer.first == Tensor::Kind::scratch; });
    for_each_nest(pass.root, [&](const Nest& nest, const Surroundings& around) {
      const auto check = [&](const Port& port, bool writes) {
        if (!port.has_memory()) return;
        const Tensor& tensor = pass.tensors[port.tensor];
        // Where a view reaches is for its borders and offsets to say.
        if (tensor.is_view && writes && tensor.is_argument()) is_viewed[tensor.argument] = true;
        if (tensor.is_view && writes) filled.emplace(tensor.kind, tensor.place.evaluate(extents));
        if (tensor.is_view) return;
        const Footprint places(nest, around, port.tensor, extents);
        const bool is_scratch = tensor.kind == Tensor::Kind::scratch;
        const bool starts = port.reducer && nest.accumulator(port.tensor).starts_in_nest;
        if ((places.visits == 0 && !starts) || port.is_counter) return;
        require(!writes || is_scratch || !places.is_raced, "lets two threads write to one place of",
                port.tensor);
        if (tensor.is_argument()) {
          if (writes && !nest.zeroes_padding) written[port.tensor] += places.visits;
          return;
        }
        const std::int64_t size = core::size_of(tensor.type);
        const std::int64_t pitch = tensor.pitch.evaluate(extents);
        const std::int64_t start = (tensor.place + tensor.pitch * (port.layer * size)).evaluate(extents);
        const std::int64_t end = is_scratch ? pass.scratch_bytes : variant.workspace_bytes.evaluate(extents);
        require(places.first >= 0 && (!is_scratch || places.last < pitch) &&
                    start + (places.last + 1) * size <= end,
                "reaches outside", port.tensor);
        if (starts || (writes && !port.reducer)) {
          for (std::int64_t layer = places.first / pitch; layer <= places.last / pitch; ++layer)
            filled.emplace(tensor.kind, start + layer * pitch * size);
        }
        require(filled.contains({tensor.kind, start}), "reads, before it has written,", port.tensor);
      };
      for (const Port& port : nest.body->inputs) check(port, false);
      for (const Result& result : nest.body->results) check(result.port, true);
    });
  }
  const core::Problem bound = core::bind(problem, extents);
  for (int index = 0; index < std::ssize(written); ++index) {
    if (is_viewed[index] || bound.tensors[index].is_table()) continue;
    std::int64_t elements = bound.tensors[index].is_written() ? 1 : 0;
    for (int axis = 0; axis < bound.rank; ++axis) elements *= bound.tensors[index].dims[axis];
    require(written[index] == elements, "does not write each element once in", index);
  }
}

}  // namespace eltjit::jit
