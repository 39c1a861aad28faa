// The functions that return a Kernel. They build a Program only when the cache misses.
#include "core/out_of_memory.hpp"
#include "core/single_ops.hpp"
#include "dispatch/backends.hpp"
#include "dispatch/cache.hpp"
#include "dispatch/process.hpp"
#include "dispatch/report.hpp"

namespace eltjit {
namespace {

using dispatch::Call;
using dispatch::Request;

template <class MakeProgram>
Kernel find_or_make(const Request& request, const Options& options, const MakeProgram& make_program) {
  return detail::KernelAccess::make(core::reporting_bad_alloc([&] {
    dispatch::Cache::Pointer kernel = dispatch::cache().find(request);
    if (kernel) return kernel;
    const dispatch::ForkBarrier barrier;
    kernel = dispatch::make_kernel(core::resolve(make_program(), options), options.backend);
    dispatch::report(*kernel);
    kernel = dispatch::cache().insert(request, kernel);
    return kernel;
  }));
}

}  // namespace

Kernel compile(const Program& program, const Options& options) {
  return find_or_make({program, options}, options, [&]() -> const Program& { return program; });
}

Kernel unary(Op op, const Desc& x, const Desc& z, const Options& options) {
  return find_or_make({Call::unary, op, std::array{&x, &z}, options}, options,
                      [&] { return core::unary_program(op, x, z); });
}

Kernel binary(Op op, const Desc& x, const Desc& y, const Desc& z, const Options& options) {
  return find_or_make({Call::binary, op, std::array{&x, &y, &z}, options}, options,
                      [&] { return core::binary_program(op, x, y, z); });
}

Kernel copy(const Desc& x, const Desc& z, const Options& options) {
  return find_or_make({Call::copy, {}, std::array{&x, &z}, options}, options,
                      [&] { return core::copy_program(x, z); });
}

Kernel fill(const Desc& z, const Options& options) {
  return find_or_make({Call::fill, {}, std::array{&z}, options}, options,
                      [&] { return core::fill_program(z); });
}

Kernel unary_backward(Op op, const Desc& x, const Desc& dz, const Desc& dx, const Options& options) {
  return find_or_make({Call::unary_backward, op, std::array{&x, &dz, &dx}, options}, options,
                      [&] { return core::unary_backward_program(op, x, dz, dx); });
}

Kernel binary_backward(Op op, const Desc& x, const Desc& y, const Desc& dz, const std::optional<Desc>& dx,
                       const std::optional<Desc>& dy, const Options& options) {
  std::array<const Desc*, 5> descs{&x, &y, &dz};
  std::size_t count = 3;
  if (dx) descs[count++] = &*dx;
  if (dy) descs[count++] = &*dy;
  const Call call = dx ? Call::binary_backward : Call::binary_backward_dy_only;
  return find_or_make({call, op, std::span(descs).first(count), options}, options,
                      [&] { return core::binary_backward_program(op, x, y, dz, dx, dy); });
}

CacheStats cache_stats() { return dispatch::cache().stats(); }

void set_cache_capacity(std::size_t bytes) { dispatch::cache().set_capacity(bytes); }

}  // namespace eltjit
