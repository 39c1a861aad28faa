#include <eltjit/dlpack.hpp>
#include <eltjit/eltjit.hpp>

#include "refusal.hpp"

#include <array>
#include <numeric>
#include <vector>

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
                                                        {{kDLUInt, 8, 1}, DType::u8}};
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

TEST_F(Dlpack, RefusesOtherTypes) {
  for (const DLDataType type : {DLDataType{kDLFloat, 64, 1}, {kDLInt, 32, 1}, {kDLFloat, 32, 4}}) {
    tensor.dtype = type;
    EXPECT_TRUE(refused("none of f32"));
  }
}

TEST_F(Dlpack, RefusesOtherDevices) {
  tensor.device.device_type = kDLCUDA;
  EXPECT_TRUE(refused("not the CPU"));
}

TEST_F(Dlpack, RefusesBadShapes) {
  std::array<std::int64_t, 2> reversed{3, -1};
  tensor.strides = reversed.data();
  EXPECT_TRUE(refused("negative"));
  tensor.strides = nullptr;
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
