// The part of a MobileNet block that is bound by memory, forward and backward on nChw16c: a depthwise
// convolution, a norm with fixed statistics, relu, and a channel scale that comes from the pooled result.
// The program does it with eltjit and with oneDNN's primitives, and compares and times both.
//
// usage: mobilenet_block [batch]
#include "bench/harness/onednn_windows.hpp"

#include <eltjit/dnnl.hpp>
#include <eltjit/eltjit.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <vector>

namespace {

using namespace eltjit;
using dnnl::algorithm;
using Floats = std::vector<float>;

constexpr std::int64_t channels = 96, side = 28;
constexpr bench::Window window{3, 1, 1};

Floats random_floats(const Desc& desc) {
  static std::minstd_rand random;
  Floats values(desc.bytes() / sizeof(float));
  // Multiples of 1/8 make the convolution exact, so that both sides agree on where relu passes a gradient.
  for (float& value : values) value = static_cast<float>(random() % 17) / 8 - 1;
  return values;
}

struct Tensors {
  Desc image, pooled, vector{DType::f32, {channels}, "c"};
  Desc filter{DType::f32, {1, channels, 1, 1, 3, 3}, "aBcdef16b"};
  Floats x = random_floats(image), weights = random_floats(filter), dz = random_floats(image);
  Floats gain = random_floats(vector), bias = random_floats(vector);
};

struct Results {
  explicit Results(const Tensors& t) : z(t.x.size()), dx(t.x.size()), dweights(t.weights.size()) {}

  Floats z, dx, dweights;
  std::function<void()> forward, backward;
};

// Two kernels each way. The convolution's gradient works its result out again.
void with_eltjit(const Tensors& t, Results& results) {
  Program convolve, gate;
  const Value patches = convolve.input(t.image.pad(2, 1, 1).pad(3, 1, 1).window(2, 3).window(3, 3));
  const Value sum = reduce_sum(patches * convolve.input(t.filter), {4, 5});
  const Value scaled = sum * convolve.input(t.vector.at_axis(1));
  convolve.output(t.image.at_axis(0), relu(scaled + convolve.input(t.vector.at_axis(1))));
  const Value h = gate.input(t.image);
  gate.output(t.image, h * sigmoid(mean(h, {2, 3})));

  const auto hidden = std::make_shared<std::array<Floats, 2>>(std::array{t.x, t.x});
  results.forward = [&, hidden, first = compile(convolve), second = compile(gate)] {
    first.run(t.x.data(), t.weights.data(), t.gain.data(), t.bias.data(), hidden->front().data());
    second.run(hidden->front().data(), results.z.data());
  };
  results.backward = [&, hidden, second = compile(gradient(gate, {0})),
                      first = compile(gradient(convolve, {0, 1}))] {
    auto& [activated, dh] = *hidden;
    second.run(activated.data(), t.dz.data(), dh.data());
    first.run(t.x.data(), t.weights.data(), t.gain.data(), t.bias.data(), dh.data(), results.dx.data(),
              results.dweights.data());
  };
}

// oneDNN's primitives, to be called in turn.
class Steps {
 public:
  void add(const dnnl::primitive_desc_base& description, const std::map<int, const float*>& arguments) {
    bench::BoundPrimitive& step = steps_.emplace_back(description);
    for (const auto& [argument, data] : arguments)
      step.bind(argument, description.query_md(dnnl::query::exec_arg_md, argument), const_cast<float*>(data));
  }
  void binary(algorithm how, const Desc& x, const Desc& y, const float* px, const float* py, float* pz) {
    add(bench::describer<dnnl::binary>({})(how, to_dnnl(x), to_dnnl(y), to_dnnl(x)),
        {{DNNL_ARG_SRC_0, px}, {DNNL_ARG_SRC_1, py}, {DNNL_ARG_DST, pz}});
  }
  void operator()() const {
    for (const bench::BoundPrimitive& step : steps_) step();
  }

 private:
  std::vector<bench::BoundPrimitive> steps_;
};

struct Activation {
  algorithm how;
  dnnl::memory::desc data;

