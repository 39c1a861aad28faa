// Any type, dims, strides and placement.
#include "tests/fuzz/fuzzing.hpp"
#include "tests/fuzz/offsets.hpp"

namespace eltjit::fuzz {
namespace {

Dims any_dims(Source& source, std::size_t rank) {
  std::vector<std::int64_t> values(rank);
  for (std::int64_t& value : values) value = any_number(source);
  return values;
}

Desc any_desc(Source& source) {
  const DType type = any_enumerator(source, DType::u8);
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
  if (source.ConsumeBool()) desc = desc.with_type(any_enumerator(source, DType::u8));
  if (source.ConsumeBool()) desc = desc.at_axis(static_cast<int>(any_number(source) - std::uint64_t{2}));
  require(within_its_bytes(desc), "bytes() holds every element");
  return desc;
}

}  // namespace

void try_input(Source& source) {
  const Desc x = any_changed_desc(source);
  const Desc z = source.ConsumeBool() ? any_changed_desc(source) : x;
  Program program;
  program.sum(z, program.input(x));
  const core::Problem problem = core::resolve(program, {});
  require(!overlaps_itself(z), "an output that overlaps itself is refused");
  require(!core::describe(problem).empty(), "a problem can be described");
}

}  // namespace eltjit::fuzz
