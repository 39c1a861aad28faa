#include "core/placement.hpp"

#include "core/desc_access.hpp"
#include "core/errors.hpp"
#include "core/geometry.hpp"
#include "core/layout_tag.hpp"
#include "core/names.hpp"
#include "core/self_overlap.hpp"

#include <algorithm>
#include <numeric>

namespace eltjit::core {
namespace {

using detail::DescAccess;
using Axes = std::array<int, max_rank>;

int rank_of(const Desc& desc) { return static_cast<int>(desc.dims().size()); }

int rank_without_trailing_ones(const Desc& desc) {
  int rank = rank_of(desc);
  while (rank > 0 && desc.dims()[rank - 1] == 1) --rank;
  return rank;
}

// As a tensor and its gradient do.
bool lie_alike(const Desc& a, const Desc& b) {
  return a.dims() == b.dims() && DescAccess::placed_like(a, b) == a;
}

Axes axes_from(int first) {
  Axes axes;
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

class Placer {
 public:
  Placer(const detail::Graph& graph, bool keeps_views)
      : graph_(graph),
        keeps_views_(keeps_views),
        inputs_(graph.inputs().size()),
        count_(inputs_ + graph.written().size()) {}

  Problem place() {
    problem_.rank = problem_.given_rank = rank_ = space_rank();
    problem_.dims.fill(1);
    problem_.tensors.reserve(count_);
    for (std::size_t index = 0; index < count_; ++index) add_tensor(index);
    std::erase_if(problem_.derived_axes, [&](const DerivedAxis& it) {
      if (keeps_views_) problem_.tensors[it.tensor].dims[it.axis] = problem_.dims[it.axis];
      return it.extent == problem_.dims[it.axis];
    });
    check_size(std::span(problem_.dims).first(rank_));
    for (std::size_t index = inputs_; index < count_; ++index) settle_written(index);
    return std::move(problem_);
  }

 private:
  const Desc& desc(std::size_t index) const {
    return index < inputs_ ? graph_.inputs()[index] : graph_.written()[index - inputs_].desc;
  }

  std::string name(std::size_t index) const {
    return (index < inputs_ ? "input " + std::to_string(index)
                            : "output " + std::to_string(index - inputs_)) +
           " (" + text_of(desc(index).dims()) + ")";
  }

  // A tensor put at an axis must fit among the others. Only if all are put so do they set the rank.
  int space_rank() const {
    int rank = 0;
    int reach = 0;
    bool all_put = true;
    for (std::size_t index = 0; index < count_; ++index) {
      if (DescAccess::is_unplaced(desc(index))) continue;
      const int first = DescAccess::first_axis(desc(index)).value_or(-1);
      const int needed = first < 0 ? rank_of(desc(index)) : rank_without_trailing_ones(desc(index));
      rank = std::max(rank, needed);
      reach = std::max(reach, first + needed);
      all_put = all_put && first >= 0;
    }
    return all_put ? std::min(reach, max_rank) : rank;
  }

  Axes axes_of(std::size_t index) const {
    const Desc& tensor = desc(index);
    const Axes at_end = axes_from(rank_ - rank_of(tensor));
    if (const std::optional<int> first = DescAccess::first_axis(tensor)) {
      if (*first < 0) return at_end;
      if (*first + rank_without_trailing_ones(tensor) > rank_) {
        reject(name(index), " at axis ", *first, " reaches past the last axis of a space of rank ", rank_);
      }
      return axes_from(*first);
    }
    if (rank_of(tensor) == rank_ || rank_without_trailing_ones(tensor) == 0) return at_end;
    if (DescAccess::letters(tensor) != 0) return named_axes(index);
    for (std::size_t other = 0; other < count_; ++other) {
      if (desc(other).blocks().empty() || DescAccess::is_unplaced(desc(other)) ||
          lie_alike(tensor, desc(other)))
        continue;
      reject(name(index), " has a lower rank than the space, beside the blocked ", name(other),
             ": place it with at_axis, or with a named tag such as \"nc\" or \"c\"");
    }
    return at_end;
  }

  Axes named_axes(std::size_t index) const {
    constexpr std::array<std::string_view, max_rank + 1> spaces{"",      "", "nc", "ncw", "nchw",
                                                                "ncdhw", "", "",   ""};
    Axes axes{};
    int next = 0;
    for (std::size_t letter = 0; letter < axis_letters.size(); ++letter) {
      if ((DescAccess::letters(desc(index)) >> letter & 1U) == 0) continue;
      const std::size_t axis = spaces[rank_].find(axis_letters[letter]);
      if (axis == std::string_view::npos) {
        reject(name(index), ": a space of rank ", rank_, " has no axis named '", axis_letters[letter],
               "'; place it with at_axis");
      }
      axes[next++] = static_cast<int>(axis);
    }
    return axes;
  }

  void add_tensor(std::size_t index) {
    const Desc& given = desc(index);
    problem_.slots |= DescAccess::slots(given);
    if (DescAccess::is_unplaced(given)) return add_tensor(index, given, axes_from(0), true);
    const Axes axes = axes_of(index);
    for (int axis = 0; axis < rank_of(given); ++axis) {
      if (given.dims()[axis] != 1) widen_space(index, axes[axis], given.dims()[axis]);
    }
    if (keeps_views_ || DescAccess::steps(given).empty()) return add_tensor(index, given, axes, false);

    add_tensor(index, DescAccess::before_steps(given), axes_from(0), true);
    std::ranges::copy(axes, problem_.tensors.back().space_axes.begin());
    for (const auto& [extent, first, second, dilation, axis, kind] : DescAccess::steps(given)) {
      const auto tensor = static_cast<int>(index);
      if (kind == DescAccess::Step::slice) problem_.slice_bounds.push_back({tensor, first, second, extent});
      if (kind == DescAccess::Step::window && comes_at_run_time(extent))
        problem_.slice_bounds.push_back({tensor, 0, (first - 1) * dilation + 1, extent, true});
    }
  }

  void add_tensor(std::size_t index, const Desc& given, const Axes& axes, bool is_table) {
    Tensor tensor;
    tensor.type = given.type();
    tensor.table_rank = is_table ? rank_of(given) : -1;
    tensor.dims.fill(1);
    for (int axis = 0; axis < rank_of(given); ++axis) {
      if (given.dims()[axis] == 1) continue;
      tensor.dims[axes[axis]] = given.dims()[axis];
      const Product stride = DescAccess::stride(given, axis);
      tensor.strides[axes[axis]] = stride.factor;
      tensor.stride_slots[axes[axis]] = stride.slots;
    }
    for (const Block& block : given.blocks()) {
      // An overhanging axis of extent 1 still has its padding, so the space keeps it.
      const int axis = axes[block.axis];
      if (axis >= max_rank)
        fail(Error::Code::limit_exceeded, name(index), " has a blocked axis past rank ", max_rank);
      if (!is_table) problem_.rank = std::max(problem_.rank, axis + 1);
      tensor.blocks.push_back({axis, block.size});
      tensor.block_phase[axis] = DescAccess::phase(given, block.axis);
      if ((DescAccess::view(given).open_axes >> block.axis & 1U) == 0) tensor.padded_axes |= 1U << axis;
    }
    tensor.offset = DescAccess::view(given).offset;
    for (const DescAccess::Cut& cut : DescAccess::cuts(given)) add_cut(index, tensor, cut);
    if (DescAccess::slots(given) == 0 && DescAccess::steps(given).empty()) {
      tensor.bytes = static_cast<std::int64_t>(given.bytes());
      if (detail::is_slice(given) || std::ranges::min(tensor.strides) < 0) measure(tensor);
    }
    problem_.tensors.push_back(std::move(tensor));
  }

  void add_cut(std::size_t index, Tensor& tensor, const DescAccess::Cut& cut) {
    problem_.slice_bounds.push_back({static_cast<int>(index), cut.start, cut.count, cut.extent});
    const Product start = product_of(cut.start);
    const Product term{DescAccess::times(desc(index), start.factor, cut.stride),
                       start.slots + cut.stride_slots};
    if (term.slots == 0) {
      tensor.offset += term.factor;
    } else if (term.factor != 0) {
      tensor.offset_terms.push_back(term);
    }
  }

  void widen_space(std::size_t index, int axis, std::int64_t extent) {
    const bool is_derived = DerivedExtent::is(extent);
    if (is_derived) problem_.derived_axes.push_back({static_cast<int>(index), axis, extent});
    if (problem_.dims[axis] == 1 || (DerivedExtent::is(problem_.dims[axis]) && !is_derived)) {
      problem_.dims[axis] = extent;
      set_by_[axis] = index;
    } else if (problem_.dims[axis] != extent && !is_derived) {
      reject(name(index), " does not broadcast with ", name(set_by_[axis]), ": on axis ", axis,
             " their extents are ", text_of(extent), " and ", text_of(problem_.dims[axis]));
    }
  }

  void settle_written(std::size_t index) {
    if (overlaps_itself(desc(index))) {
      reject(name(index), " overlaps itself: its strides are ", text_of(desc(index).strides()));
    }
    Tensor& tensor = problem_.tensors[index];
    tensor.role = tensor.dims == problem_.dims && !tensor.is_table() ? Role::output : Role::sum;
  }

  const detail::Graph& graph_;
  bool keeps_views_;
  std::size_t inputs_;
  std::size_t count_;
  int rank_ = 0;
  std::array<std::size_t, max_rank> set_by_{};  // The tensor that gave each axis its extent.
  Problem problem_;
};

}  // namespace

void check_size(std::span<const std::int64_t> dims) {
  std::int64_t points = 1;
  for (const std::int64_t extent : dims) {
    if (__builtin_mul_overflow(points, std::max<std::int64_t>(extent, 1), &points) ||
        points > max_tensor_bytes) {
      fail(Error::Code::limit_exceeded, "the iteration space ", text_of(dims),
           " is too large: the limit is 2^47 points");
    }
  }
}

Problem place_tensors(const detail::Graph& graph, bool keeps_views) {
  return Placer(graph, keeps_views).place();
}

}  // namespace eltjit::core
