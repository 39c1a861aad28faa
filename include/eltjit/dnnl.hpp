// Optional: Desc to and from oneDNN's memory::desc, for oneDNN 2.x and 3.x. Link oneDNN yourself.
#pragma once

#include <eltjit/desc.hpp>

#include <dnnl.hpp>

#include <algorithm>
#include <array>
#include <numeric>
#include <string>
#include <tuple>
#include <vector>

namespace eltjit {

namespace detail {

struct DnnlType {
  DType ours;
  int theirs;  // By number where some releases of oneDNN 3 lack the name.
};

inline constexpr DnnlType dnnl_types[] = {
    {DType::f32, dnnl_f32}, {DType::bf16, dnnl_bf16}, {DType::f16, dnnl_f16},
    {DType::s8, dnnl_s8},   {DType::u8, dnnl_u8},     {DType::s32, dnnl_s32},
#if DNNL_VERSION_MAJOR >= 3
    {DType::f64, dnnl_f64}, {DType::boolean, 8},      {DType::f8_e5m2, 9},
    {DType::f8_e4m3, 10},   {DType::s64, 16},
#endif
};

inline DType type_from_dnnl(dnnl::memory::data_type type) {
  for (const DnnlType& row : dnnl_types) {
    if (row.theirs == static_cast<int>(type)) return row.ours;
  }
  throw Error(Error::Code::unsupported, "from_dnnl: the type is no DType");
}

inline dnnl::memory::data_type type_to_dnnl(DType type) {
  for (const DnnlType& row : dnnl_types) {
    const auto theirs = static_cast<dnnl::memory::data_type>(row.theirs);
    if (row.ours == type && dnnl::memory::desc({1}, theirs, dnnl::memory::format_tag::a, true)) return theirs;
  }
  throw Error(Error::Code::unsupported, "to_dnnl: this oneDNN's memory has no such type");
}

// A memory::desc's contents, which 2.x and 3.x give out in different ways.
struct DnnlLayout {
  dnnl::memory::data_type type{};
  bool is_strided = false;  // Blocked or not; the other kinds are `any` and the opaque ones.
  bool has_offset = false;
  dnnl::memory::dims dims, padded_dims, strides;
  std::vector<Block> blocks;

  explicit DnnlLayout(const dnnl::memory::desc& desc) {
#if DNNL_VERSION_MAJOR >= 3
    is_strided = desc && desc.get_format_kind() == dnnl::memory::format_kind::blocked;
    if (!is_strided) return;
    type = desc.get_data_type();
    has_offset = desc.get_submemory_offset() != 0;
    dims = desc.get_dims();
    padded_dims = desc.get_padded_dims();
    strides = desc.get_strides();
    const dnnl::memory::dims axes = desc.get_inner_idxs();
    const dnnl::memory::dims sizes = desc.get_inner_blks();
    const int block_count = desc.get_inner_nblks();
#else
    is_strided = desc.data.format_kind == dnnl_blocked;
    if (!is_strided) return;
    const dnnl_blocking_desc_t& blocking = desc.data.format_desc.blocking;
    type = desc.data_type();
    has_offset = desc.data.offset0 != 0;
    dims = desc.dims();
    padded_dims.assign(desc.data.padded_dims, desc.data.padded_dims + dims.size());
    strides.assign(blocking.strides, blocking.strides + dims.size());
    const auto& axes = blocking.inner_idxs;
    const auto& sizes = blocking.inner_blks;
    const int block_count = blocking.inner_nblks;
#endif
    for (int i = 0; i < block_count; ++i) {
      blocks.push_back({static_cast<std::int32_t>(axes[i]), static_cast<std::int32_t>(sizes[i])});
    }
  }

  std::int64_t block_size(int axis) const {
    std::int64_t size = 1;
    for (const Block& block : blocks) size *= block.axis == axis ? block.size : 1;
    return size;
  }

  std::int64_t block_count(int axis) const { return (dims[axis] + block_size(axis) - 1) / block_size(axis); }

  // The positional tag, such as aBcd16b, that orders the axes as the strides do.
  std::string tag() const {
    std::vector<int> order(dims.size());
    std::iota(order.begin(), order.end(), 0);
    const auto depth = [&](int axis) { return std::tuple(-strides[axis], -block_count(axis), axis); };
    std::sort(order.begin(), order.end(), [&](int a, int b) { return depth(a) < depth(b); });
    std::string tag;
    for (const int axis : order) tag += static_cast<char>((block_size(axis) > 1 ? 'A' : 'a') + axis);
    for (const Block& block : blocks) tag += std::to_string(block.size) + static_cast<char>('a' + block.axis);
    return tag;
  }

