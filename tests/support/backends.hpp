// Which backends to test, and how hard.
//
// ELTJIT_TEST_BACKEND limits the tests to one backend, and they fail if it cannot run.
// ELTJIT_TEST_SCALE is a percentage of the usual work, for emulators.
#pragma once

#include <eltjit/kernel.hpp>

#include <cstdint>
#include <vector>

namespace eltjit::test {

// The backend asked for, or else every one that can run here.
std::vector<Backend> backends();

// Those of them that generate code.
std::vector<Backend> generated_backends();

constexpr bool is_generated(Backend backend) {
  return backend == Backend::avx512 || backend == Backend::avx2;
}

// Whether a backend can run here, whatever was asked for.
bool can_run(Backend backend);

// A count of cases or elements after scaling; at least 1.
std::int64_t scaled(std::int64_t count);

}  // namespace eltjit::test
