// Memory and mappings stay bounded.
#include "tests/dispatch/helpers.hpp"

#include <fstream>
#include <iterator>

namespace eltjit::test {
namespace {

std::int64_t resident_bytes() {
  std::int64_t mapped_pages = 0;
  std::int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * 4096;
}

std::ptrdiff_t mapping_count() {
  std::ifstream maps("/proc/self/maps");
  return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
}

TEST(Memory, LevelsOffOverAMillionShapes) {
  const std::int64_t start = resident_bytes();
  const Backend best = adder(1).backend();
  std::int64_t early = 0;
  for (int rows = 1; rows <= 1000; ++rows) {
    for (int columns = 1; columns <= 1000; ++columns) {
      const Desc x = floats({rows, columns});
      ASSERT_EQ(copy(x, x).backend(), best);
    }
    ASSERT_LT(resident_bytes() - start, 64 << 20);
    if (rows == 100) early = resident_bytes();
  }
  EXPECT_LT(resident_bytes() - early, 4 << 20);
  EXPECT_GE(cache_stats().misses, 1000000);
}

TEST(Memory, AHundredThousandLiveKernelsNeedFewMappings) {
  constexpr int count = 100000;
  const EmptyCache cache(0);
  const Backend best = adder(1).backend();
  const std::int64_t start = resident_bytes();
  const std::ptrdiff_t mappings = mapping_count();
  std::vector<std::optional<Kernel>> kernels(count);
  const auto make = [&](int i) {
    Program program;
    program.output(floats({}), static_cast<float>(i));
    kernels[i] = compile(program);
  };
  const auto expect_all_work = [&] {
    for (int i = 0; i < count; ++i) {
      if (!kernels[i]) continue;
      float value = -1;
      kernels[i]->function<float>()(&value);
      ASSERT_EQ(value, i);
      ASSERT_EQ(kernels[i]->backend(), best);
    }
    EXPECT_LT(mapping_count() - mappings, 200);
  };

  for (int i = 0; i < count; ++i) make(i);
  expect_all_work();
  const std::int64_t full = resident_bytes();
  for (int i = 0; i < count; i += 2) kernels[i].reset();
  expect_all_work();
  EXPECT_LT(resident_bytes() - start, (full - start) * 3 / 4);
  for (int i = 0; i < count; i += 4) make(i);
  expect_all_work();
}

}  // namespace
}  // namespace eltjit::test
