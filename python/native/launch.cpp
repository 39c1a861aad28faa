// A kernel as a step of a routine. Its operands were checked when the routine began, or made by it.
#include "core/problem.hpp"
#include "python/native/arrays.hpp"
#include "python/native/pytorch.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <array>

namespace eltjit::python {
namespace {

// A Python number, as an element of a tensor of rank 0.
union Number {
  void* set(nb::handle number, DType type) {
    if (core::is_floating(type)) {
      f64 = PyFloat_AsDouble(number.ptr());
      if (type == DType::f32) f32 = static_cast<float>(f64);
    } else {
      s64 = PyLong_AsLongLong(number.ptr());  // The narrower types are its low bytes.
    }
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
    return this;
  }

  float f32;
  double f64;
  std::int64_t s64;
};

class Launch {
 public:
  // Whether it is a Python number, and else its offset in bytes, unless that comes with the call.
  using Operand = std::tuple<bool, std::optional<std::int64_t>>;

  Launch(DescribedKernel kernel, std::vector<Operand> operands, bool is_large, bool is_on_tensors)
      : kernel_(std::move(kernel)),
        operands_(std::move(operands)),
        is_large_(is_large),
        is_on_tensors_(is_on_tensors) {}

  // Takes an array, a number or None for each tensor; then the offsets that vary; then the run-time extents.
  void operator()(const nb::args& arguments) const {
    std::array<void*, core::max_tensors + 1> pointers;
    std::array<Number, core::max_tensors> numbers;
    std::array<std::int64_t, core::max_slots> extents;
    std::size_t count = operands_.size();
    std::size_t next = count;
    for (std::size_t index = 0; index < count; ++index) {
      const auto& [is_number, offset] = operands_[index];
      const nb::handle operand = arguments[index];
      const std::int64_t bytes = offset ? *offset : nb::cast<std::int64_t>(arguments[next++]);
      pointers[index] = operand.is_none() ? nullptr
                        : is_number       ? numbers[index].set(operand, kernel_.descs[index].type())
                                          : address_of(operand) + bytes;
    }
    for (std::size_t slot = 0; next + slot < arguments.size(); ++slot)
      extents.at(slot) = nb::cast<std::int64_t>(arguments[next + slot]);
    if (kernel_.has_extents) pointers[count++] = extents.data();

    std::optional<nb::gil_scoped_release> released;
    if (is_large_) {
      if (is_on_tensors_) PyTorch::loaded()->follow_thread_count();
      released.emplace();
    }
    kernel_.kernel.run({pointers.data(), count});
  }

 private:
  DescribedKernel kernel_;
  std::vector<Operand> operands_;
  bool is_large_;
  bool is_on_tensors_;
};

}  // namespace

void bind_launch(nb::module_& module) {
  module.attr("LARGE_RUN") = large_run;
  nb::class_<Launch>(module, "Launch")
      .def(nb::init<DescribedKernel, std::vector<Launch::Operand>, bool, bool>())
      .def("run", &Launch::operator());
}

}  // namespace eltjit::python
