#include "bench/harness/geometry.hpp"

#include "core/errors.hpp"
#include "ref/walk.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

namespace eltjit::bench {

core::Problem problem_of(const Program& program, const Options& options,
                         std::span<const std::int64_t> extents) {
  const core::Problem problem = core::resolve(program, options);
  if (problem.slots >> extents.size() != 0) core::reject("a dynamic extent has no value");
  return problem.slots == 0 ? problem : core::bind(problem, extents.data());
}

std::int64_t count_of(const core::Extents& dims, int rank) {
  return std::accumulate(dims.begin(), dims.begin() + rank, std::int64_t{1}, std::multiplies<>());
}

std::int64_t bytes_moved(const core::Tensor& tensor, int rank) {
  if (tensor.role == core::Role::unread_input) return 0;
  std::int64_t bytes = core::size_of(tensor.type);
  for (int axis = 0; axis < tensor.rank_in(rank); ++axis) {
    const std::int64_t block = tensor.block_on(axis);
    bytes *= (tensor.dims[axis] + block - 1) / block * block;
  }
  return std::min(bytes, tensor.bytes);
}

std::int64_t bytes_moved(const core::Problem& problem) {
  std::int64_t bytes = 0;
  for (const core::Tensor& tensor : problem.tensors) bytes += bytes_moved(tensor, problem.rank);
  return bytes;
}

std::int64_t bytes_of_lines(const core::Tensor& tensor, int rank) {
  const std::int64_t moved = bytes_moved(tensor, rank);
  if (moved == 0 || moved >= tensor.bytes || !tensor.blocks.empty()) return moved;
  // A run has no gap as long as a line. Runs start evenly on the multiples of `grain`.
  const std::int64_t size = core::size_of(tensor.type);
  std::int64_t run = size;
  std::int64_t runs = 1;
  std::int64_t grain = line_bytes;
  for (const int axis : ref::axes_by_stride(tensor, tensor.rank_in(rank), tensor.dims)) {
    const std::int64_t stride = std::abs(tensor.strides[axis]) * size;
    if (runs == 1 && stride < run + line_bytes) {
      run += stride * (tensor.dims[axis] - 1);
    } else {
      runs *= tensor.dims[axis];
      grain = std::gcd(grain, stride);
    }
  }
  return std::min(runs * ((run - 1) / grain * grain + line_bytes), tensor.bytes);
}

std::string tag_of(const core::Tensor& tensor, int rank) {
  // An axis of one step has no telling stride, so it keeps its logical place.
  const auto steps = [&](int axis) { return tensor.dims[axis] > tensor.block_on(axis); };
  std::vector<int> moving;
  for (int axis = 0; axis < rank; ++axis) {
    if (steps(axis)) moving.push_back(axis);
  }
  std::ranges::stable_sort(moving, std::greater<>(), [&](int axis) { return tensor.strides[axis]; });
  std::string tag;
  auto next = moving.begin();
  for (int place = 0; place < rank; ++place) {
    const int axis = steps(place) ? *next++ : place;
    tag += static_cast<char>((tensor.block_on(axis) > 1 ? 'A' : 'a') + axis);
  }
  for (const Block& block : tensor.blocks) {
    tag += std::to_string(block.size) + static_cast<char>('a' + block.axis);
  }
  return tag.empty() ? "a" : tag;
}

Dims dims_of(const core::Extents& dims, int rank) {
  return rank == 0 ? Dims{1} : Dims(std::span(dims.data(), rank));
}

Desc desc_of(const core::Tensor& tensor, int rank) {
  const Dims dims = dims_of(tensor.dims, rank);
  const Desc dense(tensor.type, dims, tag_of(tensor, rank));
  const bool has_gaps = static_cast<std::int64_t>(dense.bytes()) < tensor.bytes;
  return has_gaps ? Desc::strided(tensor.type, dims, dims_of(tensor.strides, rank)) : dense;
}

std::string leading_tag(const core::Problem& problem) {
  const auto rank_of = [&](const core::Tensor& tensor) {
    return std::pair(count_of(tensor.dims, problem.rank), tensor.is_written());
  };
  return tag_of(*std::ranges::max_element(problem.tensors, {}, rank_of), problem.rank);
}

core::Problem in_layout(core::Problem problem, const std::string& tag) {
  for (core::Tensor& tensor : problem.tensors) {
    const Desc desc(tensor.type, dims_of(tensor.dims, problem.rank), tag);
    if (static_cast<std::int64_t>(desc.bytes()) > tensor.bytes && tensor.dims != problem.dims) continue;
    std::ranges::copy(desc.strides(), tensor.strides.begin());
    tensor.blocks.assign(desc.blocks().begin(), desc.blocks().end());
    tensor.bytes = static_cast<std::int64_t>(desc.bytes());
  }
  return problem;
}

bool same_addresses(const core::Tensor& first, const core::Tensor& second, int rank) {
  const ref::Addressing in_first(first, rank, first.dims);
  const ref::Addressing in_second(second, rank, second.dims);
  // An offset is a sum of one term for each axis, and each term repeats with the blocks.
  for (int axis = 0; axis < rank; ++axis) {
    const std::int64_t period = first.block_on(axis) * second.block_on(axis);
    core::Extents point{};
    for (; point[axis] < std::min(first.dims[axis], period + 1); ++point[axis]) {
      if (in_first.offset_of(point) * core::size_of(first.type) !=
          in_second.offset_of(point) * core::size_of(second.type))
        return false;
    }
  }
  return true;
}

}  // namespace eltjit::bench
