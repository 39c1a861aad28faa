// What the tests of core/ share.
#pragma once

#include "core/problem.hpp"

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

namespace eltjit::test {

inline constexpr DType f32 = DType::f32;
using Numbers = std::vector<std::int64_t>;
using Words = std::initializer_list<const char*>;

// Does `action` throw an Error with this code, and with each of the words in its message?
inline testing::AssertionResult fails(Error::Code code, Words words, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    bool right = error.code() == code;
    for (const char* word : words) right = right && std::string(error.what()).find(word) != std::string::npos;
    return testing::AssertionResult(right)
           << "code " << static_cast<int>(error.code()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "no Error";
}

inline Numbers numbers(std::span<const std::int64_t> values) { return {values.begin(), values.end()}; }

inline core::Problem resolved(const Program& program) { return core::resolve(program, {}); }

}  // namespace eltjit::test

#define EXPECT_ERROR(code, statement, ...) \
  EXPECT_TRUE(fails(Error::Code::code, {__VA_ARGS__}, [&] { static_cast<void>(statement); }))
#define EXPECT_INVALID(statement, ...) EXPECT_ERROR(invalid_argument, statement, __VA_ARGS__)
#define EXPECT_PAST_LIMIT(statement, ...) EXPECT_ERROR(limit_exceeded, statement, __VA_ARGS__)
