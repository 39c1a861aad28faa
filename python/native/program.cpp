// Descs and Programs, as they are in C++. The package adds Python's manners.
#include "core/axes.hpp"
#include "core/operators.hpp"
#include "core/reductions.hpp"
#include "core/types.hpp"
#include "python/native/bindings.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

namespace eltjit::python {
namespace {

using namespace nb::literals;
using Values = std::vector<Value>;

nb::tuple to_tuple(const Dims& dims) { return nb::tuple(nb::cast(Integers(dims.begin(), dims.end()))); }

void bind_enums(nb::module_& module) {
  nb::enum_<DType> types(module, "DType", "How an element is stored.");
  for (const core::TypeTraits& traits : core::types)
    types.value(std::string(traits.name).c_str(), traits.type);
  nb::enum_<Backend>(module, "Backend")
      .value("avx512", Backend::avx512)
      .value("avx2", Backend::avx2)
      .value("onednn", Backend::onednn)
      .value("scalar", Backend::scalar);
  nb::enum_<Accuracy>(module, "Accuracy")
      .value("accurate", Accuracy::accurate)
      .value("fast", Accuracy::fast)
      .value("native", Accuracy::native);
  nb::enum_<Ties>(module, "Ties")
      .value("first", Ties::first)
      .value("second", Ties::second)
      .value("split", Ties::split);
}

// For each operator in order: its name, its operands' names, the default of the last, and its rule for types.
nb::list operator_table() {
  constexpr std::array typings{"arithmetic", "rounding", "floating", "comparison",
                               "selection",  "logical",  "shift"};
  nb::list rows;
  for (const core::Operator& known : core::operators()) {
    rows.append(nb::make_tuple(known.name,
                               std::vector(known.operands.begin(), known.operands.begin() + known.arity()),
                               known.default_operand, typings.at(static_cast<std::size_t>(known.typing))));
  }
  return rows;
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
      .def("pad", &Desc::pad, "axis"_a, "before"_a, "after"_a,
           "A longer axis, whose new elements are in no memory.")
      .def("window", &Desc::window, "axis"_a, "size"_a, "stride"_a = 1, "dilation"_a = 1,
           "The axis counts the windows that fit, and a new last axis the places within one.")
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

}  // namespace

void bind_program(nb::module_& module) {
  bind_enums(module);
  bind_desc(module);
  nb::class_<Value>(module, "Value")
      .def(nb::init<bool>(), "constant"_a.noconvert())
      .def(nb::init<std::int64_t>(), "constant"_a.noconvert())
      .def(nb::init<double>())
      .def("type", &Value::type);
  nb::class_<Table>(module, "Table")
      .def("at", [](const Table& self, const Values& indices) { return self.at(indices); })
      .def("at", [](const Table& self, const Values& indices, const Value& outside) {
        return self.at(indices, outside);
      });
  nb::class_<Program>(module, "Program")
      .def(nb::init<>())
      .def("input", nb::overload_cast<const Desc&, const Value&>(&Program::input))
      .def("table", &Program::table)
      .def("scatter", [](Program& self, const Desc& desc, const Values& indices,
                         const Value& value) { self.scatter(desc, indices, value); })
      .def("scatter_add", [](Program& self, const Desc& desc, const Values& indices,
                             const Value& value) { self.scatter_add(desc, indices, value); })
      .def("require", &Program::require)
      .def("index", &Program::index)
      .def("uniform", &Program::uniform)
      .def("output", &Program::output)
      .def("sum", &Program::sum);
  module.def("operators", &operator_table);
  module.def("call", [](std::uint8_t op, const Values& operands) { return call(Op{op}, operands); });
  module.def("cast", &cast);
  module.def("gradient", [](const Program& program, const std::vector<int>& inputs) {
    return gradient(program, inputs);
  });

  module.def("differentiate", [](const Program& program, const std::vector<int>& inputs) {
    Derivative made = differentiate(program, inputs);
    return nb::make_tuple(std::move(made.forward), std::move(made.backward), std::move(made.saved));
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
  along("variance", variance);
  along("argmax", argmax);
  along("argmin", argmin);
  along("reduce_prod", reduce_prod);
  along("reduce_any", reduce_any);
  along("reduce_all", reduce_all);
  along("cumsum", cumsum);
  module.def("centre", [](const Value& x, const Integers& axes) {
    return core::reduce(core::Reduction::centre, x, core::payload_of(axes, "centre") | core::Node::loose_bit);
  });
  along("softmax", softmax);
  along("log_softmax", log_softmax);
  along("logsumexp", logsumexp);
  along("layer_norm", layer_norm);
  along("rms_norm", rms_norm);
}

}  // namespace eltjit::python
