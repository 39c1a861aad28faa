#include "core/errors.hpp"
#include "core/problem.hpp"
#include "dispatch/c_api/boundary.hpp"
#include "dispatch/kernel_state.hpp"

#include <array>
#include <cstring>
#include <new>
#include <utility>

using namespace eltjit;
using namespace eltjit::c_api;

namespace {

static_assert(ELTJIT_BACKEND_SCALAR == static_cast<int>(Backend::scalar) + 1);
static_assert(ELTJIT_ACCURACY_NATIVE == static_cast<int>(Accuracy::native));
static_assert(ELTJIT_TIES_SPLIT == static_cast<int>(Ties::split));

std::optional<Backend> backend_of(eltjit_backend backend) {
  if (enumerator<int>(backend, ELTJIT_BACKEND_SCALAR, "backend") == ELTJIT_BACKEND_ANY) return std::nullopt;
  return static_cast<Backend>(backend - 1);
}

Options options_of(const eltjit_options* options) {
  if (options == nullptr) return {};
  return {backend_of(options->backend), enumerator(options->accuracy, Accuracy::native, "accuracy"),
          enumerator(options->ties, Ties::split, "tie rule")};
}

std::optional<Desc> optional_desc(const eltjit_desc* desc) {
  return desc == nullptr ? std::nullopt : std::optional(desc->desc);
}

const Kernel& kernel_of(const eltjit_kernel* kernel) { return required(kernel, "kernel").kernel; }

template <class Make>
eltjit_status make_kernel(const eltjit_options* options, eltjit_kernel** result, const Make& make) {
  return produce(result, [&] { return new eltjit_kernel{make(options_of(options))}; });
}

}  // namespace

eltjit_status eltjit_compile(const eltjit_program* program, const eltjit_options* options,
                             eltjit_kernel** kernel) {
  return make_kernel(options, kernel, [&](const Options& chosen) {
    return compile(required(program, "program").program, chosen);
  });
}

eltjit_status eltjit_unary(eltjit_op op, const eltjit_desc* x, const eltjit_desc* z,
                           const eltjit_options* options, eltjit_kernel** kernel) {
  return make_kernel(options, kernel, [&](const Options& chosen) {
    return unary(op_of(op), desc_of(x, "x"), desc_of(z, "z"), chosen);
  });
}

eltjit_status eltjit_binary(eltjit_op op, const eltjit_desc* x, const eltjit_desc* y, const eltjit_desc* z,
                            const eltjit_options* options, eltjit_kernel** kernel) {
  return make_kernel(options, kernel, [&](const Options& chosen) {
    return binary(op_of(op), desc_of(x, "x"), desc_of(y, "y"), desc_of(z, "z"), chosen);
  });
}

eltjit_status eltjit_copy(const eltjit_desc* x, const eltjit_desc* z, const eltjit_options* options,
                          eltjit_kernel** kernel) {
  return make_kernel(options, kernel,
                     [&](const Options& chosen) { return copy(desc_of(x, "x"), desc_of(z, "z"), chosen); });
}

eltjit_status eltjit_fill(const eltjit_desc* z, const eltjit_options* options, eltjit_kernel** kernel) {
  return make_kernel(options, kernel, [&](const Options& chosen) { return fill(desc_of(z, "z"), chosen); });
}

eltjit_status eltjit_unary_backward(eltjit_op op, const eltjit_desc* x, const eltjit_desc* dz,
                                    const eltjit_desc* dx, const eltjit_options* options,
                                    eltjit_kernel** kernel) {
  return make_kernel(options, kernel, [&](const Options& chosen) {
    return unary_backward(op_of(op), desc_of(x, "x"), desc_of(dz, "dz"), desc_of(dx, "dx"), chosen);
  });
}

eltjit_status eltjit_binary_backward(eltjit_op op, const eltjit_desc* x, const eltjit_desc* y,
                                     const eltjit_desc* dz, const eltjit_desc* dx, const eltjit_desc* dy,
                                     const eltjit_options* options, eltjit_kernel** kernel) {
  return make_kernel(options, kernel, [&](const Options& chosen) {
    return binary_backward(op_of(op), desc_of(x, "x"), desc_of(y, "y"), desc_of(dz, "dz"), optional_desc(dx),
                           optional_desc(dy), chosen);
  });
}

void eltjit_kernel_destroy(eltjit_kernel* kernel) { delete kernel; }

eltjit_status eltjit_kernel_run(const eltjit_kernel* kernel, size_t count, void* const* pointers) {
  return guarded([&] { kernel_of(kernel).run(array(pointers, count, "pointers")); });
}

eltjit_status eltjit_kernel_run_on(const eltjit_kernel* kernel, eltjit_parallel_for parallel_for, void* pool,
                                   size_t count, void* const* pointers) {
  const auto forward = [&](int tasks, auto task) {
    parallel_for(
        pool, tasks, [](void* work, int index) { (*static_cast<decltype(task)*>(work))(index); }, &task);
  };
  return guarded([&] {
    required(parallel_for, "parallel_for");
    kernel_of(kernel).run_on(forward, array(pointers, count, "pointers"));
  });
}

eltjit_status eltjit_kernel_function(const eltjit_kernel* kernel, size_t count, eltjit_function* function) {
  return produce(function, [&] {
    static constexpr std::array<detail::Pointee, core::max_tensors + 1> untyped{};
    if (count > untyped.size()) core::reject("no kernel takes ", count, " arguments");
    return detail::KernelAccess::entry(kernel_of(kernel), std::span(untyped).first(count));
  });
}

eltjit_status eltjit_kernel_reads(const eltjit_kernel* kernel, int argument, int* reads) {
  return produce(reads, [&] { return kernel_of(kernel).reads(argument) ? 1 : 0; });
}

eltjit_status eltjit_kernel_backend(const eltjit_kernel* kernel, eltjit_backend* backend) {
  return produce(backend, [&] { return static_cast<eltjit_backend>(kernel_of(kernel).backend()) + 1; });
}

eltjit_status eltjit_kernel_explain(const eltjit_kernel* kernel, char** text) {
  return produce(text, [&] {
    char* const copy = strdup(kernel_of(kernel).explain().c_str());
    if (copy == nullptr) throw std::bad_alloc();
    return copy;
  });
}

eltjit_status eltjit_cache_stats(eltjit_cache_info* info) {
  return produce(info, [] {
    const CacheStats now = cache_stats();
    return eltjit_cache_info{now.hits, now.misses, now.evictions, now.kernels, now.bytes, now.capacity};
  });
}

eltjit_status eltjit_set_cache_capacity(size_t bytes) {
  return guarded([&] { set_cache_capacity(bytes); });
}
