// eltjit.Kernel, whose `run` checks arrays against the Descs.
#include "core/desc_access.hpp"
#include "core/errors.hpp"
#include "core/graph.hpp"
#include "core/names.hpp"
#include "python/native/arrays.hpp"
#include "python/native/pytorch.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <map>

namespace eltjit::python {
namespace {

using namespace nb::literals;

std::string type_name_of(nb::handle buffer) {
  const std::string name = nb::str(nb::getattr(buffer, "dtype")).c_str();
  return name.substr(name.find('.') + 1);  // Without "torch.".
}

// What the elements of an array can stand for.
struct Elements {
  std::optional<DType> type;
  bool is_unsigned;
};

Elements elements_of(nb::handle buffer, const Array& array) {
  static std::map<std::pair<bool, std::int64_t>, Elements> known;
  const std::pair key(array.is_tensor, array.type_code);
  if (const auto found = known.find(key); found != known.end()) return found->second;
  const std::string name = type_name_of(buffer);
  return known[key] = {core::type_named(name), name.starts_with("uint")};
}

bool is_dense(const Array& array) {
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (std::size_t axis = 0; axis < array.shape.size(); ++axis) {
    if (array.shape[axis] != 1) axes.emplace_back(array.stride(axis), array.shape[axis]);
  }
  std::ranges::sort(axes);
  std::int64_t step = 1;
  return std::ranges::all_of(
      axes, [&](auto axis) { return axis.first == std::exchange(step, step * axis.second); });
}

bool is_row_major(const Array& array) {
  std::int64_t step = 1;
  for (std::size_t axis = array.shape.size(); axis-- > 0; step *= array.shape[axis]) {
    if (array.shape[axis] != 1 && array.stride(axis) != step) return array.count() == 0;
  }
  return true;
}

// An array of a Desc's shape in another order, such as Fortran's, and its copy in the Desc's layout.
struct Reordered {
  std::size_t position;
  void* data;
  Desc given, wanted;
  std::vector<std::byte> copy;
};

class Run {
 public:
  Run(const DescribedKernel& kernel, const nb::args& buffers, Integers extents)
      : kernel_(kernel), buffers_(buffers), extents_(std::move(extents)) {}

  void operator()() {
    std::size_t count = kernel_.descs.size();
    if (buffers_.size() != count)
      refuse(PyExc_TypeError, "the kernel takes ", count, " buffers, not ", buffers_.size());
    for (std::size_t position = 0; position < count; ++position) {
      const Desc& desc = kernel_.descs[position];
      pointers_[position] =
          kernel_.has_extents ? address(position, desc.bind(extents_)) : address(position, desc);
    }
    if (torch_ != nullptr && torch_->is_watched())
      refuse(PyExc_RuntimeError, "a dispatch mode, such as make_fx's, would not see what Kernel.run does");
    if (kernel_.has_extents) pointers_[count++] = extents_.data();
    execute({pointers_.data(), count});
    for (std::size_t position = kernel_.inputs; torch_ != nullptr && position < buffers_.size(); ++position) {
      if (torch_->is_tensor(buffers_[position])) torch_->mark_written(buffers_[position]);
    }
  }

 private:
  template <class... Parts>
  [[noreturn]] static void refuse(PyObject* type, const Parts&... parts) {
    std::ostringstream message;
    (message << ... << parts);
    PyErr_SetString(type, message.str().c_str());
    throw nb::python_error();
  }

  Array checked_array(std::size_t position, DType type) {
    const nb::handle buffer = buffers_[position];
    const std::optional<Array> array = array_of(buffer);
    if (!array && PyTorch::loaded() != nullptr && PyTorch::loaded()->is_tensor(buffer))
      refuse(PyExc_ValueError, "buffer ", position,
             " is a tensor whose elements are not plainly in the CPU's memory");
    if (!array)
      refuse(PyExc_TypeError, "buffer ", position, " must be an array or a tensor, not ",
             nb::inst_name(buffer).c_str());
    if (array->is_tensor) torch_ = PyTorch::loaded();
    static const nb::handle plain_array = nb::module_::import_("numpy").attr("ndarray").inc_ref();
    if (!array->is_tensor && !buffer.type().is(plain_array) && nb::hasattr(buffer, "mask"))
      refuse(PyExc_TypeError, "buffer ", position, " is a masked array, whose mask eltjit would lose");
    if (!array->is_aligned) refuse(PyExc_ValueError, "buffer ", position, " is not aligned to its elements");
    if (position >= kernel_.inputs) {
      if (!array->is_writable) refuse(PyExc_ValueError, "buffer ", position, " is read-only");
      if (array->is_tensor && torch_->requires_gradient(buffer) && torch_->records_gradients())
        refuse(PyExc_ValueError, "buffer ", position, " requires a gradient, so it cannot be written");
    }
    // Unsigned integers stand for raw memory, as NumPy has no bfloat16.
    const auto [held, is_unsigned] = elements_of(buffer, *array);
    const bool is_raw = is_unsigned && (array->item_size == 1 || array->item_size == core::size_of(type));
    if (held != type && !is_raw) {
      refuse(PyExc_TypeError, "buffer ", position, " is of ", type_name_of(buffer), ", but its Desc is of ",
             core::name_of(type));
    }
    return *array;
  }

