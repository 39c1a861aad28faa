#include "dispatch/c_api/boundary.hpp"

#include "core/errors.hpp"
#include "core/operators.hpp"
#include "core/types.hpp"

#include <array>
#include <cstdio>
#include <new>

namespace eltjit::c_api {
namespace {

static_assert(ELTJIT_INVALID_ARGUMENT == static_cast<int>(Error::Code::invalid_argument));
static_assert(ELTJIT_INTERNAL == static_cast<int>(Error::Code::internal));

// No string: this must work without memory, and a thread's destructor would keep the library from unloading.
thread_local std::array<char, 512> last_error{};

eltjit_status report(eltjit_status status, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

}  // namespace

eltjit_status report_exception() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return report(static_cast<eltjit_status>(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return report(ELTJIT_OUT_OF_MEMORY, "out of memory");
  } catch (const std::exception& error) {
    return report(ELTJIT_INTERNAL, error.what());
  } catch (...) {
    return report(ELTJIT_INTERNAL, "an exception of unknown type");
  }
}

void reject_null(const char* name) { core::reject(name, " is null"); }

void reject_number(const char* name, int number) { core::reject("there is no ", name, " number ", number); }

Op op_of(eltjit_op op) { return enumerator(op, core::operators().back().op, "operator"); }

DType type_of(eltjit_dtype type) { return enumerator(type, core::types.back().type, "type"); }

}  // namespace eltjit::c_api

const char* eltjit_last_error() { return eltjit::c_api::last_error.data(); }
