// The call of an @eltjit.jit function: from its arguments to the routine that suits them.
#include "python/native/arrays.hpp"
#include "python/native/routine.hpp"

#include <algorithm>
#include <string>

namespace eltjit::python {
namespace {

// Calls a Python method. Inside a compiled function, torch.compile would otherwise try to trace it.
template <class... Arguments>
nb::object call_back(const nb::object& method, const Arguments&... arguments) {
  static nb::handle untraced;
  if (!untraced && PyDict_GetItemString(PyImport_GetModuleDict(), "torch._dynamo") != nullptr) {
    const nb::object call = nb::module_::import_("operator").attr("call");
    untraced = nb::module_::import_("torch.compiler").attr("disable")(call).release();
  }
  return untraced ? untraced(method, arguments...) : method(arguments...);
}

// Routines check what lies inside containers for themselves. Having it in the key spares them most tries.
void add_to_key(std::string& key, nb::handle argument, int depth = 0) {
  constexpr int max_depth = 3;
  constexpr std::size_t max_items = 8;
  add_signature(key, argument);
  const bool is_dict = PyDict_CheckExact(argument.ptr());
  if (depth == max_depth || !(is_dict || PyTuple_Check(argument.ptr()) || PyList_CheckExact(argument.ptr())))
    return;
  std::size_t count = 0;
  const nb::object items = is_dict ? checked(PyDict_Values(argument.ptr())) : nb::borrow(argument);
  for (const nb::handle item : items) {
    if (++count > max_items) break;
    add_to_key(key, item, depth + 1);
  }
  key += ')';
}

bool are_distinct(const nb::args& objects) {
  std::vector<PyObject*> addresses;
  for (const nb::handle object : objects) addresses.push_back(object.ptr());
  std::ranges::sort(addresses);
  return std::ranges::adjacent_find(addresses) == addresses.end();
}

// Its subclass has `_miss(key, arguments, keywords)`, which makes the call and may add to `routines`.
struct Dispatcher {
  nb::object call(nb::handle self, const nb::args& arguments, const nb::kwargs& keywords) const {
    std::vector<PyObject*> inputs;
    std::string key;
    inputs.reserve(arguments.size() + keywords.size());
    key.reserve(80 * inputs.capacity());
    for (const nb::handle argument : arguments) {
      inputs.push_back(argument.ptr());
      add_to_key(key, argument);
    }
    for (const auto [name, argument] : keywords) {
      inputs.push_back(argument.ptr());
      key.append(PyUnicode_AsUTF8AndSize(name.ptr(), nullptr)) += '=';
      add_to_key(key, argument);
    }
    const nb::bytes hashable(key.data(), key.size());
    if (PyObject* found = PyDict_GetItem(routines.ptr(), hashable.ptr())) {
      const auto held = nb::borrow<nb::tuple>(found);  // Another thread may replace it meanwhile.
      for (const nb::handle routine : held) {
        if (nb::object result = nb::inst_ptr<Routine>(routine)->run(inputs)) return result;
      }
    }
    return call_back(self.attr("_miss"), hashable, arguments, keywords);
  }

  nb::object routines = nb::dict();  // For each key, a tuple.
};

}  // namespace

void bind_dispatcher(nb::module_& module) {
  module.def("are_distinct", &are_distinct);
  nb::class_<Dispatcher>(module, "Dispatcher",
                         nb::type_slots(Collected<Dispatcher, &Dispatcher::routines>::slots))
      .def(nb::init<>())
      .def_ro("_routines", &Dispatcher::routines)
      .def("__call__", [](nb::pointer_and_handle<Dispatcher> self, const nb::args& arguments,
                          const nb::kwargs& keywords) { return self.p->call(self.h, arguments, keywords); });
}

}  // namespace eltjit::python
