// Extents and strides that come at run time.
#include "tests/conformance/fixture.hpp"
#include "tests/support/bare_call.hpp"

#include <algorithm>

namespace eltjit::test {
namespace {

// A kernel with run-time extents, held to the constant kernel for each set of values.
class Twins {
 public:
  Twins(Formula formula, std::vector<Desc> inputs, const Desc& output, double tolerance = 0)
      : formula_(std::move(formula)),
        inputs_(std::move(inputs)),
        output_(output),
        tolerance_(tolerance),
        kernel_(compile(program_of(formula_, inputs_, output_), {Contract::GetParam()})) {
    EXPECT_EQ(kernel_.backend(), Contract::GetParam());
  }

  void compare(std::vector<std::int64_t> extents, Edge edge) const {
    std::vector<Desc> bound;
    std::vector<Tensor> tensors;
    std::vector<void*> arguments;
    for (const Desc& desc : inputs_) {
      bound.push_back(desc.bind(extents));
      arguments.push_back(tensors.emplace_back(random_tensor(bound.back(), bound.size(), edge)).data());
    }
    const Tensor expected(output_.bind(extents));
    arguments.push_back(expected.data());
    compile(program_of(formula_, bound, expected.desc()), {Contract::GetParam()}).run(arguments);

    const Tensor z(expected.desc(), edge);
    arguments.back() = z.data();
    arguments.push_back(extents.data());
    edge == Edge::back ? kernel_.run(arguments) : call_function(kernel_, arguments);
    EXPECT_VALUES(z.values(), expected.values(), tolerance_, 0.1) << testing::PrintToString(extents);
    EXPECT_VALUES(z.rest(), expected.rest()) << testing::PrintToString(extents);
  }

  void compare_every_length() const {
    for (std::int64_t length = 0; length <= 300 && !testing::Test::HasFailure();
         length += (300 / scaled(300)) | 1) {
      for (const Edge edge : {Edge::front, Edge::back})
        compare({length, edge == Edge::back ? 3 : 1 + length % 2}, edge);
    }
  }

