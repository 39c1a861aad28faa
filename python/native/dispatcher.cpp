#include "dispatcher.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>
#include <numpy/arrayobject.h>
#include <omp.h>
#include <eltjit/eltjit.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace eltjit::python {
namespace {

constexpr std::size_t max_tensors = 32;
// Past this many sets of shapes a function forgets them all. It keeps their kernels.
constexpr std::size_t max_launches = 4096;

nb::object checked(PyObject* made) {
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

// PyTorch through its Python interface, so that one build serves every version of it, or none.
struct Torch {
  static nb::object name(const char* text) { return checked(PyUnicode_InternFromString(text)); }

  nb::object module;
  nb::object tensor = module.attr("Tensor");
  nb::object is_grad_enabled = module.attr("is_grad_enabled");
  nb::object get_default_dtype = module.attr("get_default_dtype");
  nb::object get_num_threads = module.attr("get_num_threads");
  nb::object increment_version = module.attr("autograd").attr("graph").attr("increment_version");
  nb::object data_ptr = name("data_ptr"), dtype = name("dtype"), is_cpu = name("is_cpu");
  nb::object is_neg = name("is_neg"), requires_grad = name("requires_grad");
  nb::object shape = name("shape"), stride = name("stride");
};

// Null until the program itself has imported PyTorch. Never destroyed, as Python may be gone by then.
const Torch* loaded_torch() {
  static const Torch* torch = nullptr;
  if (torch == nullptr) {
    PyObject* module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
    if (module != nullptr && nb::hasattr(module, "autograd")) torch = new Torch{nb::borrow(module)};
  }
  return torch;
}

// Calls a Python method. Inside a compiled function, torch.compile would otherwise try to trace it.
nb::object call_back(const nb::object& method, nb::handle first, nb::handle second) {
  static nb::handle untraced;
  if (!untraced && PyDict_GetItemString(PyImport_GetModuleDict(), "torch._dynamo") != nullptr) {
    const nb::object call = nb::module_::import_("operator").attr("call");
    untraced = nb::module_::import_("torch.compiler").attr("disable")(call).release();
  }
  return untraced ? untraced(method, first, second) : method(first, second);
}

// A result to allocate: by calling `maker`, or else as a NumPy array of the dtype `maker`.
struct Result {
  nb::object maker;
  std::vector<npy_intp> shape, byte_strides;
};

// All that a call does, for one set of types, shapes and strides.
struct Launch {
  std::optional<Kernel> kernel;  // None if every result is empty.
  // For each pointer of the kernel: its position among the arguments and then the results, and its type.
  std::vector<std::pair<std::size_t, DType>> tensors;
  std::vector<std::int64_t> extents;
  std::vector<Result> results;
  bool gives_tuple;
  bool is_large;
};

// One call's arguments and then its results, with a key that holds all that a launch depends on.
class Call {
 public:
  explicit Call(std::size_t arguments) {
    operands_.reserve(arguments + 2);
    key_.reserve(64 * (arguments + 2));
  }

  // False for what Python must deal with: a mistake, a traced value, or a tensor that needs a gradient.
  bool add_argument(nb::handle argument) {
    PyObject* object = argument.ptr();
    if (PyArray_Check(object)) {
      const bool is_aligned = PyArray_ISALIGNED(as_array(argument));
      return add_array(is_aligned ? nb::borrow(argument)
                                  : checked(PyArray_NewCopy(as_array(argument), NPY_KEEPORDER)));
    }
    if (PyArray_IsScalar(object, Generic)) return add_array(checked(PyArray_FromScalar(object, nullptr)));
    if (!PyFloat_Check(object) && !PyLong_Check(object)) return add_tensor(argument);
    note(Py_TYPE(object));
    operands_.push_back({nb::borrow(argument), std::nullopt});
    return true;
  }

  bool add_out(nb::handle out) {
    note('o');
    if (!PyArray_Check(out.ptr())) return add_tensor(out);
    return PyArray_ISWRITEABLE(as_array(out)) && PyArray_ISALIGNED(as_array(out)) &&
           add_array(nb::borrow(out));
  }

  void allocate(const Result& result) {
    if (torch_ != nullptr) {
      const nb::object tensor = result.maker();
      operands_.push_back({tensor, address(tensor)});
      return;
    }
    const nb::object array = checked(
        PyArray_NewFromDescr(&PyArray_Type, reinterpret_cast<PyArray_Descr*>(result.maker.inc_ref().ptr()),
                             static_cast<int>(result.shape.size()), result.shape.data(),
                             result.byte_strides.data(), nullptr, 0, nullptr));
    operands_.push_back({array, PyArray_DATA(as_array(array))});
  }

  void run(Launch& launch) const {
    if (!launch.kernel) return;
    std::array<void*, max_tensors + 1> pointers;
    std::array<Number, max_tensors> numbers;
    std::size_t count = 0;
    for (const auto& [position, type] : launch.tensors) {
      const Operand& operand = operands_[position];
      pointers[count] = operand.data ? *operand.data : numbers[count].set(operand.object, type);
      ++count;
    }
    if (!launch.extents.empty()) pointers[count++] = launch.extents.data();
    std::optional<nb::gil_scoped_release> released;
    if (launch.is_large) {
      if (torch_ != nullptr) omp_set_num_threads(nb::cast<int>(torch_->get_num_threads()));
      released.emplace();
    }
    launch.kernel->run({pointers.data(), count});
  }

  // So that autograd notices if it had saved what was there.
  void mark_written(nb::handle out) const {
    if (torch_ != nullptr) torch_->increment_version(out);
  }

  const std::string& key() const { return key_; }
  std::size_t size() const { return operands_.size(); }
  nb::object operator[](std::size_t position) const { return operands_[position].object; }

  nb::tuple range(std::size_t begin, std::size_t end) const {
    nb::list objects;
    for (std::size_t position = begin; position < end; ++position) objects.append(operands_[position].object);
    return nb::tuple(objects);
  }

 private:
  struct Operand {
    nb::object object;
    std::optional<void*> data;  // None for a Python number.
  };

  union Number {
    float f32;
    double f64;
    std::int64_t s64;

    void* set(nb::handle number, DType type) {
      if (type == DType::s64) {
        if (!nb::try_cast(number, s64)) throw nb::value_error("an integer argument does not fit in 64 bits");
        return this;
      }
      const double value = PyFloat_AsDouble(number.ptr());
      if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
      if (type == DType::f64) {
        f64 = value;
      } else {
        f32 = static_cast<float>(value);
      }
      return this;
    }
  };

  template <class T>
  void note(const T* values, std::size_t count) {
    key_.append(reinterpret_cast<const char*>(values), count * sizeof(T));
  }
  void note(const void* identity) { note(&identity, 1); }
  void note(std::int64_t value) { note(&value, 1); }

  void note_integers(const nb::object& tuple) {
    note(PyTuple_GET_SIZE(tuple.ptr()));
    for (const nb::handle value : nb::borrow<nb::tuple>(tuple)) note(nb::cast<std::int64_t>(value));
  }

  bool add_array(nb::object object) {
    PyArrayObject* array = as_array(object);
    const int rank = PyArray_NDIM(array);
    note(Py_TYPE(object.ptr()));
    note((PyArray_TYPE(array) * 256 + rank) * 256 + PyArray_DESCR(array)->byteorder);
    note(PyArray_DIMS(array), rank);
    note(PyArray_STRIDES(array), rank);
    operands_.push_back({std::move(object), PyArray_DATA(array)});
    return true;
  }

  bool add_tensor(nb::handle tensor) {
    const Torch* torch = loaded_torch();
    if (torch == nullptr || !nb::isinstance(tensor, torch->tensor)) return false;
    const auto holds = [](const nb::object& answer) { return answer.ptr() == Py_True; };
    if (!holds(tensor.attr(torch->is_cpu)) || holds(tensor.attr(torch->is_neg)())) return false;
    if (holds(tensor.attr(torch->requires_grad)) && holds(torch->is_grad_enabled())) return false;
    note(torch->tensor.ptr());
    if (std::exchange(torch_, torch) == nullptr) note(torch->get_default_dtype().ptr());
    note(nb::getattr(tensor, torch->dtype).ptr());
    note_integers(tensor.attr(torch->stride)());
    note_integers(tensor.attr(torch->shape));
    operands_.push_back({nb::borrow(tensor), address(tensor)});
    return true;
  }

  void* address(nb::handle tensor) const { return PyLong_AsVoidPtr(tensor.attr(torch_->data_ptr)().ptr()); }

  std::vector<Operand> operands_;
  std::string key_;
  const Torch* torch_ = nullptr;  // Set if the call has a tensor.
};

// Its subclass has `_plan(arguments, outs)`, which gives a Launch, and `_divert(arguments, keywords)`.
class Dispatcher {
 public:
  nb::object call(nb::handle self, const nb::args& arguments, const nb::kwargs& keywords) {
    Call call(arguments.size());
    bool is_plain = true;
    for (const nb::handle argument : arguments) is_plain = is_plain && call.add_argument(argument);
    if (!keywords.empty()) {
      const nb::handle out = PyDict_GetItemString(keywords.ptr(), "out");
      is_plain = is_plain && out.is_valid() && keywords.size() == 1 && add_outs(call, out);
    }
    if (!is_plain) return call_back(self.attr("_divert"), arguments, keywords);

    const std::size_t first_result = arguments.size();
    const nb::object held = find_or_plan(self, call, first_result);  // Another thread may clear the table.
    Launch& launch = *nb::inst_ptr<Launch>(held);
    const bool has_outs = call.size() > first_result;
    for (const Result& result : launch.results) call.allocate(result);
    call.run(launch);
    for (std::size_t position = first_result; has_outs && position < call.size(); ++position)
      call.mark_written(call[position]);
    return launch.gives_tuple ? call.range(first_result, call.size()) : call[first_result];
  }

 private:
  static bool add_outs(Call& call, nb::handle out) {
    if (out.is_none()) return true;
    if (!PyTuple_Check(out.ptr())) return call.add_out(out);
    bool is_plain = nb::len(out) > 0;
    for (const nb::handle one : out) is_plain = is_plain && call.add_out(one);
    return is_plain;
  }

  nb::object find_or_plan(nb::handle self, const Call& call, std::size_t first_result) {
    const auto found = launches_.find(call.key());
    if (found != launches_.end()) return found->second;
    nb::object launch =
        call_back(self.attr("_plan"), call.range(0, first_result), call.range(first_result, call.size()));
    if (!nb::isinstance<Launch>(launch)) throw nb::type_error("_plan must give a Launch");
    if (launches_.size() >= max_launches) launches_.clear();
    launches_.emplace(call.key(), launch);
    return launch;
  }

  std::unordered_map<std::string, nb::object> launches_;
};

}  // namespace

void bind_dispatcher(nb::module_& module) {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  using namespace nb::literals;
  nb::class_<Result>(module, "Result")
      .def(nb::init<nb::object, std::vector<npy_intp>, std::vector<npy_intp>>());
  nb::class_<Launch>(module, "Launch")
      .def(
          "__init__",
          [](Launch* self, const Kernel* kernel, const decltype(Launch::tensors)& tensors,
             const std::vector<std::int64_t>& extents, const std::vector<Result>& results, bool gives_tuple,
             bool is_large) {
            new (self) Launch{std::nullopt, tensors, extents, results, gives_tuple, is_large};
            if (kernel != nullptr) self->kernel = *kernel;
          },
          "kernel"_a.none(), "tensors"_a, "extents"_a, "results"_a, "gives_tuple"_a, "is_large"_a)
      .def_ro("kernel", &Launch::kernel);
  nb::class_<Dispatcher>(module, "Dispatcher")
      .def(nb::init<>())
      .def("__call__", [](nb::pointer_and_handle<Dispatcher> self, const nb::args& arguments,
                          const nb::kwargs& keywords) { return self.p->call(self.h, arguments, keywords); });
}

}  // namespace eltjit::python
