// Logical indices: how to visit them, and where each one lies in a tensor.
#pragma once

#include "core/problem.hpp"
#include "ref/elements.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <vector>

namespace eltjit::ref {

// `length` neighbouring indices along `axis`, from `first` on.
struct Row {
  core::Extents first{};
  int axis = 0;
  std::int64_t length = 0;
};

// Visits a box of indices, row by row.
class Walk {
 public:
  // `axes` go from the fastest to the slowest. On any other axis the index stays at `begin`.
  Walk(std::vector<int> axes, const core::Extents& begin, const core::Extents& end);

  bool is_done() const { return is_done_; }
  Row next(std::int64_t longest = std::numeric_limits<std::int64_t>::max());

 private:
  std::vector<int> axes_;
  core::Extents begin_;
  core::Extents end_;
  core::Extents index_;
  bool is_done_ = false;
};

// Takes indices to a tensor's elements.
class Addressing {
 public:
  // On an axis where `dims` is 1, every index means 0.
  Addressing(const core::Tensor& tensor, int rank, const core::Extents& dims);

  std::int64_t offset_of(const core::Extents& index) const;

  // Calls `visit(run, indices before it)` for the runs that make up a row.
  template <class Visit>
  void for_each_run(Row row, Visit visit) const {
    const Digit fastest = fastest_[row.axis];
    for (std::int64_t done = 0; done < row.length;) {
      std::int64_t length = row.length - done;
      if (fastest.size != 0) {
        length = std::min(length, fastest.size - (row.first[row.axis] + fastest.phase) % fastest.size);
      }
      visit(Run{offset_of(row.first), fastest.stride, length}, done);
      row.first[row.axis] += length;
      done += length;
    }
  }

 private:
  // Adds (index[axis] + phase) / unit % size * stride. The outermost digit of an axis has the size 0, for no
  // limit.
  struct Digit {
    std::int64_t offset_of(std::int64_t index) const;

    int axis = 0;
    std::int64_t phase = 0;
    std::int64_t unit = 1;
    std::int64_t size = 0;
    std::int64_t stride = 0;
  };

  std::int64_t base_ = 0;
  std::vector<Digit> digits_;
  std::array<Digit, max_rank> fastest_{};
};

// The axes on which `dims` is not 1, by a tensor's strides, shortest first.
std::vector<int> axes_by_stride(const core::Tensor& tensor, int rank, const core::Extents& dims);

// A tensor's dims, with the padding that is its own.
core::Extents padded_dims(const core::Tensor& tensor, int rank);

}  // namespace eltjit::ref