  // Whether `desc`, of the same dims, puts every element and all padding where this layout does.
  bool matches(const Desc& desc) const {
    if (!std::equal(blocks.begin(), blocks.end(), desc.blocks().begin(), desc.blocks().end())) return false;
    if (desc.bytes() == 0) return true;
    for (int axis = 0; axis < static_cast<int>(dims.size()); ++axis) {
      if (padded_dims[axis] != block_count(axis) * block_size(axis)) return false;
      if (block_count(axis) > 1 && strides[axis] != desc.strides()[axis]) return false;
    }
    return true;
  }
};

}  // namespace detail

/// The same tensor as a `Desc`; an `Error` if there is none. oneDNN keeps no axis names (`nc` is `ab`), so
/// place a tensor of lower rank yourself: `from_dnnl(scale).at_axis(0)`.
inline Desc from_dnnl(const dnnl::memory::desc& desc) {
  const auto refuse = [](const char* cause) {
    return Error(Error::Code::unsupported, std::string("from_dnnl: ") + cause);
  };
  const detail::DnnlLayout layout(desc);
  if (!layout.is_strided) throw refuse("the format is undefined, opaque or still `any`");
  const DType type = detail::type_from_dnnl(layout.type);
  for (const auto* values : {&layout.dims, &layout.strides}) {
    if (std::count(values->begin(), values->end(), DNNL_RUNTIME_DIM_VAL) > 0) {
      throw refuse("some dims or strides are known only at run time");
    }
  }
  if (layout.has_offset) {
    throw refuse("this is a sub-memory at an offset; use Desc::strided and add the offset to the pointer");
  }

  const Desc result = layout.blocks.empty() ? Desc::strided(type, layout.dims, layout.strides)
                                            : Desc(type, layout.dims, layout.tag());
  if (!layout.matches(result)) throw refuse("there are gaps between blocks, or padding beyond the last one");
  // oneDNN 3 does not show a descriptor's flags, only their effect on equality and size.
  const bool has_extra = layout.blocks.empty()
                             ? desc != dnnl::memory::desc(layout.dims, layout.type, layout.strides, true)
                             : desc.get_size() != result.bytes();
  if (has_extra && result.bytes() != 0) throw refuse("it holds more than the tensor, such as compensation");
  return result;
}

/// The same tensor as a `memory::desc`; an `Error` if there is none. Placement is lost, and rank 0 becomes
/// dims {1}.
inline dnnl::memory::desc to_dnnl(const Desc& desc) {
  const auto refuse = [](const char* cause) {
    return Error(Error::Code::unsupported, std::string("to_dnnl: ") + cause);
  };
  static_cast<void>(desc.bytes());  // Refuses one that is not bound.
  if (detail::is_slice(desc))
    throw refuse(
        "this is a slice, or has pad or window; convert the whole tensor, and take its submemory_desc");
  if (desc.dims().empty()) return to_dnnl(Desc(desc.type(), {1}));
  const dnnl::memory::data_type type = detail::type_to_dnnl(desc.type());
  const dnnl::memory::dims dims(desc.dims().begin(), desc.dims().end());
  constexpr bool allow_empty = true;

  if (desc.blocks().empty()) {
    const dnnl::memory::dims strides(desc.strides().begin(), desc.strides().end());
    if (*std::min_element(strides.begin(), strides.end()) < 0) throw refuse("oneDNN has no negative strides");
    dnnl::memory::desc result(dims, type, strides, allow_empty);
    if (!result) throw refuse("oneDNN refuses these strides");
    return result;
  }
  // oneDNN 3 makes a blocked descriptor only from one of its own tags.
  for (int tag = dnnl_a; tag < dnnl_format_tag_last; ++tag) {
    dnnl::memory::desc result(dims, type, static_cast<dnnl::memory::format_tag>(tag), allow_empty);
    if (result && detail::DnnlLayout(result).matches(desc)) return result;
  }
  throw refuse("oneDNN has no format tag for this blocked layout");
}

}  // namespace eltjit
