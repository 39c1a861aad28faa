// CPU detection, and the choice of backend. Also run on an emulated CPU without AVX2.
#include "dispatch/cpu.hpp"
#include "dispatch/inspect.hpp"
#include "tests/dispatch/helpers.hpp"
#include "tests/support/tensor.hpp"

namespace eltjit::test {
namespace {

using dispatch::CpuidValues;
using dispatch::detect_cpu;

constexpr Backend best_fallback = ELTJIT_WITH_ONEDNN ? Backend::onednn : Backend::scalar;

// A Skylake server.
CpuidValues server() {
  return {.identity = {0x16, 0x756E6547, 0x6C65746E, 0x49656E69},
          .features = {.ecx = 0x7FFEFBFF},
          .extended_features = {.ebx = 0xD39FFFFB},
          .further_features = {},
          .caches = {{{0x121, 0x01C0003F, 63},
                      {0x122, 0x01C0003F, 127},
                      {0x143, 0x03C0003F, 1023},
                      {0x163, 0x0280003F, 36863}}},
          .xcr0 = 0xE7};
}

TEST(Detection, ReadsAnOrdinaryCpu) {
  const dispatch::Cpu cpu = detect_cpu(server());
  EXPECT_EQ(cpu.avx2_lacks, "");
  EXPECT_EQ(cpu.avx512_lacks, "");
  EXPECT_EQ(cpu.target.l1_bytes, 32 << 10);
  EXPECT_EQ(cpu.target.l2_bytes, 1 << 20);
  EXPECT_EQ(cpu.target.last_cache_bytes, 25344 << 10);
}

TEST(Cpu, EachKindGetsItsRowOfTheTuningTable) {
  const auto row = [](std::uint32_t version, bool has_avx512,
                      CpuidValues::Leaf identity = server().identity) {
    CpuidValues values = server();
    values.identity = identity;
    values.features.eax = version;
    if (!has_avx512) values.extended_features.ebx &= ~(1U << 16U);
    return detect_cpu(values).target.tuning.name;
  };
  const CpuidValues::Leaf amd{0x10, 0x68747541, 0x444D4163, 0x69746E65};
  EXPECT_EQ(row(0x606A6, true), "intel-server");   // Ice Lake Xeon.
  EXPECT_EQ(row(0x406F1, false), "intel-server");  // Broadwell Xeon.
  EXPECT_EQ(row(0x806C1, true), "intel-client");   // Tiger Lake.
  EXPECT_EQ(row(0x90672, false), "intel-client");  // Alder Lake.
  EXPECT_EQ(row(0xA00F11, false, amd), "amd-zen");
  EXPECT_EQ(row(0x660F01, false, amd), "unknown");  // Excavator.
  EXPECT_EQ(row(0x606A6, true, {}), "unknown");
}

TEST(Cpu, TheFamilyAndTheSharersOfTheLastCacheAreRead) {
  CpuidValues values = server();
  values.features.eax = 0x606A6;
  values.caches[3].eax = 63U << 14U | 3U << 5U | 3U;
  const jit::Target target = detect_cpu(values).target;
  EXPECT_EQ(target.vendor, jit::Vendor::intel);
  EXPECT_EQ(target.family, 6);
  EXPECT_EQ(target.model, 106);
  EXPECT_EQ(target.last_cache_sharers, 64);
  EXPECT_EQ(target.last_cache_share(), target.last_cache_bytes / 4);
}

TEST(Detection, Avx2NeedsItsCompanions) {
  for (const auto& [bit, name] : {std::pair{12, "FMA"}, {29, "F16C"}, {28, "AVX"}, {27, "XCR0.YMM"}}) {
    CpuidValues values = server();
    values.features.ecx &= ~(1U << bit);
    EXPECT_EQ(detect_cpu(values).avx2_lacks, name);
    EXPECT_EQ(detect_cpu(values).avx512_lacks, name);
  }
}

TEST(Detection, Avx512NeedsItsCompanions) {
  for (const auto& [bit, name] :
       {std::pair{16, "AVX512F"}, {17, "AVX512DQ"}, {30, "AVX512BW"}, {31, "AVX512VL"}}) {
    CpuidValues values = server();
    values.extended_features.ebx &= ~(1U << bit);
    EXPECT_EQ(detect_cpu(values).avx2_lacks, "");
    EXPECT_EQ(detect_cpu(values).avx512_lacks, name);
  }
}

TEST(Detection, TheSystemMustSaveTheRegisters) {
  CpuidValues values = server();
  for (const std::uint64_t xcr0 : {0x07, 0x27, 0x67, 0xC7}) {
    values.xcr0 = xcr0;
    EXPECT_EQ(detect_cpu(values).avx2_lacks, "");
    EXPECT_EQ(detect_cpu(values).avx512_lacks, "XCR0.ZMM");
  }
  values.xcr0 = 0xE3;
  EXPECT_EQ(detect_cpu(values).avx2_lacks, "XCR0.YMM");
  EXPECT_EQ(detect_cpu({}).avx2_lacks, "AVX2");
}

TEST(Detection, CacheSizesAreOnlyHints) {
  CpuidValues values = server();
  values.caches = {};
  EXPECT_EQ(detect_cpu(values).avx512_lacks, "");
  EXPECT_EQ(detect_cpu(values).target.l2_bytes, jit::Target().l2_bytes);
  values.caches = {{{0x21, 0, 0}, {0x43, ~0U, ~0U}}};
  EXPECT_EQ(detect_cpu(values).target.l1_bytes, 16 << 10);
  EXPECT_EQ(detect_cpu(values).target.l2_bytes, 4 << 20);
  EXPECT_EQ(detect_cpu(values).target.last_cache_bytes, jit::Target().last_cache_bytes);
}

TEST(Choice, IsTheBestThatTheCpuRuns) {
  Backend expected = __builtin_cpu_supports("avx2") ? Backend::avx2 : best_fallback;
  if (__builtin_cpu_supports("avx512bw")) expected = Backend::avx512;
  EXPECT_EQ(adder(5).backend(), expected);
  EXPECT_EQ(dispatch::system_info().backend, expected);
  EXPECT_FALSE(dispatch::machine_code(adder(5)).instructions.empty());
}

TEST(Choice, BlocksThatDoNotDivideFallBackWithAReason) {
  const Tensor x(Desc(DType::f32, {1, 7, 2, 2}, "nChw3c"), counting(28));
  const Tensor z(Desc(DType::f32, {1, 7, 2, 2}, "nChw4c"));
  const Kernel kernel = copy(x.desc(), z.desc());
  EXPECT_EQ(kernel.backend(), best_fallback);
  EXPECT_TRUE(contains(kernel.explain(), "not avx2: "));
  kernel.run(x.data(), z.data());
  EXPECT_EQ(z.values(), x.values());
  EXPECT_TRUE(
      fails([&] { copy(x.desc(), z.desc(), {Backend::avx2}); }, "avx2 cannot run", Error::Code::unsupported));
}

TEST(Choice, AValueOutsideTheEnumerationIsAnError) {
  EXPECT_TRUE(fails([] { adder(1, {static_cast<Backend>(9)}); }, "backend"));
}

TEST(WithoutAvx2, TheFallbackIsChosenAndRight) {
  const Tensor x(Desc(DType::f32, {2, 17, 3, 3}, "nChw16c"), {2});
  const Tensor y(Desc(DType::f32, {2, 17}, "nc"), counting(34));
  const Tensor z(x.desc());
  const Kernel mul = binary(Op::mul, x.desc(), y.desc(), z.desc());
  EXPECT_EQ(mul.backend(), best_fallback);
  EXPECT_TRUE(contains(mul.explain(), "not avx2: the CPU lacks AVX2"));
  mul.function<void, void, void>()(x.data(), y.data(), z.data());
  const Values values = z.values();
  for (std::size_t i = 0; i < values.size(); ++i) ASSERT_EQ(values[i], 2 * (i / 9));
  EXPECT_TRUE(adds(adder(100), 100));
  EXPECT_TRUE(fails([] { adder(1, {Backend::avx2}); }, "lacks AVX2", Error::Code::unsupported));
}

}  // namespace
}  // namespace eltjit::test