  void* address(std::size_t position, const Desc& desc) {
    if (buffers_[position].is_none()) return nullptr;  // The library refuses it, unless it is never read.
    const Array array = checked_array(position, desc.type());
    elements_ = std::max(elements_, array.count());
    const bool has_shape = desc.blocks().empty() && !detail::is_slice(desc) &&
                           array.item_size == core::size_of(desc.type()) &&
                           std::ranges::equal(array.shape, desc.dims());
    if (has_shape && array.has_layout(desc.dims(), desc.strides())) return array.data;
    const bool is_forward =
        std::ranges::all_of(desc.strides(), [](std::int64_t stride) { return stride >= 0; });
    if (is_forward && is_row_major(array)) {
      const auto bytes = static_cast<std::size_t>(array.count() * array.item_size);
      if (bytes >= desc.bytes()) return array.data;
      refuse(PyExc_ValueError, "buffer ", position, " has ", bytes, " bytes, but its Desc needs ",
             desc.bytes());
    }
    if (is_forward && has_shape && is_dense(array)) return reorder(position, array, desc);
    refuse(PyExc_ValueError, "buffer ", position,
           " must have its Desc's shape and strides, or be C-contiguous to stand for plain memory");
  }

  void* reorder(std::size_t position, const Array& array, const Desc& desc) {
    Integers strides;
    for (std::size_t axis = 0; axis < array.shape.size(); ++axis) strides.push_back(array.stride(axis));
    reordered_.push_back({position, array.data, Desc::strided(desc.type(), desc.dims(), strides),
                          Desc::strided(desc.type(), desc.dims(), desc.strides()),
                          std::vector<std::byte>(desc.bytes())});
    return reordered_.back().copy.data();
  }

  void execute(std::span<void* const> pointers) {
    std::optional<nb::gil_scoped_release> released;
    if (elements_ >= large_run) {
      if (torch_ != nullptr) torch_->follow_thread_count();
      released.emplace();
    }
    for (Reordered& it : reordered_) copy(it.given, it.wanted).run(it.data, it.copy.data());
    kernel_.kernel.run(pointers);
    for (Reordered& it : reordered_) {
      if (it.position >= kernel_.inputs) copy(it.wanted, it.given).run(it.copy.data(), it.data);
    }
  }

  const DescribedKernel& kernel_;
  const nb::args& buffers_;
  Integers extents_;
  std::array<void*, core::max_tensors + 1> pointers_;
  std::vector<Reordered> reordered_;
  const PyTorch* torch_ = nullptr;  // Set if a buffer is a tensor.
  std::int64_t elements_ = 0;       // Of the largest buffer.
};

DescribedKernel compile_described(const Program& program, std::optional<Backend> backend, Accuracy accuracy,
                                  Ties ties) {
  Kernel kernel = compile(program, {.backend = backend, .accuracy = accuracy, .ties = ties});
  const detail::Graph& graph = detail::ProgramAccess::graph(program);
  std::vector<Desc> descs = graph.inputs();
  for (const core::Written& written : graph.written()) descs.push_back(written.desc);
  const bool has_extents = std::ranges::any_of(descs, detail::DescAccess::slots);
  for (Desc& desc : descs) desc = detail::DescAccess::before_steps(desc);
  return {std::move(kernel), std::move(descs), graph.inputs().size(), has_extents};
}

nb::dict cache_counts() {
  const CacheStats stats = cache_stats();
  nb::dict counts;
  counts["hits"] = stats.hits;
  counts["misses"] = stats.misses;
  counts["evictions"] = stats.evictions;
  counts["kernels"] = stats.kernels;
  counts["bytes"] = stats.bytes;
  counts["capacity"] = stats.capacity;
  return counts;
}

}  // namespace

void bind_kernel(nb::module_& module) {
  nb::class_<DescribedKernel>(module, "Kernel",
                              "A compiled Program. It is immutable, and usable from any thread.")
      .def(
          "run",
          [](const DescribedKernel& self, const nb::args& buffers, const nb::kwargs& options) {
            Integers extents;
            for (const auto [name, value] : options) {
              if (!name.equal(nb::str("extents")) || !nb::try_cast(value, extents))
                throw nb::type_error("the one keyword of run is extents, a sequence of integers");
            }
            Run(self, buffers, std::move(extents))();
          },
          nb::sig("def run(self, *buffers, extents: Sequence[int] = ()) -> None"),
          "Runs on the inputs and then the outputs, which are arrays or tensors.\n\n"
          "Each has its Desc's shape, or is C-contiguous and has at least the Desc's `bytes()`. `extents` "
          "has the\n"
          "value of each `dynamic(k)`.")
      .def(
          "reads", [](const DescribedKernel& self, int argument) { return self.kernel.reads(argument); },
          "argument"_a, "Whether it reads that buffer. An input that it does not read may be None.")
      .def(
          "backend",
          [](const DescribedKernel& self) { return std::string(core::name_of(self.kernel.backend())); },
          "What runs this kernel: avx512, avx2 or scalar.")
      .def(
          "explain", [](const DescribedKernel& self) { return self.kernel.explain(); },
          "In words, what was generated, or why a fallback was taken.");
  module.def("compile", &compile_described, "program"_a, "backend"_a.none(), "accuracy"_a, "ties"_a);
  module.def("cache_stats", &cache_counts,
             "The kernel cache's counts since the process began, and its present size.");
  module.def("set_cache_capacity", &set_cache_capacity, "bytes"_a,
             "Bounds the kernel cache; 0 turns it off.");
}

}  // namespace eltjit::python
