// Types and operators by name. The tables' names are string literals, so each ends in a null.
#include "core/names.hpp"
#include "core/errors.hpp"
#include "core/operators.hpp"
#include "core/types.hpp"
#include "dispatch/c_api/boundary.hpp"

using namespace eltjit;
using namespace eltjit::c_api;

namespace {

template <class Lookup>
eltjit_status look_up(const char* name, const char* what, int* number, const Lookup& lookup) {
  return produce(number, [&] {
    const auto found = lookup(&required(name, "name"));
    if (!found) core::reject("there is no ", what, " named '", name, "'");
    return static_cast<int>(*found);
  });
}

bool is_op(eltjit_op op) { return op >= 0 && op < eltjit_op_count(); }

}  // namespace

int eltjit_dtype_count() { return static_cast<int>(core::types.size()); }

const char* eltjit_dtype_name(eltjit_dtype type) {
  return type >= 0 && type < eltjit_dtype_count() ? core::types[type].name.data() : nullptr;
}

eltjit_status eltjit_dtype_named(const char* name, eltjit_dtype* type) {
  return look_up(name, "type", type, core::type_named);
}

int eltjit_op_count() { return static_cast<int>(core::operators().size()); }

const char* eltjit_op_name(eltjit_op op) { return is_op(op) ? core::operators()[op].name.data() : nullptr; }

size_t eltjit_op_arity(eltjit_op op) { return is_op(op) ? core::operators()[op].arity() : 0; }

eltjit_status eltjit_op_named(const char* name, eltjit_op* op) {
  return look_up(name, "operator", op, core::op_named);
}
