// Any type, dims, strides, placement and view, with any dynamic values.
#include "core/desc_access.hpp"
#include "dispatch/signature.hpp"
#include "tests/fuzz/fuzzing.hpp"
#include "tests/fuzz/offsets.hpp"

namespace eltjit::fuzz {
namespace {

Dims any_dims(Source& source, std::size_t rank) {
  std::vector<std::int64_t> values(rank);
  for (std::int64_t& value : values) value = any_extent_or_stride(source);
  return values;
}

Desc any_desc(Source& source) {
  const DType type = any_enumerator(source, core::types.back().type);
  const Dims dims = any_dims(source, source.ConsumeIntegralInRange(0, max_rank + 1));
  switch (source.ConsumeIntegralInRange(0, 3)) {
    case 0: return Desc::strided(type, dims, any_dims(source, dims.size()));
    case 1: return Desc::strided(type, dims, any_dims(source, source.ConsumeIntegralInRange(0, max_rank)));
    case 2: return {type, dims};
    default: break;
  }
  std::string tag = std::string("abcdefgh").substr(0, dims.size());
  while (source.ConsumeBool()) {
    tag += std::to_string(any_number(source));
    tag += source.ConsumeIntegralInRange('a', 'h');
  }
  return {type, dims, tag};
}

Desc any_changed_desc(Source& source) {
  Desc desc = any_desc(source);
  if (source.ConsumeBool()) desc = desc.with_type(any_enumerator(source, core::types.back().type));
  if (source.ConsumeBool()) desc = desc.at_axis(static_cast<int>(any_number(source) - std::uint64_t{2}));
  while (source.ConsumeBool()) {
    const int axis = source.ConsumeIntegralInRange(-2, max_rank);
    const std::int64_t first = any_extent_or_stride(source);
    desc = source.ConsumeBool() ? desc.split(axis, first)
                                : desc.slice(axis, first, any_extent_or_stride(source));
  }
  require(detail::DescAccess::slots(desc) != 0 || within_its_bytes(desc), "bytes() holds every element");
  return desc;
}

}  // namespace

void try_input(Source& source) {
  const Desc x = any_changed_desc(source);
  const Desc z = source.ConsumeBool() ? any_changed_desc(source) : x;
  Program program;
  program.sum(z, program.input(x));
  const core::Problem problem = core::resolve(program, {});
  require(!core::describe(problem).empty(), "a problem can be described");

  // The checks of `run` only compare addresses, so the tensors need no memory.
  std::array<std::int64_t, core::max_slots> values{};
  for (std::int64_t& value : std::span(values).first(4)) value = any_extent_or_stride(source);
  std::array<char, 256> places{};
  const std::array<void*, 3> pointers{places.data(), &places[source.ConsumeIntegral<std::uint8_t>()],
                                      values.data()};
  dispatch::Signature(problem).check_addresses(pointers.data());
  require(core::bind(problem, values.data()).slots == 0, "values that pass the checks can be bound");
  require(!overlaps_itself(z.bind(values)), "an output that overlaps itself is refused");
}

}  // namespace eltjit::fuzz
