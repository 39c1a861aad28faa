// What the tests of dispatch share.
#pragma once

#include <eltjit/eltjit.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

namespace eltjit::test {

// Enough elements for `run` to use threads.
inline constexpr std::int64_t threaded_size = 1 << 20;

// Whatever the machine has, since some faults do not show on few.
inline constexpr int many_threads = 16;

inline Desc floats(const Dims& dims) { return {DType::f32, dims}; }

inline Kernel adder(std::int64_t size, const Options& options = {}) {
  const Desc x = floats({size});
  return binary(Op::add, x, x, x, options);
}

// Each reduction needs all of the one before, so no row or column can be finished by itself.
inline Program crossed_reductions(const Desc& matrix) {
  Program program;
  const Value x = program.input(matrix);
  const Value columns = reduce_sum(x, {0});
  program.output(matrix, reduce_max(reduce_max(columns - x, {1}) + columns - 2, {1}));
  return program;
}

// A pool that has no threads.
inline void in_reverse(int count, detail::Task task) {
  while (count > 0) task(--count);
}

// Whether `call(x, y, z)` adds vectors of that size.
template <class Call>
bool adds_through(const Call& call, std::int64_t size) {
  const std::vector<float> x(size, 1);
  const std::vector<float> y(size, 2);
  std::vector<float> z(size);
  call(x.data(), y.data(), z.data());
  return std::ranges::count(z, 3.0F) == size;
}

inline bool adds(const Kernel& kernel, std::int64_t size) {
  return adds_through([&](auto... pointers) { kernel.run(pointers...); }, size);
}

inline testing::AssertionResult contains(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "'" << part << "' is not in: " << text;
}

template <class Work>
testing::AssertionResult fails(const Work& work, const std::string& part,
                               Error::Code code = Error::Code::invalid_argument) {
  try {
    work();
  } catch (const Error& error) {
    if (error.code() == code) return contains(error.what(), part);
    return testing::AssertionFailure() << "code " << static_cast<int>(error.code()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "no Error";
}

// Empties the cache, and gives it a capacity for the length of a scope.
class EmptyCache {
 public:
  explicit EmptyCache(std::size_t capacity = std::size_t{32} << 20) {
    set_cache_capacity(0);
    set_cache_capacity(capacity);
  }
  EmptyCache(const EmptyCache&) = delete;
  EmptyCache& operator=(const EmptyCache&) = delete;
  ~EmptyCache() { set_cache_capacity(before_); }

 private:
  std::size_t before_ = cache_stats().capacity;
};

}  // namespace eltjit::test
