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

class Desc;

namespace detail {
struct DescAccess;
inline bool is_slice(const Desc& desc) noexcept;
inline constexpr int max_slots = 16;
inline constexpr std::int64_t first_slot = INT64_MIN + 256;
}  // namespace detail

/// The highest rank of a tensor.
inline constexpr int max_rank = 8;

/// How an element is stored. Those of f64, s32, s64 and boolean are values of that type; those of s16 and u16
/// are values of s32, those of u32 of s64, and the rest of f32.
enum class DType : std::uint8_t {
  // clang-format off
  f32, bf16, f16, s8, u8, f64, s32, s64, boolean, f8_e4m3, f8_e5m2, s16, u16, u32,
  // clang-format on
};

/// Stands for an extent, a stride or a slice's start that is value `k`, from 0 to 15, of a kernel's last
/// argument.
constexpr std::int64_t dynamic(int k) {
  if (k < 0 || k >= detail::max_slots)
    throw Error(Error::Code::limit_exceeded, "dynamic(k) takes k from 0 to 15");
  return detail::first_slot + k;
}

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
  friend struct detail::DescAccess;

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
  /// By strides, in elements. They may be negative: the pointer is to element (0, ..., 0).
  static Desc strided(DType type, const Dims& dims, const Dims& strides);

  /// A copy whose first axis lies on `axis` of the iteration space; -1 aligns it at the last axis.
  Desc at_axis(int axis) const;
  /// A copy with another element type.
  Desc with_type(DType type) const;
  /// `count` indices of an axis, from `start`; either may be `dynamic`. The pointer is still the whole
  /// tensor's.
  Desc slice(int axis, std::int64_t start, std::int64_t count) const;
  /// The same elements with an axis as two, of extents `outer` and the rest.
  Desc split(int axis, std::int64_t outer) const;

  /// A longer axis, whose new elements are in no memory. For inputs only.
  Desc pad(int axis, std::int64_t before, std::int64_t after) const;

  /// The axis counts the windows that fit, and a new last axis the places within one. For inputs only.
  Desc window(int axis, std::int64_t size, std::int64_t stride = 1, std::int64_t dilation = 1) const;
  /// The constant `Desc` in which each `dynamic(k)` is `values[k]`.
  Desc bind(std::span<const std::int64_t> values) const;
  /// The same, from braces.
  Desc bind(std::initializer_list<std::int64_t> values) const {
    return bind(std::span<const std::int64_t>(values.begin(), values.size()));
  }

  /// The element type.
  DType type() const noexcept { return type_; }
  /// The logical extents.
  const Dims& dims() const noexcept { return dims_; }
  /// Elements from one index to the next on each axis; on a blocked axis, from one whole block to the next.
  /// One that follows from `dynamic` values has no meaning until `bind`.
  const Dims& strides() const noexcept { return strides_; }
  /// The inner blocks, outermost first.
  std::span<const Block> blocks() const noexcept { return {blocks_.data(), block_count_}; }
  /// The size to allocate, with padding and gaps; of a view, the whole tensor's. An error if it is unbound.
  std::size_t bytes() const {
    if (slots_ != 0) refuse_unbound();
    return bytes_;
  }
  /// Equal type, dims, layout and placement.
  bool operator==(const Desc& other) const noexcept {
    static_assert(std::has_unique_object_representations_v<Desc>, "the members must leave no padding");
    return std::memcmp(this, &other, offsetof(Desc, view_)) == 0 &&
           (has_view_ == 0 || (std::memcmp(&view_, &other.view_, sizeof(View)) == 0 &&
                               std::memcmp(&windows_, &other.windows_, sizeof(Windows)) == 0));
  }

 private:
  friend struct detail::DescAccess;
  friend bool detail::is_slice(const Desc& desc) noexcept;
  static constexpr std::size_t max_blocks = 4;
  static constexpr std::int8_t no_axis = -128;

  // A slice that cannot be worked out until `bind`.
  struct Cut {
    std::int64_t start, count, extent, stride;
    std::uint64_t stride_slots;
  };

  // What only slices and dynamic tensors have. It is all zeros in others, and then never read.
  struct View {
    std::int64_t offset;                          // Elements from the pointer to element 0, cuts aside.
    std::int64_t left_out;                        // Elements by which the whole tensor is longer, likewise.
    std::array<std::int64_t, max_blocks> phases;  // At an axis's first block: where in it the axis starts.
    std::array<std::uint64_t, max_rank> stride_slots;  // The dynamic factors of each stride.
    std::array<Cut, 4> cuts;
    std::uint32_t cut_count;
    std::uint32_t open_axes;  // Blocked axes that a slice ends early, so that their padding is not its own.
  };

  // A pad, a window, or a slice after one of those.
  struct Step {
    enum Kind : std::uint16_t { pad, window, slice };
    std::int64_t extent;         // Of the axis, before this step.
    std::int64_t first, second;  // The call's numbers, in order.
    std::int32_t dilation;
    std::uint16_t axis;
    Kind kind;
  };

  // What only padded and windowed tensors have. Their `view_` and blocks are the whole tensor's.
  struct Windows {
    Dims whole_dims, whole_strides;
    std::array<Step, 10> steps;
    std::size_t count;
  };

  [[noreturn]] void refuse_unbound() const;

  std::uint64_t hash_ = 0;  // Of all that follows, so that a cache lookup hashes nothing.
  std::size_t bytes_ = 0;
  Dims dims_;
  Dims strides_;
  std::array<Block, max_blocks> blocks_{};
  std::uint8_t block_count_ = 0;
  std::uint8_t has_view_ = 0;
  std::uint16_t slots_ = 0;  // One bit for each dynamic value that it uses.
  DType type_ = DType::f32;
  std::int8_t first_axis_ = no_axis;  // From at_axis.
  std::uint16_t letters_ = 0;         // Of a named tag: one bit each for n, c, d, h and w.
  View view_{};
  Windows windows_{};
};

// Whether it is only a part of the tensor that its pointer points to, or has padding or windows.
inline bool detail::is_slice(const Desc& desc) noexcept {
  const Desc::View& view = desc.view_;
  std::int64_t any = view.left_out | view.cut_count | view.open_axes | static_cast<int>(desc.windows_.count);
  for (const std::int64_t phase : view.phases) any |= phase;
  return any != 0;
}

}  // namespace eltjit