  auto forward() const {
    return bench::describer<dnnl::eltwise_forward>({})(dnnl::prop_kind::forward_training, how, data,
#if DNNL_VERSION_MAJOR >= 3
                                                       data,
#endif
                                                       0.0F, 0.0F);
  }
  auto backward() const {
    return bench::describer<dnnl::eltwise_backward>({}, forward())(how, data, data,
#if DNNL_VERSION_MAJOR >= 3
                                                                   data,
#endif
                                                                   0.0F, 0.0F);
  }
};

void with_onednn(const Tensors& t, Results& results, std::vector<Floats>& memory) {
  const auto temporary = [&](const Desc& desc) {
    return memory.emplace_back(desc.bytes() / sizeof(float)).data();
  };
  float *h = temporary(t.image), *dh = temporary(t.image), *spread = temporary(t.image);
  float *gate = temporary(t.pooled), *dgate = temporary(t.pooled);
  const Desc by_channel(DType::f32, {1, channels, 1, 1}, "nChw16c");
  const dnnl::memory::desc image = to_dnnl(t.image);
  const bench::OneDnnConvolution convolution{
      image,
      {{channels, 1, 1, 3, 3}, dnnl::memory::data_type::f32, dnnl::memory::format_tag::Goihw16g},
      {},
      image,
      window};
  const bench::OneDnnPooling average{
      algorithm::pooling_avg_include_padding, image, to_dnnl(t.pooled), {side, 1, 0}};
  const Activation rectifier{algorithm::eltwise_relu_use_dst_for_bwd, image};
  const Activation logistic{algorithm::eltwise_logistic_use_dst_for_bwd, to_dnnl(t.pooled)};
  const auto training = dnnl::prop_kind::forward_training;

  Steps forward, backward;
  forward.add(convolution.forward(training),
              {{DNNL_ARG_SRC, t.x.data()}, {DNNL_ARG_WEIGHTS, t.weights.data()}, {DNNL_ARG_DST, h}});
  forward.binary(algorithm::binary_mul, t.image, by_channel, h, t.gain.data(), h);
  forward.binary(algorithm::binary_add, t.image, by_channel, h, t.bias.data(), h);
  forward.add(rectifier.forward(), {{DNNL_ARG_SRC, h}, {DNNL_ARG_DST, h}});
  forward.add(average.forward(training), {{DNNL_ARG_SRC, h}, {DNNL_ARG_DST, gate}});
  forward.add(logistic.forward(), {{DNNL_ARG_SRC, gate}, {DNNL_ARG_DST, gate}});
  forward.binary(algorithm::binary_mul, t.image, t.pooled, h, gate, results.z.data());

  // The gate's gradient is a sum, and its share of each element's a mean. So one mean and a plain add do for
  // both.
  backward.binary(algorithm::binary_mul, t.image, t.image, t.dz.data(), h, spread);
  backward.add(average.forward(training), {{DNNL_ARG_SRC, spread}, {DNNL_ARG_DST, dgate}});
  backward.add(logistic.backward(),
               {{DNNL_ARG_DST, gate}, {DNNL_ARG_DIFF_DST, dgate}, {DNNL_ARG_DIFF_SRC, dgate}});
  backward.binary(algorithm::binary_mul, t.image, t.pooled, t.dz.data(), gate, dh);
  backward.binary(algorithm::binary_add, t.image, t.pooled, dh, dgate, dh);
  backward.add(rectifier.backward(), {{DNNL_ARG_DST, h}, {DNNL_ARG_DIFF_DST, dh}, {DNNL_ARG_DIFF_SRC, dh}});
  backward.binary(algorithm::binary_mul, t.image, by_channel, dh, t.gain.data(), dh);
  backward.add(convolution.backward_data(), {{DNNL_ARG_WEIGHTS, t.weights.data()},
                                             {DNNL_ARG_DIFF_DST, dh},
                                             {DNNL_ARG_DIFF_SRC, results.dx.data()}});
  backward.add(convolution.backward_weights(), {{DNNL_ARG_SRC, t.x.data()},
                                                {DNNL_ARG_DIFF_DST, dh},
                                                {DNNL_ARG_DIFF_WEIGHTS, results.dweights.data()}});
  results.forward = forward;
  results.backward = backward;
}

double microseconds_of(const std::function<void()>& work) {
  double least = INFINITY;
  for (int round = 0; round < 5; ++round) {
    const auto start = std::chrono::steady_clock::now();
    work();
    least = std::min(
        least, std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
  }
  return least;
}

bool agree(const char* name, const Floats& ours, const Floats& theirs) {
  float error = 0, largest = 0;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    error = std::isnan(ours[i]) ? INFINITY : std::max(error, std::abs(ours[i] - theirs[i]));
    largest = std::max(largest, std::abs(theirs[i]));
  }
  std::printf("%-9s differs by %.1e of its largest value\n", name, error / largest);
  return error <= 1e-4F * largest;
}

}  // namespace

int main(int argc, char** argv) {
  char* end = nullptr;
  const std::int64_t batch = std::strtol(argc > 1 ? argv[1] : "8", &end, 10);
  if (argc > 2 || *end != '\0' || batch < 1 || batch > 1024) {
    std::fputs("usage: mobilenet_block [batch, from 1 to 1024]\n", stderr);
    return 2;
  }
  const Tensors tensors{{DType::f32, {batch, channels, side, side}, "nChw16c"},
                        {DType::f32, {batch, channels, 1, 1}, "nChw16c"}};
  Results ours(tensors), theirs(tensors);
  std::vector<Floats> memory;
  with_eltjit(tensors, ours);
  with_onednn(tensors, theirs, memory);
  if (!__builtin_cpu_supports("avx512vl"))
    std::puts("Without AVX-512, oneDNN has only reference code for this layout.");
  for (const auto& [name, pass] : {std::pair("forward", &Results::forward), {"backward", &Results::backward}})
    std::printf("%-9s eltjit %.0f us, oneDNN %.0f us\n", name, microseconds_of(ours.*pass),
                microseconds_of(theirs.*pass));
  const std::array agreed{agree("z", ours.z, theirs.z), agree("dx", ours.dx, theirs.dx),
                          agree("dweights", ours.dweights, theirs.dweights)};
  return std::ranges::count(agreed, false) == 0 ? 0 : 1;
}
