#pragma once

#include <eltjit/error.hpp>

#include <gtest/gtest.h>

#include <string_view>

namespace eltjit {

// Passes if `action` throws an Error whose message contains `cause`.
template <class Action>
testing::AssertionResult is_refused(Action action, std::string_view cause) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(cause) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "refused with: " << error.what();
  }
  return testing::AssertionFailure() << "accepted";
}

}  // namespace eltjit
