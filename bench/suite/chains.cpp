#include "bench/suite/chains.hpp"

#include "bench/shapes.hpp"
#include "core/names.hpp"

#include <fmt/format.h>

namespace eltjit::bench {
namespace {

Program se_block(const Desc& desc) {
  Program program;
  const Value x = program.input(desc);
  const Value s = program.input(scale_of(desc));
  const Value skip = program.input(desc);
  program.output(desc, relu(x * sigmoid(s) + skip));
  return program;
}

Program bias_gelu() {
  const Desc desc(DType::f32, {8, 128, 3072});
  Program program;
  const Value x = program.input(desc);
  program.output(desc, gelu(x + program.input({DType::f32, {3072}})));
  return program;
}

Program masked_scores() {
  const Desc desc(DType::f32, {8, 12, 128, 128});
  Program program;
  const Value scores = program.input(desc);
  program.output(desc, scores / 8.0F + program.input({DType::f32, {8, 1, 1, 128}}));
  return program;
}

Program swiglu(const Desc& desc) {
  Program program;
  const Value a = program.input(desc);
  program.output(desc, silu(a) * program.input(desc));
  return program;
}

Program lstm_cell() {
  const Desc gate = Desc::strided(DType::f32, {64, 1024}, {4096, 1});
  const Desc dense(DType::f32, {64, 1024});
  Program program;
  const Value input = sigmoid(program.input(gate));
  const Value forget = sigmoid(program.input(gate));
  const Value candidate = tanh(program.input(gate));
  const Value output = sigmoid(program.input(gate));
  const Value state = forget * program.input(dense) + input * candidate;
  program.output(dense, state);
  program.output(dense, output * tanh(state));
  return program;
}

// The rate is an input, since it holds the bias correction of the present step.
Program adam_step() {
  const Desc desc(DType::f32, {16'000'000});
  Program program;
  const Value weight = program.input(desc);
  const Value old_m = program.input(desc);
  const Value old_v = program.input(desc);
  const Value g = program.input(desc);
  const Value rate = program.input({DType::f32, {}});
  const Value m = old_m * 0.9F + g * 0.1F;
  const Value v = old_v * 0.999F + g * g * 0.001F;
  program.output(desc, weight - m / (sqrt(v) + 1e-8F) * rate);
  program.output(desc, m);
  program.output(desc, v);
  return program;
}

// Four arguments in a row are the slices of one buffer.
void slice(Placements& placements, int first) {
  for (int gate = 1; gate < 4; ++gate) placements[first + gate] = {.shares = first, .slice = gate};
}

}  // namespace

std::vector<Workload> chains() {
  std::vector<Workload> all;
  const auto add_both = [&](const std::string& name, const std::string& shape, const Program& program,
                            const std::vector<int>& inputs, plain::Loop forward, plain::Loop backward) {
    all.push_back({fmt::format("chains/{}/forward/{}", name, shape), program, {}, forward});
    all.push_back(backward_of(fmt::format("chains/{}/backward/{}", name, shape), program, inputs));
    all.back().plain = backward;
  };
  for (const Dims& dims : squeeze_excitation_shapes()) {
    add_both("se", core::text_of(dims), se_block({DType::f32, dims, "nChw16c"}), {0, 1, 2}, plain::se_block,
             plain::se_block_backward);
  }
  add_both("gelu", "8x128x3072", bias_gelu(), {0, 1}, plain::bias_gelu, plain::bias_gelu_backward);
  add_both("scores", "8x12x128x128", masked_scores(), {0}, plain::masked_scores,
           plain::masked_scores_backward);
  for (const DType type : {DType::f32, DType::bf16}) {
    for (const Dims& dims : {Dims{1, 11008}, Dims{512, 11008}}) {
      add_both(fmt::format("silu-{}", core::name_of(type)), core::text_of(dims), swiglu({type, dims}), {0, 1},
               plain::swiglu(type), plain::swiglu_backward(type));
    }
  }

  add_both("lstm", "64x4096", lstm_cell(), {0, 1, 2, 3, 4}, plain::lstm_cell, plain::lstm_cell_backward);
  for (Workload& lstm : std::span(all).last(2)) slice(lstm.placements, 0);
  slice(all.back().placements, 7);

  all.push_back({"chains/adam/forward/16000000", adam_step(), {}, plain::adam_step});
  all.back().placements = {
      {2, {.positive = true}}, {5, {.shares = 0}}, {6, {.shares = 1}}, {7, {.shares = 2}}};
  return all;
}

}  // namespace eltjit::bench
