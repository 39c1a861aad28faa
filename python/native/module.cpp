// eltjit._core: the C++ interface, as it is. The package adds Python's manners.
#include "dispatcher.hpp"

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>
#include <omp.h>
#include <eltjit/eltjit.hpp>

#include <cstdint>
#include <exception>
#include <optional>
#include <string_view>
#include <vector>

namespace eltjit::python {
namespace {

using namespace nb::literals;
using Integers = std::vector<std::int64_t>;

PyObject* exception_for(Error::Code code) {
  switch (code) {
    case Error::Code::invalid_argument:
    case Error::Code::limit_exceeded: return PyExc_ValueError;
    case Error::Code::out_of_memory: return PyExc_MemoryError;
    default: return PyExc_RuntimeError;
  }
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyErr_SetString(exception_for(error.code()), error.what());
  }
}

nb::tuple to_tuple(const Dims& dims) { return nb::tuple(nb::cast(Integers(dims.begin(), dims.end()))); }

void bind_enums(nb::module_& module) {
  // clang-format off
#define NAMED(name) .value(#name, Enum::name)
  {
    using Enum = DType;
    nb::enum_<Enum>(module, "DType", "How an element is stored.")
        NAMED(f32) NAMED(bf16) NAMED(f16) NAMED(s8) NAMED(u8) NAMED(f64) NAMED(s32) NAMED(s64) NAMED(boolean)
        NAMED(f8_e4m3) NAMED(f8_e5m2);
  }
  {
    using Enum = Backend;
    nb::enum_<Enum>(module, "Backend") NAMED(avx512) NAMED(avx2) NAMED(onednn) NAMED(scalar);
  }
  {
    using Enum = Accuracy;
    nb::enum_<Enum>(module, "Accuracy") NAMED(accurate) NAMED(fast) NAMED(native);
  }
  {
    using Enum = Ties;
    nb::enum_<Enum>(module, "Ties") NAMED(first) NAMED(second) NAMED(split);
  }
  {
    using Enum = Op;
    nb::enum_<Enum>(module, "Op")
        NAMED(add) NAMED(sub) NAMED(mul) NAMED(div) NAMED(min) NAMED(max) NAMED(tanh)
        NAMED(neg) NAMED(abs) NAMED(sqrt) NAMED(rsqrt) NAMED(fma) NAMED(clamp)
        NAMED(eq) NAMED(ne) NAMED(lt) NAMED(le) NAMED(gt) NAMED(ge) NAMED(select)
        NAMED(floor) NAMED(round) NAMED(exp) NAMED(log) NAMED(erf) NAMED(sigmoid)
        NAMED(relu) NAMED(leaky_relu) NAMED(gelu) NAMED(gelu_tanh) NAMED(silu)
        NAMED(hardswish) NAMED(hardsigmoid) NAMED(softplus)
        NAMED(trunc) NAMED(ceil) NAMED(sign) NAMED(floor_div) NAMED(mod)
        NAMED(bit_and) NAMED(bit_or) NAMED(bit_xor) NAMED(bit_not) NAMED(shift_left) NAMED(shift_right)
        NAMED(pow) NAMED(sin) NAMED(cos) NAMED(expm1) NAMED(log1p) NAMED(elu) NAMED(mish);
  }
#undef NAMED
  // clang-format on
}

void bind_desc(nb::module_& module) {
  module.def("dynamic", &dynamic, "k"_a, "Stands for an extent or a stride that is value k at run time.");
  nb::class_<Desc>(module, "Desc", "A tensor's type, dims, layout and placement, without its data.")
      .def(
          "__init__",
          [](Desc* self, DType type, const Integers& dims, std::optional<std::string_view> layout) {
            new (self) Desc(layout ? Desc(type, dims, *layout) : Desc(type, dims));
          },
          "type"_a, "dims"_a, "layout"_a = nb::none(), "Row-major, or by a layout tag such as 'nChw16c'.")
      .def_static(
          "strided",
          [](DType type, const Integers& dims, const Integers& strides) {
            return Desc::strided(type, dims, strides);
          },
          "type"_a, "dims"_a, "strides"_a, "By strides, in elements.")
      .def("at_axis", &Desc::at_axis, "axis"_a, "A copy whose first axis lies on this axis of the space.")
      .def("with_type", &Desc::with_type, "type"_a, "A copy with another element type.")
      .def("slice", &Desc::slice, "axis"_a, "start"_a, "count"_a, "Part of an axis, in the same buffer.")
      .def("split", &Desc::split, "axis"_a, "outer"_a, "The same elements with an axis as two.")
      .def(
          "bind", [](const Desc& self, const Integers& values) { return self.bind(values); }, "values"_a,
          "The constant Desc in which each dynamic(k) is values[k].")
      .def("bytes", &Desc::bytes, "The size to allocate, with padding and gaps.")
      .def_prop_ro("type", &Desc::type, "The element type.")
      .def_prop_ro(
          "dims", [](const Desc& self) { return to_tuple(self.dims()); }, "The logical extents.")
      .def_prop_ro(
          "strides", [](const Desc& self) { return to_tuple(self.strides()); }, "In elements.")
      .def(
          "__eq__", [](const Desc& self, const Desc& other) { return self == other; }, nb::is_operator())
      .def("__hash__", [](const Desc& self) { return nb::hash(to_tuple(self.dims())); });
}

void bind_program(nb::module_& module) {
  nb::class_<Value>(module, "Value")
      .def(nb::init<bool>(), "constant"_a.noconvert())
      .def(nb::init<std::int64_t>(), "constant"_a.noconvert())
      .def(nb::init<double>())
      .def("type", &Value::type);
  nb::class_<Program>(module, "Program")
      .def(nb::init<>())
      .def("input", &Program::input)
      .def("index", &Program::index)
      .def("uniform", &Program::uniform)
      .def("output", &Program::output)
      .def("sum", &Program::sum);
  module.def("call", [](Op op, const std::vector<Value>& operands) { return call(op, operands); });
  module.def("cast", &cast);
  module.def("gradient", [](const Program& program, const std::vector<int>& inputs) {
    return gradient(program, inputs);
  });

  const auto along = [&]<class... More>(const char* name,
                                        Value (*function)(const Value&, const detail::AxisList&, More...)) {
    module.def(name, [function](const Value& x, const Integers& axes, More... more) {
      return function(x, axes, more...);
    });
  };
  along("reduce_sum", reduce_sum);
  along("reduce_max", reduce_max);
  along("reduce_min", reduce_min);
  along("mean", mean);
  along("softmax", softmax);
  along("log_softmax", log_softmax);
  along("logsumexp", logsumexp);
  along("layer_norm", layer_norm);
  along("rms_norm", rms_norm);
}

void run_at(const Kernel& kernel, const std::vector<std::uintptr_t>& addresses, Integers extents) {
  std::vector<void*> pointers;
  pointers.reserve(addresses.size() + 1);
  for (const std::uintptr_t address : addresses)
    pointers.push_back(reinterpret_cast<void*>(address));  // NOLINT(performance-no-int-to-ptr)
  if (!extents.empty()) pointers.push_back(extents.data());
  const nb::gil_scoped_release released;
  kernel.run(pointers);
}

void bind_kernel(nb::module_& module) {
  nb::class_<Kernel>(module, "Kernel")
      .def("run_at", &run_at)
      .def("backend", &Kernel::backend)
      .def("explain", &Kernel::explain);
  module.def(
      "compile",
      [](const Program& program, std::optional<Backend> backend, Accuracy accuracy, Ties ties) {
        return compile(program, {.backend = backend, .accuracy = accuracy, .ties = ties});
      },
      "program"_a, "backend"_a.none(), "accuracy"_a, "ties"_a);
  module.def(
      "cache_stats",
      [] {
        const CacheStats stats = cache_stats();
        nb::dict counts;
        counts["hits"] = stats.hits;
        counts["misses"] = stats.misses;
        counts["evictions"] = stats.evictions;
        counts["kernels"] = stats.kernels;
        counts["bytes"] = stats.bytes;
        counts["capacity"] = stats.capacity;
        return counts;
      },
      "The kernel cache's counts since the process began, and its present size.");
  module.def("set_cache_capacity", &set_cache_capacity, "bytes"_a,
             "Bounds the kernel cache; 0 turns it off.");
  // PyTorch may have an OpenMP runtime of its own, which is then the only one that hears its setting.
  module.def("set_threads", [](int count) { omp_set_num_threads(count); });
}

}  // namespace
}  // namespace eltjit::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace eltjit::python;
  nb::set_leak_warnings(false);  // Compiled models are commonly alive at exit.
  nb::register_exception_translator(translate);
  bind_enums(module);
  bind_desc(module);
  bind_program(module);
  bind_kernel(module);
  bind_dispatcher(module);
}
