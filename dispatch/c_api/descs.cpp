#include "core/desc_access.hpp"
#include "dispatch/c_api/boundary.hpp"

using namespace eltjit;
using namespace eltjit::c_api;

namespace {

static_assert(ELTJIT_U32 == static_cast<int>(DType::u32));
static_assert(ELTJIT_DYNAMIC(3) == dynamic(3));
static_assert(sizeof(eltjit_block) == sizeof(Block) && offsetof(eltjit_block, size) == offsetof(Block, size));

template <class Make>
eltjit_status make_desc(eltjit_desc** result, const Make& make) {
  return produce(result, [&] { return new eltjit_desc{make()}; });
}

}  // namespace

eltjit_status eltjit_desc_create(eltjit_dtype type, size_t rank, const int64_t* dims, const char* layout,
                                 eltjit_desc** desc) {
  return make_desc(desc, [&] {
    const Dims extents = array(dims, rank, "dims");
    return layout == nullptr ? Desc(type_of(type), extents) : Desc(type_of(type), extents, layout);
  });
}

eltjit_status eltjit_desc_strided(eltjit_dtype type, size_t rank, const int64_t* dims, const int64_t* strides,
                                  eltjit_desc** desc) {
  return make_desc(desc, [&] {
    return Desc::strided(type_of(type), array(dims, rank, "dims"), array(strides, rank, "strides"));
  });
}

eltjit_status eltjit_desc_at_axis(const eltjit_desc* desc, int axis, eltjit_desc** copy) {
  return make_desc(copy, [&] { return desc_of(desc, "desc").at_axis(axis); });
}

eltjit_status eltjit_desc_with_type(const eltjit_desc* desc, eltjit_dtype type, eltjit_desc** copy) {
  return make_desc(copy, [&] { return desc_of(desc, "desc").with_type(type_of(type)); });
}

eltjit_status eltjit_desc_slice(const eltjit_desc* desc, int axis, int64_t start, int64_t count,
                                eltjit_desc** copy) {
  return make_desc(copy, [&] { return desc_of(desc, "desc").slice(axis, start, count); });
}

eltjit_status eltjit_desc_split(const eltjit_desc* desc, int axis, int64_t outer, eltjit_desc** copy) {
  return make_desc(copy, [&] { return desc_of(desc, "desc").split(axis, outer); });
}

eltjit_status eltjit_desc_pad(const eltjit_desc* desc, int axis, int64_t before, int64_t after,
                              eltjit_desc** copy) {
  return make_desc(copy, [&] { return desc_of(desc, "desc").pad(axis, before, after); });
}

eltjit_status eltjit_desc_window(const eltjit_desc* desc, int axis, int64_t size, int64_t stride,
                                 int64_t dilation, eltjit_desc** copy) {
  return make_desc(copy, [&] { return desc_of(desc, "desc").window(axis, size, stride, dilation); });
}

eltjit_status eltjit_desc_bind(const eltjit_desc* desc, size_t count, const int64_t* values,
                               eltjit_desc** copy) {
  return make_desc(copy, [&] { return desc_of(desc, "desc").bind(array(values, count, "values")); });
}

eltjit_status eltjit_desc_inspect(const eltjit_desc* desc, eltjit_desc_info* info) {
  return produce(info, [&] {
    const Desc& held = desc_of(desc, "desc");
    return eltjit_desc_info{.type = static_cast<eltjit_dtype>(held.type()),
                            .rank = held.dims().size(),
                            .dims = held.dims().data(),
                            .strides = held.strides().data(),
                            .block_count = held.blocks().size(),
                            .blocks = reinterpret_cast<const eltjit_block*>(held.blocks().data()),
                            .bytes = detail::DescAccess::slots(held) != 0 ? SIZE_MAX : held.bytes()};
  });
}

int eltjit_desc_equal(const eltjit_desc* a, const eltjit_desc* b) {
  return static_cast<int>(a == nullptr || b == nullptr ? a == b : a->desc == b->desc);
}

void eltjit_desc_destroy(eltjit_desc* desc) { delete desc; }
