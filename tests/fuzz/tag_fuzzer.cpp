// Any text as a layout tag.
#include "tests/fuzz/fuzzing.hpp"
#include "tests/fuzz/offsets.hpp"

#include <cctype>

void eltjit::fuzz::try_input(Source& source) {
  const std::string tag = source.ConsumeRemainingBytesAsString();
  std::string capitals = tag;
  for (char& letter : capitals) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));

  const core::Extents extents{2, 3, 1, 5, 2, 1, 2, 1};
  for (std::size_t rank = 0; rank <= extents.size(); ++rank) {
    const Dims dims = std::span(extents).first(rank);
    std::optional<Desc> desc;
    if (!accepted([&] { desc.emplace(DType::f32, dims, tag); })) continue;
    require(within_its_bytes(*desc) && !overlaps_itself(*desc), "each element has a place of its own");
    const auto compare = [&] { require(Desc(DType::f32, dims, capitals) == *desc, "case means nothing"); };
    require(accepted(compare), "capitals are accepted");
  }
}
