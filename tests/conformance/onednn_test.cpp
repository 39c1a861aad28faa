// oneDNN as the oracle, called directly and on the same layouts; and the fallback's own use of it.
#include "core/operators.hpp"
#include "ref/onednn_compat.hpp"
#include "tests/conformance/fixture.hpp"

#include <eltjit/dnnl.hpp>

#include <omp.h>
#include <unistd.h>

#include <cstring>
#include <thread>

namespace eltjit::test {
namespace {

using dnnl::algorithm;
namespace onednn = ref::onednn;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

// oneDNN wants zeros in padding, and may read past the end, so it gets copies in memory of its own.
Values oracle(const dnnl::primitive_desc_base& primitive,
              const std::vector<std::pair<int, const Tensor*>>& inputs, const Desc& output,
              int output_name = DNNL_ARG_DST) {
  std::unordered_map<int, dnnl::memory> arguments{{output_name, {to_dnnl(output), engine()}}};
  for (const auto& [name, tensor] : inputs) {
    const Tensor clean(tensor->desc());
    std::memset(clean.data(), 0, clean.bytes().size());
    clean.assign(tensor->values());
    arguments[name] = {to_dnnl(clean.desc()), engine()};
    std::memcpy(arguments[name].get_data_handle(), clean.data(), clean.bytes().size());
  }
  dnnl::stream stream(engine());
  dnnl::primitive(primitive.get()).execute(stream, arguments);
  stream.wait();
  const Tensor z(output);
  std::memcpy(z.data(), arguments[output_name].get_data_handle(), output.bytes());
  return z.values();
}

Values binary_oracle(algorithm kind, const Tensor& x, const Tensor& y) {
  const dnnl::memory::desc whole = to_dnnl(x.desc());
  return oracle(onednn::describe<dnnl::binary>(engine(), {}, kind, whole, to_dnnl(y.desc()), whole),
                {{DNNL_ARG_SRC_0, &x}, {DNNL_ARG_SRC_1, &y}}, x.desc());
}

constexpr std::array binaries{
    std::pair(Op::add, algorithm::binary_add), std::pair(Op::sub, algorithm::binary_sub),
    std::pair(Op::mul, algorithm::binary_mul), std::pair(Op::min, algorithm::binary_min),
    std::pair(Op::max, algorithm::binary_max), std::pair(Op::div, algorithm::binary_div),
    std::pair(Op::eq, algorithm::binary_eq),   std::pair(Op::ne, algorithm::binary_ne),
    std::pair(Op::lt, algorithm::binary_lt),   std::pair(Op::le, algorithm::binary_le),
    std::pair(Op::gt, algorithm::binary_gt),   std::pair(Op::ge, algorithm::binary_ge),
};

TEST_P(Contract, BinaryOperatorsMatchOneDnn) {
  for (const char* tag : {"nChw16c", "nchw", "nhwc"}) {
    const Tensor x = random_tensor(f32({2, 24, 3, 5}, tag), 1);
    for (const Desc& other : {x.desc(), f32({2, 24, 1, 1})}) {
      const Tensor y = random_tensor(other, 2);
      for (const auto& [op, kind] : binaries) {
        EXPECT_VALUES(binary_result(op, x, y, x.desc()), binary_oracle(kind, x, y))
            << core::operator_of(op).name << ", " << tag;
      }
    }
  }
}

TEST_P(Contract, ByteArithmeticMatchesOneDnn) {
  for (const DType type : {DType::s8, DType::u8}) {
    const Tensor x = random_tensor(Desc(type, {12, 9}), 1);
    const Tensor y = random_tensor(x.desc(), 2);
    // Not div, whose 0 / 0 oneDNN stores otherwise.
    for (const auto& [op, kind] : std::span(binaries).first(5)) {
      EXPECT_VALUES(binary_result(op, x, y, x.desc()), binary_oracle(kind, x, y))
          << core::operator_of(op).name;
    }
  }
}

struct Eltwise {
  Value (*expression)(const Value&);
  onednn::Algorithm algorithm;
  float lowest = -6;
};

const std::array eltwises {
  Eltwise{tanh, {algorithm::eltwise_tanh}}, Eltwise{neg, {algorithm::eltwise_linear, -1}},
      Eltwise{abs, {algorithm::eltwise_abs}}, Eltwise{sqrt, {algorithm::eltwise_sqrt}, 0.01F},
      Eltwise{rsqrt, {algorithm::eltwise_pow, 1, -0.5F}, 0.01F}, Eltwise{exp, {algorithm::eltwise_exp}},
      Eltwise{log, {algorithm::eltwise_log}, 0.01F}, Eltwise{sigmoid, {algorithm::eltwise_logistic}},
      Eltwise{relu, {algorithm::eltwise_relu}}, Eltwise{gelu, {algorithm::eltwise_gelu_erf}},
      Eltwise{gelu_tanh, {algorithm::eltwise_gelu_tanh}}, Eltwise{silu, {algorithm::eltwise_swish, 1}},
      Eltwise{mish, {algorithm::eltwise_mish}},
      Eltwise{[](const Value& x) { return elu(x, 0.5F); }, {algorithm::eltwise_elu, 0.5F}},
      Eltwise{[](const Value& x) { return pow(x, 1.7F); }, {algorithm::eltwise_pow, 1, 1.7F}, 0.01F},
      Eltwise{softplus, {algorithm::eltwise_soft_relu, 1}},
      Eltwise{hardswish, {algorithm::eltwise_hardswish, 1.0F / 6, 0.5F}},
      Eltwise{[](const Value& x) { return leaky_relu(x, 0.1F); }, {algorithm::eltwise_relu, 0.1F}},
      Eltwise{[](const Value& x) { return clamp(x, -1.0F, 2.0F); }, {algorithm::eltwise_clip, -1, 2}},
#if DNNL_VERSION_MAJOR >= 3
      Eltwise{hardsigmoid, {algorithm::eltwise_hardsigmoid, 1.0F / 6, 0.5F}},
#endif
};

TEST_P(Contract, FunctionsAndTheirGradientsMatchOneDnn) {
  const Desc desc = f32({2, 24, 3, 5}, "nChw16c");
  const Tensor dz = random_tensor(desc, 2);
  for (const Eltwise& eltwise : eltwises) {
    const Tensor x(desc, random_values(count_of(desc), 1, eltwise.lowest, 6));
    Program program;
    program.output(desc, eltwise.expression(program.input(desc)));
    const Kernel forward = compile(program, options());
    SCOPED_TRACE(forward.explain());
    EXPECT_VALUES(result(forward, {&x}, desc),
                  oracle(onednn::describe_eltwise(engine(), {}, eltwise.algorithm, to_dnnl(desc)),
                         {{DNNL_ARG_SRC, &x}}, desc),
                  2e-6);
    EXPECT_VALUES(result(compile(gradient(program, {0}), options()), {&x, &dz}, desc),
                  oracle(onednn::describe_eltwise_backward(engine(), eltwise.algorithm, to_dnnl(desc)),
                         {{DNNL_ARG_SRC, &x}, {DNNL_ARG_DIFF_DST, &dz}}, desc, DNNL_ARG_DIFF_SRC),
                  2e-5);
  }
}

TEST_P(Contract, RoundMatchesOneDnn) {
  const Tensor x = vector_of({0.5F, 1.5F, 2.5F, -1.5F, -2.5F, 2.6F, 1e10F});
  const auto primitive =
      onednn::describe_eltwise(engine(), {}, {algorithm::eltwise_round}, to_dnnl(x.desc()));
  EXPECT_VALUES(unary_result(Op::round, x.values()), oracle(primitive, {{DNNL_ARG_SRC, &x}}, x.desc()));
}

TEST_P(Contract, CopiesMatchOneDnnReorders) {
  const Dims dims{3, 19, 3, 5};
  const Tensor x(f32(dims), random_values(count_of(f32(dims)), 1, -200, 200));
  for (const DType type : common_types) {
    for (const char* tag : {"nhwc", "nChw8c", "nChw16c", "NChw16n16c"}) {
      const Desc z(type, dims, tag);
      const dnnl::reorder::primitive_desc reorder(engine(), to_dnnl(x.desc()), engine(), to_dnnl(z));
      EXPECT_VALUES(result(copy(x.desc(), z, options()), {&x}, z), oracle(reorder, {{DNNL_ARG_SRC, &x}}, z))
          << tag;
    }
  }
}

TEST_P(Contract, SumsMatchOneDnnReductions) {
  for (const char* tag : {"nchw", "nhwc", "nChw16c"}) {
    const Tensor x = integer_tensor(f32({2, 24, 3, 5}, tag), 1);
    for (const Desc& sum : {f32({2, 24, 1, 1}), f32({1, 24, 1, 1}), f32({2, 1, 3, 5})}) {
      const auto reduction = onednn::describe<dnnl::reduction>(engine(), {}, algorithm::reduction_sum,
                                                               to_dnnl(x.desc()), to_dnnl(sum), 0.0F, 0.0F);
      EXPECT_VALUES(sum_result(x, sum), oracle(reduction, {{DNNL_ARG_SRC, &x}}, sum)) << tag;
    }
  }
}

dnnl::primitive_desc describe_softmax(bool takes_log, const Desc& desc, int axis) {
  const dnnl::memory::desc data = to_dnnl(desc);
  const algorithm kind = takes_log ? algorithm::softmax_log : algorithm::softmax_accurate;
#if DNNL_VERSION_MAJOR >= 3
  using Softmax = dnnl::softmax_forward;
#else
  using Softmax = dnnl::softmax_v2_forward;
#endif
  return onednn::describe<Softmax>(engine(), {}, dnnl::prop_kind::forward_inference, kind, data, data, axis);
}

TEST_P(Contract, SoftmaxMatchesOneDnn) {
  for (const char* tag : {"nchw", "nhwc", "nChw16c"}) {
    const Tensor x = random_tensor(f32({2, 24, 3, 37}, tag), 1);
    for (const int axis : {0, 1, 3}) {
      for (const bool takes_log : {false, true}) {
        const Formula formula = [&](const auto& v) {
          return (takes_log ? log_softmax : softmax)(v[0], {axis});
        };
        EXPECT_VALUES(result(compile(program_of(formula, {x.desc()}, x.desc()), options()), {&x}, x.desc()),
                      oracle(describe_softmax(takes_log, x.desc(), axis), {{DNNL_ARG_SRC, &x}}, x.desc()),
                      1e-5, takes_log ? 1 : 0)
            << tag << ", axis " << axis;
      }
    }
  }
}

// oneDNN works the statistics out itself, and keeps them to itself.
template <class Primitive>
Values normalised_by_onednn(const Tensor& x, const Tensor& gain, const Tensor& bias) {
  const dnnl::memory::desc data = to_dnnl(x.desc());
  const auto flags = dnnl::normalization_flags::use_scale | dnnl::normalization_flags::use_shift;
  const auto primitive = onednn::describe<Primitive>(engine(), {}, dnnl::prop_kind::forward_inference, data,
#if DNNL_VERSION_MAJOR >= 3
                                                     data,
#endif
                                                     1e-5F, flags);
  return oracle(primitive, {{DNNL_ARG_SRC, &x}, {DNNL_ARG_SCALE, &gain}, {DNNL_ARG_SHIFT, &bias}}, x.desc());
}

TEST_P(Contract, LayerNormMatchesOneDnn) {
  for (const std::int64_t width : {5, 64, 771}) {
    const Tensor x = random_tensor(f32({9, width}), 1);
    const Tensor gain = random_tensor(f32({width}), 2);
    const Tensor bias = random_tensor(f32({width}), 3);
    const Formula formula = [](const auto& v) { return layer_norm(v[0], {-1}, 1e-5) * v[1] + v[2]; };
    const Kernel kernel =
        compile(program_of(formula, {x.desc(), gain.desc(), bias.desc()}, x.desc()), options());
    EXPECT_VALUES(result(kernel, {&x, &gain, &bias}, x.desc()),
                  normalised_by_onednn<dnnl::layer_normalization_forward>(x, gain, bias), 1e-5)
        << width;
  }
}

TEST_P(Contract, BatchNormMatchesOneDnn) {
  for (const char* tag : {"nchw", "nhwc", "nChw16c"}) {
    const Tensor x = random_tensor(f32({3, 32, 5, 7}, tag), 1);
    const Tensor gain = random_tensor(f32({32}, "c"), 2);
    const Tensor bias = random_tensor(gain.desc(), 3);
    const Formula formula = [](const auto& v) { return layer_norm(v[0], {0, 2, 3}, 1e-5) * v[1] + v[2]; };
    const Kernel kernel =
        compile(program_of(formula, {x.desc(), gain.desc(), bias.desc()}, x.desc()), options());
    EXPECT_VALUES(result(kernel, {&x, &gain, &bias}, x.desc()),
                  normalised_by_onednn<dnnl::batch_normalization_forward>(x, gain, bias), 1e-5)
        << tag;
  }
}

#if DNNL_VERSION_MAJOR > 3 || (DNNL_VERSION_MAJOR == 3 && DNNL_VERSION_MINOR >= 3)
TEST_P(Contract, GroupNormMatchesOneDnn) {
  for (const char* tag : {"nchw", "nhwc", "nChw16c"}) {
    const Tensor x = random_tensor(f32({3, 32, 5, 7}, tag), 1);
    const Desc groups = x.desc().split(1, 8);
    const Formula formula = [](const auto& v) { return layer_norm(v[0], {2, 3, 4}, 1e-5); };
    const dnnl::group_normalization_forward::primitive_desc primitive(
        engine(), dnnl::prop_kind::forward_inference, to_dnnl(x.desc()), to_dnnl(x.desc()), 8, 1e-5F,
        dnnl::normalization_flags::none);
    EXPECT_VALUES(result(compile(program_of(formula, {groups}, groups), options()), {&x}, x.desc()),
                  oracle(primitive, {{DNNL_ARG_SRC, &x}}, x.desc()), 1e-5)
        << tag;
  }
}
#endif

Kernel fallback_kernel(const Desc& desc) {
  Program program;
  const Value x = program.input(desc);
  program.output(desc, tanh(x * x));
  return compile(program, {Backend::onednn});
}

std::string log_of(const Kernel& kernel, const Tensor& x) {
  testing::internal::CaptureStdout();
  dnnl::set_verbose(1);
  kernel.run(x.data(), x.data());
  dnnl::set_verbose(0);
  return testing::internal::GetCapturedStdout();
}

TEST(OneDnnBackend, ExecutesPrimitivesByOneDnnsOwnLogWhereThatPays) {
  const Tensor x = vector_of(Values(2048, 0.5F));
  EXPECT_MENTIONS(log_of(fallback_kernel(x.desc()), x), "exec,cpu,eltwise");
  EXPECT_VALUES(x.values(), Values(2048, 0.24491866F), 1e-6);
  const Tensor few = vector_of({0.5F, -1});
  EXPECT_EQ(log_of(fallback_kernel(few.desc()), few), "");
  EXPECT_VALUES(few.values(), {0.24491866F, 0.76159416F}, 1e-6);
}

TEST(OneDnnBackend, KeepsTheContractsSpecialValuesAmongOrdinaryOnes) {
  const Values special{0.0F, -0.0F, 1e-41F, -1e-41F, infinity, -infinity, nan,
                       -20,  100,   3e38F,  -3e38F,  0.25F,    -2,        7};
  Values values;
  while (values.size() < 3000) values.insert(values.end(), special.begin(), special.end());
  for (const Op op : {Op::tanh, Op::gelu, Op::softplus}) {
    const Tensor x = vector_of(values);
    EXPECT_MENTIONS(log_of(unary(op, x.desc(), x.desc(), {Backend::onednn}), x), "exec,cpu,eltwise");
    EXPECT_VALUES(x.values(), each(op, values), 2e-6, 0);
  }
}

TEST(OneDnnBackend, RunsOnSeveralThreadsAtOnce) {
  const Desc desc = f32({scaled(200'000)});
  const Kernel kernel = fallback_kernel(desc);
  std::array<std::jthread, 4> threads;
  for (unsigned seed = 0; seed < threads.size(); ++seed) {
    threads[seed] = std::jthread([&, seed] {
      const Tensor x = random_tensor(desc, seed);
      const Values expected = each(Op::tanh, each(Op::mul, x.values(), x.values()));
      kernel.run(x.data(), x.data());
      EXPECT_VALUES(x.values(), expected, 1e-6);
    });
  }
}

TEST(OneDnnBackend, LeavesTheCallersThreadCountAsItWas) {
  const int usual = omp_get_max_threads();
  omp_set_num_threads(5);
  const Tensor x = vector_of(Values(4096, 1));
  fallback_kernel(x.desc()).run(x.data(), x.data());
  EXPECT_EQ(omp_get_max_threads(), 5);
  omp_set_num_threads(usual);
}

TEST(OneDnnBackend, WorksInAChildForkedAfterOneDnnUsedThreads) {
  const Tensor x = random_tensor(f32({scaled(100'000)}), 1);
  const Values expected = each(Op::tanh, binary_oracle(algorithm::binary_mul, x, x));
  const auto child = [&] {
    alarm(60);
    fallback_kernel(x.desc()).run(x.data(), x.data());
    _exit(difference(x.values(), expected, 1e-6).empty() ? 0 : 1);
  };
  EXPECT_EXIT(child(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace eltjit::test
