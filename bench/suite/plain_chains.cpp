#include "bench/suite/plain_elements.hpp"
#include "bench/suite/plain_loops.hpp"

#include <numbers>
#include <random>

namespace eltjit::bench::plain {
namespace {

constexpr float root_half = std::numbers::sqrt2_v<float> / 2;

float logistic(float x) { return 1 / (1 + std::exp(-x)); }
float normal_cdf(float x) { return (1 + std::erf(x * root_half)) / 2; }

std::vector<float> gates_of(const core::Problem& problem, const float* s) {
  std::vector<float> gates(problem.dims[0] * problem.dims[1]);
  std::transform(s, s + gates.size(), gates.begin(), logistic);
  return gates;
}

template <class T>
void swiglu_loop(const core::Problem& problem, void* const* arguments) {
  each(length_of<T>(problem), [p = typed<T, 3>(arguments)](Index i) {
    put(p[2][i], get(p[0][i]) * logistic(get(p[0][i])) * get(p[1][i]));
  });
}

template <class T>
void swiglu_backward_loop(const core::Problem& problem, void* const* arguments) {
  each(length_of<T>(problem), [p = typed<T, 5>(arguments)](Index i) {
    const float a = get(p[0][i]);
    const float dz = get(p[2][i]);
    const float gate = logistic(a);
    put(p[3][i], dz * get(p[1][i]) * gate * (1 + a * (1 - gate)));
    put(p[4][i], dz * a * gate);
  });
}

struct Cell {
  float input, forget, candidate, output, state;
};

// Calls `body(cell, index among the gates, index in the state)`.
template <class Body>
void each_cell(const core::Problem& problem, void* const* arguments, Body body) {
  const auto p = typed<float, 5>(arguments);
  for (Index row = 0; row < problem.dims[0]; ++row) {
    each(problem.dims[1], [&](Index column) {
      const Index g = row * problem.tensors[0].strides[0] + column;
      const Index i = row * problem.dims[1] + column;
      Cell cell{logistic(p[0][g]), logistic(p[1][g]), std::tanh(p[2][g]), logistic(p[3][g]), 0};
      cell.state = cell.forget * p[4][i] + cell.input * cell.candidate;
      body(cell, g, i);
    });
  }
}

}  // namespace

void normalise_images(const core::Problem& problem, void* const* arguments) {
  const auto p = typed<float, 3>(arguments + 1);
  const Index pixels = problem.dims[2] * problem.dims[3];
  const std::array mean{p[0][0], p[0][1], p[0][2]};
  const std::array scale{p[1][0], p[1][1], p[1][2]};
  for (Index n = 0; n < problem.dims[0]; ++n) {
    const std::uint8_t* x = static_cast<const std::uint8_t*>(arguments[0]) + n * 3 * pixels;
    float* z = p[2] + n * 3 * pixels;
    each(pixels, [=](Index i) {
      z[i] = (get(x[3 * i]) - mean[0]) * scale[0];
      z[pixels + i] = (get(x[3 * i + 1]) - mean[1]) * scale[1];
      z[2 * pixels + i] = (get(x[3 * i + 2]) - mean[2]) * scale[2];
    });
  }
}

void dropout(const core::Problem& problem, void* const* arguments) {
  static std::mt19937 random;
  std::bernoulli_distribution is_dropped(dropout_rate);
  const auto p = typed<float, 3>(arguments);
  for (Index i = 0, count = length_of<float>(problem); i < count; ++i) {
    p[2][i] = is_dropped(random) ? 0 : p[0][i] * (1 / (1 - dropout_rate));
  }
}

// Each angle's sine and cosine serve all heads.
void rotary_embedding(const core::Problem& problem, void* const* arguments) {
  const Index heads = problem.dims[0];
  const Index tokens = problem.dims[1];
  const Index half = problem.dims[2];
  std::vector<float> frequencies(half), sines(half), cosines(half);
  for (Index i = 0; i < half; ++i) frequencies[i] = std::pow(rotary_base, -static_cast<float>(i) / half);
  for (Index token = 0; token < tokens; ++token) {
    for (Index i = 0; i < half; ++i) sincosf(token * frequencies[i], &sines[i], &cosines[i]);
    for (Index head = 0; head < heads; ++head) {
      const Index row = (head * tokens + token) * 2 * half;
      each(half,
           [=, x = static_cast<const float*>(arguments[0]) + row, z = static_cast<float*>(arguments[2]) + row,
            sine = sines.data(), cosine = cosines.data()](Index i) {
             z[i] = x[i] * cosine[i] - x[half + i] * sine[i];
             z[half + i] = x[half + i] * cosine[i] + x[i] * sine[i];
           });
    }
  }
}

void causal_mask(const core::Problem& problem, void* const* arguments) {
  const auto p = typed<float, 2>(arguments);
  const Index width = problem.dims[2];
  for (Index row = 0; row < problem.dims[0] * problem.dims[1]; ++row) {
    const Index seen = std::min(row % problem.dims[1] + 1, width);
    each(seen, [=](Index i) { p[1][row * width + i] = p[0][row * width + i]; });
    std::fill(p[1] + row * width + seen, p[1] + (row + 1) * width, -INFINITY);
  }
}

void se_block(const core::Problem& problem, void* const* arguments) {
  const auto p = typed<float, 4>(arguments);
  const std::vector<float> gates = gates_of(problem, p[1]);
  each_place(problem.tensors[0], p[3], [x = p[0], gate = gates.data(), skip = p[2], z = p[3]](Place at) {
    const float sum = x[at.element] * gate[at.channel] + skip[at.element];
    z[at.element] = sum <= 0 ? 0 : sum;
  });
}

void se_block_backward(const core::Problem& problem, void* const* arguments) {
  const auto p = typed<float, 7>(arguments);
  const std::vector<float> gates = gates_of(problem, p[1]);
  const std::vector<double> sums = channel_sums(
      problem.tensors[0],
      [x = p[0], gate = gates.data(), skip = p[2], dz = p[3], dx = p[4], dskip = p[6]](Place at) {
        const float incoming = dz[at.element];
        const float passed = x[at.element] * gate[at.channel] + skip[at.element] > 0 ? incoming : 0;
        dskip[at.element] = passed;
        dx[at.element] = passed * gate[at.channel];
        return passed * x[at.element];
      });
  each(std::ssize(sums), [&](Index i) { p[5][i] = static_cast<float>(sums[i]) * gates[i] * (1 - gates[i]); });
}

void bias_gelu(const core::Problem& problem, void* const* arguments) {
  const auto p = typed<float, 3>(arguments);
  const Index width = problem.dims[problem.rank - 1];
  for (Index row = 0; row < length_of<float>(problem); row += width) {
    each(width, [=](Index i) {
      const float x = p[0][row + i] + p[1][i];
      p[2][row + i] = x * normal_cdf(x);
    });
  }
}

void bias_gelu_backward(const core::Problem& problem, void* const* arguments) {
  const auto p = typed<float, 5>(arguments);
  std::vector<double> sums(length_of<float>(problem));
  const Index count = problem.tensors[0].bytes / Index{sizeof(float)};
  for (Index row = 0; row < count; row += std::ssize(sums)) {
    each(std::ssize(sums), [&](Index i) {
      const float x = p[0][row + i] + p[1][i];
      const float density = std::exp(-x * x / 2) * root_half * std::numbers::inv_sqrtpi_v<float>;
      sums[i] += p[3][row + i] = p[2][row + i] * (normal_cdf(x) + x * density);
    });
  }
  std::ranges::copy(sums, p[4]);
}

void masked_scores(const core::Problem& problem, void* const* arguments) {
  const auto p = typed<float, 3>(arguments);
  const Index rows = problem.dims[1] * problem.dims[2];
  const Index width = problem.dims[3];
  for (Index n = 0; n < problem.dims[0]; ++n) {
    for (Index row = n * rows; row < (n + 1) * rows; ++row) {
      each(width, [=](Index i) { p[2][row * width + i] = p[0][row * width + i] / 8 + p[1][n * width + i]; });
    }
  }
}

void masked_scores_backward(const core::Problem& problem, void* const* arguments) {
  each(length_of<float>(problem), [p = typed<float, 4>(arguments)](Index i) { p[3][i] = p[2][i] / 8; });
}

Loop swiglu(DType type) { return type == DType::bf16 ? swiglu_loop<Bf16> : swiglu_loop<float>; }

Loop swiglu_backward(DType type) {
  return type == DType::bf16 ? swiglu_backward_loop<Bf16> : swiglu_backward_loop<float>;
}

void lstm_cell(const core::Problem& problem, void* const* arguments) {
  each_cell(problem, arguments,
            [out = typed<float, 2>(arguments + 5)](const Cell& cell, Index /*gate*/, Index i) {
              out[0][i] = cell.state;
              out[1][i] = cell.output * std::tanh(cell.state);
            });
}

void lstm_cell_backward(const core::Problem& problem, void* const* arguments) {
  const auto in = typed<float, 3>(arguments + 4);
  const auto out = typed<float, 5>(arguments + 7);
  each_cell(problem, arguments, [=](const Cell& cell, Index g, Index i) {
    const float squashed = std::tanh(cell.state);
    const float dstate = in[1][i] + in[2][i] * cell.output * (1 - squashed * squashed);
    out[0][g] = dstate * cell.candidate * cell.input * (1 - cell.input);
    out[1][g] = dstate * in[0][i] * cell.forget * (1 - cell.forget);
    out[2][g] = dstate * cell.input * (1 - cell.candidate * cell.candidate);
    out[3][g] = in[2][i] * squashed * cell.output * (1 - cell.output);
    out[4][i] = dstate * cell.forget;
  });
}

void adam_step(const core::Problem& problem, void* const* arguments) {
  const auto p = typed<float, 5>(arguments);
  each(length_of<float>(problem), [weight = p[0], m = p[1], v = p[2], g = p[3], rate = *p[4]](Index i) {
    m[i] = m[i] * 0.9F + g[i] * 0.1F;
    v[i] = v[i] * 0.999F + g[i] * g[i] * 0.001F;
    weight[i] -= m[i] / (std::sqrt(v[i]) + 1e-8F) * rate;
  });
}

}  // namespace eltjit::bench::plain
