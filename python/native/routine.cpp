#include "python/native/routine.hpp"

#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>

namespace eltjit::python {
namespace {

using Operands = std::span<PyObject* const>;

// -0.0 is not 0.0 here, and a NaN is itself.
bool are_same(PyObject* a, PyObject* b) {
  if (a == b) return true;
  if (Py_TYPE(a) != Py_TYPE(b)) return false;
  if (PyFloat_Check(a))
    return std::bit_cast<std::uint64_t>(PyFloat_AsDouble(a)) ==
           std::bit_cast<std::uint64_t>(PyFloat_AsDouble(b));
  return PyObject_RichCompareBool(a, b, Py_EQ) == 1;
}

PyObject* collect(Operands items, PyObject* (*make)(Py_ssize_t),
                  int (*set)(PyObject*, Py_ssize_t, PyObject*)) {
  PyObject* made = make(std::ssize(items));
  for (Py_ssize_t index = 0; made != nullptr && index < std::ssize(items); ++index)
    set(made, index, Py_NewRef(items[index]));
  return made;
}

// Null after an error, or for an expectation that failed.
PyObject* perform(Routine::Action action, Operands operands) {
  using enum Routine::Action;
  switch (action) {
    case call: return PyObject_Vectorcall(operands[0], operands.data() + 1, operands.size() - 1, nullptr);
    case call_by_names:
      return PyObject_Vectorcall(operands[0], operands.data() + 1,
                                 operands.size() - 2 - PyTuple_Size(operands.back()), operands.back());
    case make_tuple: return collect(operands, PyTuple_New, PyTuple_SetItem);
    case make_list: return collect(operands, PyList_New, PyList_SetItem);
    case expect: break;
  }
  return are_same(operands[0], operands[1]) ? Py_NewRef(Py_None) : nullptr;
}

// Owns the first `count` objects. The rest is room for the operands of one step.
struct Slots {
  ~Slots() {
    for (PyObject* object : std::span(objects).first(count)) Py_XDECREF(object);
  }

  std::vector<PyObject*> objects;
  std::size_t count;
};

nb::object run_on_list(const Routine& routine, const nb::list& inputs) {
  std::vector<PyObject*> objects;
  objects.reserve(inputs.size());
  for (const nb::handle input : inputs) objects.push_back(input.ptr());
  nb::object result = routine.run(objects, inputs);
  if (!result) throw std::runtime_error("the inputs are not those that the graph was compiled for");
  return result;
}

}  // namespace

Routine::Routine(std::vector<Step> steps, std::size_t checks, nb::list constants, int slots, int result)
    : constants(std::move(constants)),
      steps_(std::move(steps)),
      checks_(checks),
      slots_(slots),
      result_(result) {
  for (const nb::handle constant : this->constants) constants_.push_back(constant.ptr());
  for (const Step& step : steps_) most_operands_ = std::max(most_operands_, std::get<1>(step).size());
}

nb::object Routine::run(std::span<PyObject* const> inputs, nb::handle held) const {
  if (inputs.size() > slots_) return {};
  Slots slots{std::vector<PyObject*>(slots_ + most_operands_), slots_};
  PyObject** const objects = slots.objects.data();
  PyObject** const operands = objects + slots_;
  const auto value_of = [&](int operand) { return operand >= 0 ? objects[operand] : constants_[~operand]; };
  std::ranges::transform(inputs, objects, [](PyObject* input) { return Py_NewRef(input); });
  if (held) nb::borrow<nb::list>(held).clear();

  for (std::size_t index = 0; index < steps_.size(); ++index) {
    const auto& [action, sources, target, freed] = steps_[index];
    std::ranges::transform(sources, operands, value_of);
    PyObject* result = perform(action, {operands, sources.size()});
    if (result == nullptr) {
      const bool is_interrupted = PyErr_Occurred() != nullptr && PyErr_ExceptionMatches(PyExc_Exception) == 0;
      if (index >= checks_ || is_interrupted) throw nb::python_error();
      PyErr_Clear();
      return {};
    }
    Py_XDECREF(std::exchange(objects[target], result));
    for (const int slot : freed) Py_XDECREF(std::exchange(objects[slot], nullptr));
  }
  return nb::borrow(value_of(result_));
}

void bind_routine(nb::module_& module) {
  nb::enum_<Routine::Action>(module, "Action")
      .value("call", Routine::Action::call)
      .value("call_by_names", Routine::Action::call_by_names)
      .value("make_tuple", Routine::Action::make_tuple)
      .value("make_list", Routine::Action::make_list)
      .value("expect", Routine::Action::expect);
  nb::class_<Routine>(module, "Routine", nb::type_slots(Collected<Routine, &Routine::constants>::slots))
      .def(nb::init<std::vector<Routine::Step>, std::size_t, nb::list, int, int>())
      .def("__call__", &run_on_list)
      .def("run", [](const Routine& self, const nb::args& inputs) -> nb::object {
        std::vector<PyObject*> objects;
        for (const nb::handle input : inputs) objects.push_back(input.ptr());
        const nb::object result = self.run(objects);
        return result ? nb::object(nb::make_tuple(result)) : nb::none();
      });
}

}  // namespace eltjit::python
