// The check that each example ends with.
#pragma once

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

// Prints `actual`, and ends the program unless it is within `tolerance` of `expected`.
template <class T>
void expect(const char* name, const std::vector<T>& actual, const std::vector<double>& expected,
            double tolerance = 0) {
  bool right = actual.size() == expected.size();
  std::printf("%s =", name);
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const auto value = static_cast<double>(actual[i]);
    std::printf(" %g", value);
    right = right && (value == expected[i] || std::abs(value - expected[i]) <= tolerance);
  }
  std::puts(right ? "" : "  WRONG");
  if (!right) std::exit(EXIT_FAILURE);
}
