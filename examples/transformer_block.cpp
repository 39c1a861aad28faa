// All that a block of BERT-base does between its matrix multiplications, in training. Each stage is one
// eltjit kernel forward and one backward. The program checks them against oneDNN's primitives, and times
// both.
//
// usage: transformer_block [batch [tokens]]
#include "transformer_onednn.hpp"

#include <eltjit/eltjit.hpp>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <random>
#include <span>
#include <vector>

namespace {

using namespace eltjit;
using rival::Tensors;
using Values = std::vector<Value>;

constexpr std::int64_t heads = 12, width = 768;

struct Stage {
  const char* name;
  int uses;                  // In one block.
  std::vector<Desc> inputs;  // The output is like the first.
  Value (*formula)(const Values& in);
  std::vector<int> trained;  // The inputs that get a gradient.
  rival::Passes (*onednn)(const Tensors& in, const dnnl::memory& z, const dnnl::memory& dz,
                          const Tensors& d_in);
};

std::vector<Stage> stages(std::int64_t batch, std::int64_t tokens) {
  const auto f32 = [](const Dims& dims) { return Desc(DType::f32, dims); };
  const Desc hidden = f32({batch * tokens, width}), columns = f32({width});
  return {{"softmax(scores / 8 + mask)",
           1,
           {f32({batch, heads, tokens, tokens}), f32({batch, 1, 1, tokens})},
           [](const Values& in) { return softmax(in[0] / 8 + in[1], {-1}); },
           {0},
           rival::attention},
          // The skip connection's gradient is that of x.
          {"layer_norm(x + bias + skip)",
           2,
           {hidden, f32({1, width}), hidden, columns, columns},
           [](const Values& in) {
             return layer_norm(in[0] + in[1] + in[2], {-1}, rival::epsilon) * in[3] + in[4];
           },
           {0, 1, 3, 4},
           rival::residual_norm},
          {"gelu(x + bias)",
           1,
           {f32({batch * tokens, 4 * width}), f32({1, 4 * width})},
           [](const Values& in) { return gelu(in[0] + in[1]); },
           {0, 1},
           rival::activation}};
}

Program program_of(const Stage& stage) {
  Program program;
  Values in;
  for (const Desc& desc : stage.inputs) in.push_back(program.input(desc));
  program.output(stage.inputs[0], stage.formula(in));
  return program;
}

std::span<float> values_of(const dnnl::memory& tensor) {
  return {rival::data_of(tensor), tensor.get_desc().get_size() / sizeof(float)};
}

dnnl::memory random_tensor(const Desc& desc) {
  static std::minstd_rand random;
  dnnl::memory tensor = rival::tensor(desc);
  std::ranges::generate(values_of(tensor),
                        [] { return std::uniform_real_distribution<float>(-2, 2)(random); });
  return tensor;
}

// Within a ten-thousandth of the tensor's largest value.
bool agrees(const dnnl::memory& ours, const dnnl::memory& theirs) {
  float largest = 0;
  for (const float value : values_of(theirs)) largest = std::max(largest, std::abs(value));
  return std::ranges::equal(values_of(ours), values_of(theirs),
                            [&](float a, float b) { return std::abs(a - b) <= 1e-4F * largest; });
}

// The median microseconds of each, as they take turns.
std::array<double, 2> time_both(const std::array<std::function<void()>, 2>& actions) {
  std::array<std::array<double, 9>, 2> times{};
  for (std::size_t turn = 0; turn < 2 * times[0].size(); ++turn) {
    actions[turn % 2]();
    const auto start = std::chrono::steady_clock::now();
    actions[turn % 2]();
    times[turn % 2][turn / 2] =
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }
  for (auto& own : times) std::ranges::sort(own);
  return {times[0][4], times[1][4]};
}

void print(const char* name, const char* direction, const std::array<double, 2>& times) {
  std::printf("%-30s %-9s %11.0f %11.0f %7.2fx\n", name, direction, times[0], times[1], times[1] / times[0]);
}

// Runs one pass both ways, and adds its times to the block's.
void compare(const Stage& stage, const char* direction, const Kernel& kernel, const Tensors& inputs,
             rival::Sequence& sequence, const Tensors& theirs, std::array<double, 2>& total) {
  Tensors ours;
  for (const dnnl::memory& tensor : theirs) ours.emplace_back(tensor.get_desc(), rival::engine());
  std::vector<void*> arguments;
  for (const Tensors& tensors : {inputs, ours}) {
    for (const dnnl::memory& tensor : tensors) arguments.push_back(tensor.get_data_handle());
  }
  const std::array times = time_both({[&] { kernel.run(arguments); }, [&] { sequence.run(); }});
  if (!std::ranges::equal(ours, theirs, agrees)) {
    std::fprintf(stderr, "eltjit and oneDNN disagree on %s, %s\n", stage.name, direction);
    std::exit(1);
  }
  print(stage.name, direction, times);
  for (const int side : {0, 1}) total[side] += stage.uses * times[side];
}

// 0 unless it is a number up to `most`.
std::int64_t count_from(const char* text, std::int64_t most) {
  char* end = nullptr;
  const std::int64_t count = std::strtol(text, &end, 10);
  return *end == '\0' && count > 0 && count <= most ? count : 0;
}

}  // namespace

int main(int argc, char** argv) {
  const std::int64_t batch = count_from(argc > 1 ? argv[1] : "4", 32);
  const std::int64_t tokens = count_from(argc > 2 ? argv[2] : "128", 512);
  if (batch == 0 || tokens == 0 || argc > 3) {
    std::fputs("usage: transformer_block [batch, from 1 to 32 [tokens, from 1 to 512]]\n", stderr);
    return 2;
  }
  std::printf("%-40s %11s %11s %8s\n", "", "eltjit, us", "oneDNN, us", "ratio");
  std::array<double, 2> total{};
  for (const Stage& stage : stages(batch, tokens)) {
    const Program program = program_of(stage);
    const Options options{.accuracy = Accuracy::native};
    const Kernel forward = compile(program, options),
                 backward = compile(gradient(program, stage.trained), options);

    Tensors in, d_in;
    for (const Desc& desc : stage.inputs) in.push_back(random_tensor(desc));
    for (const int input : stage.trained) d_in.push_back(rival::tensor(stage.inputs[input]));
    const dnnl::memory z = rival::tensor(stage.inputs[0]), dz = random_tensor(stage.inputs[0]);
    rival::Passes passes = stage.onednn(in, z, dz, d_in);

    compare(stage, "forward", forward, in, passes.forward, {z}, total);
    in.push_back(dz);
    compare(stage, "backward", backward, in, passes.backward, d_in, total);
  }
  print("The block, with its two norms", "both", total);
  std::puts("Every result agrees with oneDNN's.");
}
