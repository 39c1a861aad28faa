// A host's plugin that uses the library, on threads and through a fallback, up to its last moment.
#include <eltjit/eltjit.hpp>

#include <cstdlib>
#include <vector>

namespace {

using eltjit::Backend;

bool fills(const eltjit::Kernel& kernel, std::int64_t size) {
  const float value = 7;
  std::vector<float> z(size);
  kernel.run(&value, z.data());
  return z.front() == value && z.back() == value;
}

eltjit::Kernel filler(std::int64_t size, const eltjit::Options& options = {}) {
  return eltjit::fill({eltjit::DType::f32, {size}}, options);
}

constexpr Backend fallback = ELTJIT_WITH_ONEDNN ? Backend::onednn : Backend::scalar;

// Constructed before the library's first use, and so destroyed after any static that the library makes.
struct LastUser {
  std::vector<eltjit::Kernel> kernels;

  ~LastUser() {
    kernels.push_back(filler(5));
    kernels.push_back(
        eltjit::unary(eltjit::Op::abs, {eltjit::DType::f32, {1}}, {eltjit::DType::f32, {5}}, {fallback}));
    for (const eltjit::Kernel& kernel : kernels) {
      if (!fills(kernel, 5)) std::abort();
    }
  }
} last_user;

}  // namespace

extern "C" bool use_eltjit() {
  last_user.kernels = {filler(5), filler(5, {fallback})};
  return fills(filler(1 << 22), 1 << 22);
}
