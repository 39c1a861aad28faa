// Trains a block of layer norm, gelu, dropout and softmax cross-entropy, with one kernel each way.
#include <eltjit/eltjit.hpp>

#include <cstdint>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

namespace {

using namespace eltjit;
using Floats = std::vector<float>;

constexpr std::int64_t samples = 512;
constexpr std::int64_t classes = 256;
constexpr float dropout_rate = 0.1F;
constexpr float learning_rate = 20;

// Gives each sample's loss.
Program block() {
  const Desc per_class(DType::f32, {classes});
  Program p;
  const Value x = p.input({DType::f32, {samples, classes}});
  const Value scaled = layer_norm(x, {1}, 1e-5) * p.input(per_class);
  const Value active = gelu(scaled + p.input(per_class));
  const Value label = p.input({DType::s32, {samples, 1}});
  const Value is_dropped = p.uniform(p.input({DType::s64, {}})) < dropout_rate;
  const Value logits = select(is_dropped, 0, active / (1 - dropout_rate));
  const Value chosen = reduce_sum(select(p.index(1) == label, logits, 0), {1});
  p.output({DType::f32, {samples, 1}}, logsumexp(logits, {1}) - chosen);
  return p;
}

// Noise, in which the feature of each sample's class stands out.
Floats features_for(const std::vector<std::int32_t>& label) {
  std::mt19937 engine(1);  // NOLINT(*-msc*, *-random-generator-seed): every run is to be the same
  std::normal_distribution<float> noise;
  Floats x(samples * classes);
  for (float& value : x) value = noise(engine);
  for (std::int64_t sample = 0; sample < samples; ++sample) x[sample * classes + label[sample]] += 4;
  return x;
}

}  // namespace

int main() {
  const Derivative derivative = differentiate(block(), {1, 2});  // The gain and the bias.
  const Kernel forward = compile(derivative.forward);
  const Kernel backward = compile(derivative.backward);
  Program descent;
  const Desc per_class(DType::f32, {classes});
  const Value weight = descent.input(per_class);
  descent.output(per_class, weight - learning_rate * descent.input(per_class));
  const Kernel descend = compile(descent);

  std::vector<std::int32_t> label(samples);
  for (std::int32_t sample = 0; sample < samples; ++sample) label[sample] = sample % classes;
  Floats x = features_for(label);
  Floats gains(classes, 1), biases(classes), gain_slopes(classes), bias_slopes(classes);
  Floats losses(samples), shares(samples, 1.0F / samples);
  std::int64_t step = 0;  // The seed too, so that both kernels draw the same mask.

  // The backward kernel takes all that the forward one does, then the gradients.
  std::vector<void*> arguments{x.data(), gains.data(), biases.data(), label.data(), &step, losses.data()};
  std::vector<std::vector<std::byte>> saved;
  saved.reserve(derivative.saved.size());
  for (const Desc& desc : derivative.saved) arguments.push_back(saved.emplace_back(desc.bytes()).data());
  std::vector<void*> back = arguments;
  for (int index = 0; index < std::ssize(back); ++index)
    back[index] = backward.reads(index) ? back[index] : nullptr;
  back.insert(back.end(), {shares.data(), gain_slopes.data(), bias_slopes.data()});

  Floats history;
  for (; step <= 60; ++step) {
    forward.run(arguments);
    history.push_back(std::accumulate(losses.begin(), losses.end(), 0.0F) / samples);
    if (step % 10 == 0) std::printf("step %2d: loss %.3f\n", static_cast<int>(step), history.back());
    backward.run(back);
    descend.run(gains.data(), gain_slopes.data(), gains.data());
    descend.run(biases.data(), bias_slopes.data(), biases.data());
  }
  std::printf("%zu numbers are saved for each sample of %d features\n", saved.size(),
              static_cast<int>(classes));
  return history.back() < 0.7F * history.front() ? 0 : 1;
}
