// Errors whose messages are streamed from parts.
#pragma once

#include <eltjit/error.hpp>

#include <locale>
#include <sstream>

namespace eltjit::core {

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Error::Code code, const Parts&... parts) {
  std::ostringstream message;
  message.imbue(std::locale::classic());
  (message << ... << parts);
  throw Error(code, message.str());
}

template <class... Parts>
[[noreturn]] void reject(const Parts&... parts) {
  fail(Error::Code::invalid_argument, parts...);
}

}  // namespace eltjit::core
