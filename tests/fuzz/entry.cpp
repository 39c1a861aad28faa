#include "tests/fuzz/fuzzing.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  eltjit::fuzz::Source source(data, size);
  eltjit::fuzz::accepted([&] { eltjit::fuzz::try_input(source); });
  return 0;
}
