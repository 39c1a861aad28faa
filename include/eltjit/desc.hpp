// Tensors without their data.
#pragma once

#include <eltjit/error.hpp>

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <span>
#include <string_view>
#include <type_traits>

namespace eltjit {

namespace detail {
struct DescAccess;
}

/// The highest rank of a tensor.
inline constexpr int max_rank = 8;

/// How an element is stored. Arithmetic is always in f32.
enum class DType : std::uint8_t { f32, bf16, f16, s8, u8 };

/// Up to `max_rank` extents or strides.
class ELTJIT_API Dims {
 public:
  /// Rank 0.
  Dims() = default;
  /// From braces.
  Dims(std::initializer_list<std::int64_t> values) { assign(values.begin(), values.size()); }
  /// From any contiguous range of `int64_t`.
  template <class Range>
  requires(!std::same_as<Range, Dims> && std::convertible_to<const Range&, std::span<const std::int64_t>>)
      Dims(const Range& values) {
    assign(std::data(values), std::size(values));
  }

  /// The usual read-only container interface.
  std::size_t size() const noexcept { return size_; }
  bool empty() const noexcept { return size_ == 0; }
  const std::int64_t* data() const noexcept { return values_.data(); }
  const std::int64_t* begin() const noexcept { return data(); }
  const std::int64_t* end() const noexcept { return data() + size_; }
  std::int64_t operator[](std::size_t axis) const noexcept { return values_[axis]; }
  bool operator==(const Dims&) const = default;

 private:
  void assign(const std::int64_t* values, std::size_t size);

  std::array<std::int64_t, max_rank> values_{};
  std::size_t size_ = 0;
};

/// One inner block of a layout: `nChw16c` has {1, 16}.
struct Block {
  std::int32_t axis = 0;  ///< The logical axis that it cuts.
  std::int32_t size = 0;  ///< Its length in elements.
  bool operator==(const Block&) const = default;
};

/// A tensor's type, dims, layout and placement. Dims are in logical order (N, C, H, W) in every layout.
class ELTJIT_API Desc {
 public:
  /// Row-major.
  Desc(DType type, const Dims& dims);
  /// By a oneDNN layout tag, named (`nChw16c`) or positional (`aBcd16b`), in any letter case.
  Desc(DType type, const Dims& dims, std::string_view layout);
  /// By strides, in elements.
  static Desc strided(DType type, const Dims& dims, const Dims& strides);

  /// A copy whose first axis lies on `axis` of the iteration space; -1 aligns it at the last axis.
  Desc at_axis(int axis) const;
  /// A copy with another element type.
  Desc with_type(DType type) const;

  /// The element type.
  DType type() const noexcept { return type_; }
  /// The logical extents.
  const Dims& dims() const noexcept { return dims_; }
  /// Elements from one index to the next on each axis; on a blocked axis, from one whole block to the next.
  const Dims& strides() const noexcept { return strides_; }
  /// The inner blocks, outermost first.
  std::span<const Block> blocks() const noexcept { return {blocks_.data(), block_count_}; }
  /// The size to allocate, with padding and gaps.
  std::size_t bytes() const noexcept { return bytes_; }
  /// Equal type, dims, layout and placement.
  bool operator==(const Desc& other) const noexcept {
    static_assert(std::has_unique_object_representations_v<Desc>, "the members must leave no padding");
    return std::memcmp(this, &other, sizeof(Desc)) == 0;
  }

 private:
  friend struct detail::DescAccess;
  static constexpr std::size_t max_blocks = 4;
  static constexpr std::int8_t no_axis = -128;

  std::uint64_t hash_ = 0;  // Of all that follows, so that a cache lookup hashes nothing.
  std::size_t bytes_ = 0;
  Dims dims_;
  Dims strides_;
  std::array<Block, max_blocks> blocks_{};
  std::uint32_t block_count_ = 0;
  DType type_ = DType::f32;
  std::int8_t first_axis_ = no_axis;  // From at_axis.
  std::uint16_t letters_ = 0;         // Of a named tag: one bit each for n, c, d, h and w.
};

}  // namespace eltjit
