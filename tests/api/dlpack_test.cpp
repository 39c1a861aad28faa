#include <eltjit/dlpack.hpp>
#include <eltjit/eltjit.hpp>

#include "refusal.hpp"

#include <array>
#include <limits>
#include <numeric>
#include <vector>

#ifndef DLPACK_MAJOR_VERSION
// Debian 12's header is older than these. The build on conda-forge's libraries has the real ones.
struct DLManagedTensorVersioned {
  struct {
    std::uint32_t major, minor;
  } version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned*);
  std::uint64_t flags;
  DLTensor dl_tensor;
};
#define DLPACK_FLAG_BITMASK_READ_ONLY 1U
#define DLPACK_FLAG_BITMASK_IS_COPIED 2U
#define kDLBool 6
#define kDLFloat8_e4m3 8
#define kDLFloat8_e4m3fn 10
#define kDLFloat8_e5m2 12
#endif

namespace eltjit {
namespace {

class Dlpack : public testing::Test {
 protected:
  Dlpack() { std::iota(data.begin(), data.end(), 0.0F); }

  testing::AssertionResult refused(std::string_view cause) const {
    return is_refused([&] { from_dlpack(tensor); }, cause);
  }

  std::array<float, 24> data{};
  std::array<std::int64_t, 9> shape{2, 3, 1, 1, 1, 1, 1, 1, 1};
  DLTensor tensor{data.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data(), nullptr, 0};
};

TEST_F(Dlpack, NullStridesMeanRowMajor) { EXPECT_EQ(from_dlpack(tensor), Desc(DType::f32, {2, 3})); }

TEST_F(Dlpack, AScalarNeedsNoShape) {
  tensor.ndim = 0;
  tensor.shape = nullptr;
  EXPECT_EQ(from_dlpack(tensor), Desc(DType::f32, {}));
}

TEST_F(Dlpack, MapsEveryType) {
  const std::vector<std::pair<DLDataType, DType>> types{{{kDLBfloat, 16, 1}, DType::bf16},
                                                        {{kDLFloat, 16, 1}, DType::f16},
                                                        {{kDLInt, 8, 1}, DType::s8},
                                                        {{kDLUInt, 8, 1}, DType::u8},
                                                        {{kDLFloat, 64, 1}, DType::f64},
                                                        {{kDLInt, 32, 1}, DType::s32},
                                                        {{kDLInt, 64, 1}, DType::s64},
                                                        {{kDLBool, 8, 1}, DType::boolean},
                                                        {{kDLFloat8_e4m3fn, 8, 1}, DType::f8_e4m3},
                                                        {{kDLFloat8_e5m2, 8, 1}, DType::f8_e5m2}};
  for (const auto& [theirs, ours] : types) {
    tensor.dtype = theirs;
    EXPECT_EQ(from_dlpack(tensor).type(), ours);
  }
}

TEST_F(Dlpack, AKernelReadsATransposedViewAtAnOffset) {
  std::array<std::int64_t, 2> strides{1, 6};
  tensor.strides = strides.data();
  tensor.byte_offset = 2 * sizeof(float);
  std::vector<float> dense(6);
  copy(from_dlpack(tensor), Desc(DType::f32, {2, 3})).run(data_of(tensor), dense.data());
  EXPECT_EQ(dense, (std::vector<float>{2, 8, 14, 3, 9, 15}));
}

TEST_F(Dlpack, AKernelReadsAReversedView) {
  std::array<std::int64_t, 2> strides{-6, -1};
  tensor.strides = strides.data();
  tensor.byte_offset = 8 * sizeof(float);
  std::vector<float> dense(6);
  copy(from_dlpack(tensor), Desc(DType::f32, {2, 3})).run(data_of(tensor), dense.data());
  EXPECT_EQ(dense, (std::vector<float>{8, 7, 6, 2, 1, 0}));
}

TEST_F(Dlpack, AStrideThatIsNeverTakenMayBeAnything) {
  using Limits = std::numeric_limits<std::int64_t>;
  tensor.ndim = 3;
  for (const std::int64_t any : {Limits::min(), std::int64_t{-1}, std::int64_t{0}, Limits::max()}) {
    std::array<std::int64_t, 3> strides{3, 1, any};
    tensor.strides = strides.data();
    shape = {2, 3, 1};
    EXPECT_EQ(from_dlpack(tensor), Desc(DType::f32, {2, 3, 1})) << any;
    shape = {2, 3, 0};
    EXPECT_EQ(from_dlpack(tensor), Desc(DType::f32, {2, 3, 0})) << any;
  }
}

TEST_F(Dlpack, PinnedMemoryIsTheCpus) {
  for (const DLDeviceType device : {kDLCUDAHost, kDLROCMHost}) {
    tensor.device.device_type = device;
    EXPECT_EQ(from_dlpack(tensor), Desc(DType::f32, {2, 3}));
  }
}

TEST_F(Dlpack, AReadOnlyVersionedTensorIsOnlyAnInput) {
  const DLManagedTensorVersioned x{{1, 99}, nullptr, nullptr, DLPACK_FLAG_BITMASK_READ_ONLY, tensor};
  tensor.byte_offset = 6 * sizeof(float);
  const DLManagedTensorVersioned z{{1, 0}, nullptr, nullptr, DLPACK_FLAG_BITMASK_IS_COPIED, tensor};
  const Kernel negate = unary(Op::neg, from_dlpack(x), from_dlpack(z));
  negate.run(const_data_of(x), data_of(z));
  EXPECT_EQ(std::vector(&data[6], &data[13]), (std::vector<float>{0, -1, -2, -3, -4, -5, 12}));
  EXPECT_TRUE(is_refused([&] { negate.run(const_data_of(z), data_of(x)); }, "read-only"));
  EXPECT_TRUE(is_refused([&] { negate.run(const_data_of(z), const_data_of(x)); }, "const"));
}

TEST_F(Dlpack, RefusesAnotherMajorVersion) {
  const DLManagedTensorVersioned x{{2, 0}, nullptr, nullptr, 0, tensor};
  EXPECT_TRUE(is_refused([&] { from_dlpack(x); }, "DLPack 2.x"));
  EXPECT_TRUE(is_refused([&] { const_data_of(x); }, "DLPack 2.x"));
  EXPECT_TRUE(is_refused([&] { data_of(x); }, "DLPack 2.x"));
}

TEST_F(Dlpack, RefusesOtherTypes) {
  for (const DLDataType type : {DLDataType{kDLComplex, 64, 1},
                                {kDLInt, 4, 1},
                                {kDLUInt, 64, 1},
                                {kDLFloat8_e4m3, 8, 1},
                                {kDLFloat, 32, 4}}) {
    tensor.dtype = type;
    EXPECT_TRUE(refused("is no DType"));
  }
}

TEST_F(Dlpack, RefusesOtherDevices) {
  tensor.device.device_type = kDLCUDA;
  EXPECT_TRUE(refused("not the CPU"));
}

TEST_F(Dlpack, RefusesBadShapes) {
  std::array<std::int64_t, 2> absurd{3, dynamic(0)};
  tensor.strides = absurd.data();
  EXPECT_TRUE(refused("a stride is -"));
  tensor.strides = nullptr;
  shape[1] = -3;
  EXPECT_TRUE(refused("negative"));
  tensor.ndim = 9;
  EXPECT_TRUE(refused("rank"));
  tensor.ndim = -1;
  EXPECT_TRUE(refused("negative"));
  tensor.ndim = 2;
  tensor.shape = nullptr;
  EXPECT_TRUE(refused("null"));
}

}  // namespace
}  // namespace eltjit
