// A host whose own oneDNN has another major version. Its symbols are found before ours, as these are.
#include <eltjit/eltjit.hpp>

#include <dnnl.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <vector>

const dnnl_version_t* dnnl_version() {
  static const dnnl_version_t other{DNNL_VERSION_MAJOR + 1, 1, 0, "", 0, 0};
  return &other;
}

dnnl_status_t dnnl_engine_create(dnnl_engine_t* /*engine*/, dnnl_engine_kind_t /*kind*/, size_t /*index*/) {
  std::abort();
}

namespace eltjit {
namespace {

TEST(AnotherOneDnn, IsPassedOver) {
  const Desc from(DType::f32, {1, 12, 2, 2}, "nChw4c");
  const Desc to(DType::f32, {1, 12, 2, 2}, "nChw3c");
  const Kernel kernel = unary(Op::tanh, from, to);
  EXPECT_EQ(kernel.backend(), Backend::scalar);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "the process has oneDNN", kernel.explain());
  const std::vector<float> x(48, 0.5F);
  std::vector<float> z(48);
  kernel.run(x.data(), z.data());
  EXPECT_EQ(z, std::vector(48, static_cast<float>(std::tanh(0.5))));
  EXPECT_THROW(unary(Op::tanh, from, to, {Backend::onednn}), Error);
}

}  // namespace
}  // namespace eltjit
