#include "python/native/arrays.hpp"

#include "python/native/pytorch.hpp"

#include <nanobind/stl/vector.h>
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>

namespace eltjit::python {
namespace {

PyArrayObject* as_numpy(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

std::optional<Array> tensor_of(nb::handle object) {
  const PyTorch* torch = PyTorch::loaded();
  TensorFacts facts{};
  if (torch == nullptr || !torch->is_tensor(object) || !torch->describe(object, facts)) return std::nullopt;
  const auto rank = static_cast<std::size_t>(facts.rank);
  const Array tensor{.data = static_cast<std::byte*>(facts.data) + facts.byte_offset,
                     .shape = {facts.shape, rank},
                     .own_strides = {facts.strides, rank},
                     .item_size = facts.bits / 8,
                     .type_code = facts.code * 256 + facts.bits,
                     .is_tensor = true,
                     .is_writable = true,
                     .is_aligned = true};
  // Autograd's tensors of zeros have no memory.
  return facts.data != nullptr || tensor.count() == 0 ? std::optional(tensor) : std::nullopt;
}

template <class T>
void append(std::string& signature, std::span<const T> values) {
  signature.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

// From the lowest byte of an array to just past its highest.
std::pair<const std::byte*, const std::byte*> reach_of(const Array& array) {
  const std::byte* low = array.data;
  const std::byte* high = array.data + array.item_size;
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    const std::int64_t bytes = array.own_strides[axis] * (array.is_tensor ? array.item_size : 1);
    (bytes < 0 ? low : high) += bytes * (array.shape[axis] - 1);
  }
  return {low, high};
}

bool are_apart(std::size_t written, const nb::args& objects) {
  struct Reach {
    const std::byte *low, *high;
    bool is_written;
  };
  std::vector<Reach> reaches;
  reaches.reserve(objects.size());
  for (std::size_t index = 0; index < objects.size(); ++index) {
    const std::optional<Array> array = array_of(objects[index]);
    if (!array || array->count() == 0) continue;
    const auto [low, high] = reach_of(*array);
    reaches.push_back({low, high, index < written});
  }
  std::ranges::sort(reaches, {}, &Reach::low);
  const std::byte* end_of_any = nullptr;
  const std::byte* end_of_written = nullptr;
  for (const Reach& reach : reaches) {
    if (reach.low < (reach.is_written ? end_of_any : end_of_written)) return false;
    end_of_any = std::max(end_of_any, reach.high);
    if (reach.is_written) end_of_written = std::max(end_of_written, reach.high);
  }
  return true;
}

// Up to the rank of any NumPy array, without an allocation.
class SmallIntegers {
 public:
  explicit SmallIntegers(const nb::tuple& tuple, std::int64_t factor = 1) : size_(tuple.size()) {
    for (std::size_t index = 0; index < size_; ++index)
      values_.at(index) = nb::cast<std::int64_t>(tuple[index]) * factor;
  }
  operator std::span<const std::int64_t>() const { return {values_.data(), size_}; }

 private:
  std::array<std::int64_t, NPY_MAXDIMS> values_;
  std::size_t size_;
};

nb::object make_array(PyArray_Descr* type, const nb::tuple& shape, const nb::tuple& strides, void* data,
                      int flags) {
  const SmallIntegers extents(shape);
  const SmallIntegers steps(strides, PyDataType_ELSIZE(type));
  Py_INCREF(reinterpret_cast<PyObject*>(type));
  return checked(PyArray_NewFromDescr(&PyArray_Type, type, static_cast<int>(shape.size()),
                                      std::span<const std::int64_t>(extents).data(),
                                      std::span<const std::int64_t>(steps).data(), data, flags, nullptr));
}

nb::object new_array(const nb::tuple& shape, const nb::tuple& strides, nb::handle type) {
  return make_array(reinterpret_cast<PyArray_Descr*>(type.ptr()), shape, strides, nullptr, 0);
}

nb::object view_array(nb::handle base, const nb::tuple& shape, const nb::tuple& strides,
                      std::int64_t offset) {
  PyArrayObject* whole = as_numpy(base);
  nb::object view = make_array(PyArray_DESCR(whole), shape, strides,
                               PyArray_BYTES(whole) + offset * PyArray_ITEMSIZE(whole),
                               PyArray_FLAGS(whole) & NPY_ARRAY_WRITEABLE);
  if (PyArray_SetBaseObject(as_numpy(view), base.inc_ref().ptr()) != 0) throw nb::python_error();
  return view;
}

nb::object conform(nb::handle object, const nb::tuple& shape, const nb::tuple& strides, nb::handle type,
                   nb::handle repair) {
  static const nb::handle dtype = PyUnicode_InternFromString("dtype");
  const std::optional<Array> array = array_of(object);
  const bool is_right = array && array->is_aligned &&
                        array->has_layout(SmallIntegers(shape), SmallIntegers(strides)) &&
                        object.attr(dtype).equal(type);
  return is_right ? nb::borrow(object) : repair(object, shape, strides, type);
}

}  // namespace

std::int64_t Array::count() const {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

bool Array::has_layout(std::span<const std::int64_t> extents, std::span<const std::int64_t> strides) const {
  if (!std::ranges::equal(shape, extents)) return false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && own_strides[axis] != strides[axis] * (is_tensor ? 1 : item_size))
      return count() == 0;
  }
  return true;
}

std::optional<Array> array_of(nb::handle object) {
  if (!PyArray_Check(object.ptr())) return tensor_of(object);
  PyArrayObject* array = as_numpy(object);
  const auto rank = static_cast<std::size_t>(PyArray_NDIM(array));
  const std::int64_t item_size = PyArray_ITEMSIZE(array);
  return Array{.data = static_cast<std::byte*>(PyArray_DATA(array)),
               .shape = {PyArray_DIMS(array), rank},
               .own_strides = {PyArray_STRIDES(array), rank},
               .item_size = item_size,
               .type_code = PyArray_TYPE(array) * 2 + (PyArray_ISNOTSWAPPED(array) ? 0 : 1),
               .is_tensor = false,
               .is_writable = PyArray_ISWRITEABLE(array) != 0,
               .is_aligned = PyArray_ISALIGNED(array) != 0};
}

std::byte* address_of(nb::handle object) {
  if (PyArray_Check(object.ptr())) return static_cast<std::byte*>(PyArray_DATA(as_numpy(object)));
  const PyTorch* torch = PyTorch::loaded();
  if (torch == nullptr || !torch->is_tensor(object)) throw nb::type_error("a kernel's operand is no array");
  return torch->address_of(object);
}

void add_signature(std::string& signature, nb::handle object) {
  const std::array type{object.type().ptr()};
  append<PyObject*>(signature, type);
  const std::optional<Array> array = array_of(object);
  if (!array) return;
  const bool needs_gradient = array->is_tensor && PyTorch::loaded()->requires_gradient(object);
  const std::array<std::int64_t, 2> facts{
      array->type_code << 32 | array->item_size,
      std::ssize(array->shape) << 3 | array->is_writable << 2 | array->is_aligned << 1 | needs_gradient};
  append<std::int64_t>(signature, facts);
  append(signature, array->shape);
  append(signature, array->own_strides);
}

void bind_arrays(nb::module_& module) {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  module.def("is_in_memory", [](nb::handle object) { return array_of(object).has_value(); });
  module.def(
      "signature",
      [](nb::handle object) {
        std::string signature;
        add_signature(signature, object);
        return nb::bytes(signature.data(), signature.size());
      },
      nb::arg().none());
  module.def("are_apart", &are_apart);
  module.def("new_array", &new_array);
  module.def("view_array", &view_array);
  module.def("conform", &conform, nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg());
}

}  // namespace eltjit::python