 private:
  Formula formula_;
  std::vector<Desc> inputs_;
  Desc output_;
  double tolerance_;
  Kernel kernel_;
};

constexpr std::int64_t length = dynamic(0);
constexpr std::int64_t batch = dynamic(1);

TEST_P(Contract, EveryLengthOfElementwiseWorkHasTheConstantKernelsBits) {
  const Desc rows = f32({batch, length});
  Twins([](const auto& v) { return gelu(v[0] + v[1]); }, {rows, f32({length})}, rows).compare_every_length();
  Twins([](const auto& v) { return select(v[1] > 0, v[0], v[2]); },
        {rows.with_type(DType::bf16), Desc(DType::s8, {batch, 1}), rows.with_type(DType::f64)},
        rows.with_type(DType::u8))
      .compare_every_length();
  Twins([](const auto& v) { return v[0]; }, {f32({batch, length}, "ba")}, rows).compare_every_length();
}

TEST_P(Contract, EveryLengthOfAReductionMatchesTheConstantKernel) {
  const Desc rows = f32({batch, length});
  const Desc columns = f32({length, batch});
  Twins([](const auto& v) { return softmax(v[0], {1}); }, {rows}, rows, 1e-5).compare_every_length();
  Twins([](const auto& v) { return rms_norm(v[0], {0}, 1e-6); }, {columns}, columns, 1e-5)
      .compare_every_length();
  Twins([](const auto& v) { return reduce_max(v[0], {1}); }, {rows}, f32({batch, 1})).compare_every_length();
}

TEST_P(Contract, BlockedChannelsWithEveryOtherExtentAtRunTime) {
  const Desc x = f32({dynamic(0), 19, dynamic(1), dynamic(2)}, "nChw16c");
  const Twins twins([](const auto& v) { return v[0] * v[1]; }, {x, f32({dynamic(0), 19}, "nc")}, x);
  for (const std::int64_t n : {0, 1, 3}) {
    for (const std::int64_t h : {0, 1, 7}) {
      for (const std::int64_t w : {1, 2, 9}) twins.compare({n, h, w}, h == w ? Edge::front : Edge::back);
    }
  }
}

TEST_P(Contract, StridesAtRunTime) {
  const Desc view = Desc::strided(DType::f32, {3, length}, {dynamic(1), dynamic(2)});
  const Twins reads([](const auto& v) { return -v[0]; }, {view}, f32({3, length}));
  const Twins writes([](const auto& v) { return -v[0]; }, {f32({3, length})}, view);
  for (const std::int64_t count : {1, 8, 37}) {
    for (const std::int64_t step : {0, 1, 3}) {
      reads.compare({count, step, step}, Edge::back);
      reads.compare({count, 200, step}, Edge::front);
      writes.compare({count, 200, step + 1}, Edge::back);
      writes.compare({count, 1, step + 3}, Edge::front);
    }
  }
}

TEST_P(Contract, IndexUniformAndMeanFollowTheExtents) {
  const auto program_for = [](const Desc& z) {
    Program p;
    p.output(z, p.uniform(7) + mean(p.index(1), {1}) + p.index(0));
    return p;
  };
  const Desc unbound = f32({batch, length});
  const Kernel kernel = compile(program_for(unbound), options());
  for (std::array<std::int64_t, 2> extents : {std::array<std::int64_t, 2>{1, 1}, {33, 2}, {5, 40}}) {
    const Tensor z(unbound.bind(extents));
    run(kernel, std::array<void*, 2>{z.data(), extents.data()});
    EXPECT_VALUES(z.values(), result(compile(program_for(z.desc()), options()), {}, z.desc()));
  }
}

TEST_P(Contract, ABackwardKernelSumsOverARunTimeBatch) {
  const Desc rows = f32({batch, length});
  const Program forward = program_of([](const auto& v) { return v[0] * v[1]; }, {rows, f32({length})}, rows);
  const Kernel kernel = compile(gradient(forward, {1}), options());
  for (std::array<std::int64_t, 2> extents :
       {std::array<std::int64_t, 2>{21, 0}, {21, 1}, {1, 50}, {70, 9}}) {
    const Tensor x = integer_tensor(rows.bind(extents), 1);
    const Tensor dgain(f32({extents[0]}));
    run(kernel, std::array<void*, 5>{x.data(), nullptr, x.data(), dgain.data(), extents.data()});
    EXPECT_VALUES(dgain.values(),
                  summed(each(Op::mul, x.values(), x.values()), {1, extents[0]}, x.desc().dims()));
  }
}

TEST_P(Contract, RunRefusesBadExtentsBeforeItWrites) {
  const Kernel kernel =
      copy(f32({batch, length}), Desc::strided(DType::f32, {batch, length}, {dynamic(2), 1}), options());
  const Tensor x(f32({64}), {1});
  const Tensor z(f32({64}), {7});
  const auto refusal = [&](std::array<std::int64_t, 3> extents, void* input) {
    return refusal_of([&] { kernel.run(input, z.data(), extents.data()); });
  };
  EXPECT_MENTIONS(refusal({-1, 2, 4}, x.data()), "-1");
  EXPECT_NE(refusal({std::int64_t{1} << 46, 1, 1}, x.data()), "");
  EXPECT_NE(refusal({std::int64_t{1} << 32, std::int64_t{1} << 32, std::int64_t{1} << 32}, x.data()), "");
  EXPECT_NE(refusal({2, 5, std::int64_t{1} << 62}, x.data()), "");
  EXPECT_MENTIONS(refusal({4, 2, 3}, x.data()), "overlap");
  EXPECT_MENTIONS(refusal({4, 2, 4}, static_cast<float*>(z.data()) + 7), "overlap");
  EXPECT_NE(refusal_of([&] { kernel.run(x.data(), z.data()); }), "");
  EXPECT_NE(refusal_of([&] { kernel.run(x.data(), z.data(), static_cast<const std::int64_t*>(nullptr)); }),
            "");
  EXPECT_VALUES(z.values(), Values(64, 7));

  const std::array<std::int64_t, 3> extents{4, 2, 4};
  kernel.run(static_cast<float*>(z.data()) + 8, z.data(), extents.data());
}

}  // namespace
}  // namespace eltjit::test
