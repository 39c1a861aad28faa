// Sums: their axes, their accuracy, and the same bits by every route.
#include "tests/conformance/fixture.hpp"
#include "tests/support/bare_call.hpp"

#include <omp.h>

namespace eltjit::test {
namespace {

TEST_P(Contract, SumsOverEverySetOfAxesFromEveryLayout) {
  const Dims space{3, 19, 5, 7};
  for (const char* tag : {"nchw", "nhwc", "nChw8c", "nChw16c", "NChw16n16c"}) {
    const Tensor x = integer_tensor(f32(space, tag), 1);
    const Values values = x.values();
    for (unsigned kept = 0; kept < 16; ++kept) {
      std::array<std::int64_t, 4> dims{};
      for (unsigned axis = 0; axis < 4; ++axis) dims[axis] = (kept >> axis & 1U) != 0 ? space[axis] : 1;
      EXPECT_VALUES(sum_result(x, f32(dims)), summed(values, dims, space)) << tag << ", axes " << kept;
    }
    EXPECT_VALUES(sum_result(x, f32({3, 19}, "nc")), summed(values, {3, 19, 1, 1}, space)) << tag;
    EXPECT_VALUES(sum_result(x, f32({19}, "c")), summed(values, {1, 19, 1, 1}, space)) << tag;
    EXPECT_VALUES(sum_result(x, f32({1, 19, 1, 1}, "nChw16c")), summed(values, {1, 19, 1, 1}, space)) << tag;
  }
}

TEST_P(Contract, ASumCountsAxesOnWhichItsValueDoesNotVary) {
  const Tensor y(f32({3, 1}), {1, 2, 3});
  const Tensor rows(y.desc());
  const Tensor count(f32({}));
  Program program;
  program.input(f32({3, 21}));
  program.sum(rows.desc(), program.input(y.desc()));
  program.sum(count.desc(), 1.0F);
  run(compile(program, options()), std::array<void*, 4>{nullptr, y.data(), rows.data(), count.data()});
  EXPECT_VALUES(rows.values(), {21, 42, 63});
  EXPECT_VALUES(count.values(), {63});
}

TEST_P(Contract, AnEmptySumIsZero) {
  EXPECT_VALUES(sum_result(Tensor(f32({0, 5})), f32({1, 5}, "aB4b")), Values(5));
  EXPECT_VALUES(sum_result(Tensor(f32({0, 5})), f32({})), {0});
}

TEST_P(Contract, ASumIsRoundedToItsTypeOnlyAtTheEnd) {
  const Tensor ones(Desc(DType::bf16, {4096, 2}), {1});
  EXPECT_VALUES(sum_result(ones, Desc(DType::bf16, {2})), {4096, 4096});
  EXPECT_VALUES(sum_result(vector_of({100, 100, 100, -128, -128}, DType::s8), Desc(DType::s8, {})), {44});
}

TEST_P(Contract, ASumPassesOnNanAndInfinity) {
  const Tensor x(f32({3, 3}), {1, nan, 1, 1, infinity, 1, infinity, 1, -infinity});
  EXPECT_VALUES(sum_result(x, f32({3, 1})), {nan, infinity, nan});
}

// A repeated 0.1 rounds the same way at every step, so its errors add up.
TEST_P(Contract, LongSumsStayAccurate) {
  const std::int64_t terms = scaled(1'000'000);
  const Values expected(3, static_cast<float>(static_cast<double>(terms) * 0.1F));
  for (const char* tag : {"ab", "ba"}) {
    EXPECT_VALUES(sum_result({f32({terms, 3}, tag), {0.1F}}, f32({3})), expected, 1e-5) << tag;
  }
}

TEST_P(Contract, SumsHaveTheSameBitsForAnyThreadCountAndEntryPoint) {
  const std::int64_t height = scaled(is_generated(GetParam()) ? 200 : 10);
  for (const char* tag : {"nchw", "nhwc", "nChw16c"}) {
    const Tensor x(f32({4, 40, height, 57}, tag), random_values(10007, 1));
    for (const Desc& sum : {f32({}), f32({40}, "c"), f32({4, 40}, "nc"), f32({1, 1, height, 57})}) {
      Program program;
      program.sum(sum, program.input(x.desc()));
      const Kernel kernel = compile(program, options());
      const Tensor z(sum);
      call_function(kernel, std::array{x.data(), z.data()});
      const Values expected = z.values();

      const int usual_threads = omp_get_max_threads();
      for (const int threads : {1, 2, 3, 7}) {
        omp_set_num_threads(threads);
        EXPECT_VALUES(result(kernel, {&x}, sum), expected) << tag << " on " << threads << " threads";
      }
      omp_set_num_threads(usual_threads);

      const Tensor pooled(sum);
      const auto backwards = [](int count, auto task) {
        while (count > 0) task(--count);
      };
      kernel.run_on(backwards, x.data(), pooled.data());
      EXPECT_VALUES(pooled.values(), expected) << tag;
    }
  }
}

}  // namespace
}  // namespace eltjit::test
