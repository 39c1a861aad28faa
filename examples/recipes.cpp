// Compiles the code of docs/recipes.md, and checks each recipe against loops in double.
#include <eltjit/eltjit.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <random>
#include <utility>
#include <vector>

namespace {

using namespace eltjit;

#include "recipes.inc"

using Floats = std::vector<float>;
using Index = std::int64_t;
using Formula = std::function<double(Index)>;

int failures = 0;

Floats random_floats(Index count) {
  static std::minstd_rand random;
  Floats values(count);
  for (float& value : values) value = std::uniform_real_distribution<float>(-2, 2)(random);
  return values;
}

// A recipe gets generated code wherever a plain copy does.
Kernel generated(const Kernel& kernel) {
  const Desc probe(DType::f32, {1});
  if (kernel.backend() > copy(probe, probe).backend()) {
    std::printf("FALLBACK: %s\n", kernel.explain().c_str());
    ++failures;
  }
  return kernel;
}

Kernel kernel_of(const Program& program) { return generated(compile(program)); }

void expect(const char* name, const Floats& actual, const Formula& expected) {
  Index i = 0;
  while (i < std::ssize(actual) && std::abs(actual[i] - expected(i)) <= 1e-4) ++i;
  if (i == std::ssize(actual)) {
    std::printf("%s: ok\n", name);
  } else {
    std::printf("%s: WRONG, element %td is %g, not %g\n", name, i, actual[i], expected(i));
    ++failures;
  }
}

// Over the run of `length` elements that holds element i.
double sum_around(Index i, Index length, const Formula& term) {
  double sum = 0;
  for (Index j = i - i % length; j < i - i % length + length; ++j) sum += term(j);
  return sum;
}

double softmax_at(Index i, Index length, const Formula& x) {
  return std::exp(x(i)) / sum_around(i, length, [&](Index j) { return std::exp(x(j)); });
}

double variance_around(Index i, Index length, const Formula& x) {
  const double centre = sum_around(i, length, x) / length;
  return sum_around(i, length, [&](Index j) { return std::pow(x(j) - centre, 2); }) / length;
}

double normalised_at(Index i, Index length, const Formula& x) {
  return (x(i) - sum_around(i, length, x) / length) / std::sqrt(variance_around(i, length, x) + 1e-5);
}

Formula elements_of(const Floats& values) {
  return [&values](Index i) { return values[i]; };
}

constexpr Index rows = 6, length = 37;
const Desc matrix(DType::f32, {rows, length}), columns(DType::f32, {length});

void check_softmax() {
  const Floats x = random_floats(rows * length), dz = random_floats(rows * length);
  const Formula input = elements_of(x);
  Floats z(x.size()), dx(x.size()), loss(rows);
  kernel_of(log_softmax_rows(matrix)).run(x.data(), z.data());
  expect("log-softmax", z, [&](Index i) { return std::log(softmax_at(i, length, input)); });

  kernel_of(causal_softmax(matrix, 0.5F)).run(x.data(), z.data());
  expect("causal mask", z, [&](Index i) {
    return softmax_at(i, length, [&](Index j) { return j % length <= j / length ? x[j] / 2 : -INFINITY; });
  });

  const std::vector<std::int32_t> labels{0, 36, 5, 16, 5, 31};
  kernel_of(cross_entropy(matrix)).run(x.data(), x.data(), labels.data(), loss.data());
  expect("cross-entropy", loss,
         [&](Index row) { return -std::log(softmax_at(row * length + labels[row], length, input)); });

  kernel_of(softmax_rows(matrix)).run(x.data(), z.data());
  expect("softmax", z, [&](Index i) { return softmax_at(i, length, input); });

  kernel_of(softmax_backward_from_result(matrix))
      .run(static_cast<float*>(nullptr), z.data(), dz.data(), dx.data());
  expect("softmax, backward", dx, [&](Index i) {
    return sum_around(i, length, [&](Index j) { return dz[j] * z[j] * ((i == j ? 1 : 0) - z[i]); });
  });
}

void check_row_norms() {
  const Floats x = random_floats(rows * length), other = random_floats(rows * length);
  const Floats gain = random_floats(length), bias = random_floats(length);
  const Formula input = elements_of(x);
  Floats z(x.size()), sum(x.size()), dgain(length), dbias(length);
  kernel_of(layer_norm_rows(matrix, columns)).run(x.data(), gain.data(), bias.data(), z.data());
  expect("layer norm", z,
         [&](Index i) { return normalised_at(i, length, input) * gain[i % length] + bias[i % length]; });

  kernel_of(add_and_rms_norm(matrix, columns)).run(x.data(), other.data(), gain.data(), sum.data(), z.data());
  expect("RMS norm's sum", sum, [&](Index i) { return x[i] + other[i]; });
  expect("RMS norm", z, [&](Index i) {
    const double squares = sum_around(i, length, [&](Index j) { return sum[j] * sum[j]; });
    return sum[i] / std::sqrt(squares / length + 1e-6) * gain[i % length];
  });

  kernel_of(layer_norm_backward(matrix, columns))
      .run(x.data(), gain.data(), bias.data(), other.data(), z.data(), dgain.data(), dbias.data());
  expect("layer norm, dx", z, [&](Index i) {
    const auto loss = [&](double step) {
      const Formula moved = [&](Index j) { return x[j] + (j == i ? step : 0); };
      return sum_around(
          i, length, [&](Index j) { return normalised_at(j, length, moved) * gain[j % length] * other[j]; });
    };
    return (loss(1e-5) - loss(-1e-5)) / 2e-5;
  });
  const auto column_sums = [](const Formula& term) {
    return [=](Index column) {
      return sum_around(0, rows, [&](Index row) { return term(row * length + column); });
    };
  };
  expect("layer norm, dgain", dgain,
         column_sums([&](Index i) { return other[i] * normalised_at(i, length, input); }));
  expect("layer norm, dbias", dbias, column_sums(elements_of(other)));
}

constexpr Index images = 2, channels = 32, pixels = 15;

Desc blocked(Index count = channels) { return {DType::f32, {images, count, 3, 5}, "nChw16c"}; }

// The elements of a tensor in logical order.
Floats in_order(const Floats& values, const Desc& desc = blocked()) {
  const Desc plain(DType::f32, desc.dims());
  Floats ordered(plain.bytes() / sizeof(float));
  copy(desc, plain).run(values.data(), ordered.data());
  return ordered;
}

void check_channel_norms() {
  const Floats x = random_floats(images * channels * pixels), ordered = in_order(x);
  const Floats gain = random_floats(channels), bias = random_floats(channels);
  const Formula input = elements_of(ordered);
  const auto affine = [&](Index i, double value) {
    return value * gain[i / pixels % channels] + bias[i / pixels % channels];
  };
  Floats z(x.size()), means(channels), variances(channels);

  kernel_of(instance_norm(blocked())).run(x.data(), z.data());
  expect("instance norm", in_order(z), [&](Index i) { return normalised_at(i, pixels, input); });

  kernel_of(group_norm_silu(blocked(), 4)).run(x.data(), gain.data(), bias.data(), z.data());
  expect("group norm", in_order(z), [&](Index i) {
    const double y = affine(i, normalised_at(i, channels / 4 * pixels, input));
    return y / (1 + std::exp(-y));
  });

  kernel_of(batch_norm_relu(blocked()))
      .run(x.data(), gain.data(), bias.data(), z.data(), means.data(), variances.data());
  constexpr Index count = images * pixels;
  const Formula by_channel = [&](Index j) {
    return ordered[(j / pixels % images * channels + j / count) * pixels + j % pixels];
  };
  expect("batch norm's means", means,
         [&](Index c) { return sum_around(c * count, count, by_channel) / count; });
  expect("batch norm's variances", variances,
         [&](Index c) { return variance_around(c * count, count, by_channel); });
  expect("batch norm", in_order(z), [&](Index i) {
    const Index c = i / pixels % channels;
    return std::max(affine(i, (ordered[i] - means[c]) / std::sqrt(variances[c] + 1e-5)), 0.0);
  });
}

void check_concatenation() {
  const Floats a = random_floats(images * channels * pixels), b = random_floats(images * channels * pixels);
  const auto joined = [first = in_order(a)](const Floats& second, Index count) {
    return [=](Index i) {
      const Index image = i / pixels / (channels + count), within = i % ((channels + count) * pixels);
      return within < channels * pixels ? first[image * channels * pixels + within]
                                        : second[(image * count - channels) * pixels + within];
    };
  };
  Floats z(2 * a.size());
  kernel_of(concatenate_two(blocked(), blocked(2 * channels))).run(a.data(), b.data(), z.data(), z.data());
  expect("equal parts", in_order(z, blocked(2 * channels)), joined(in_order(b), channels));

  const Desc whole = blocked(channels + 5);
  generated(copy_part(blocked(), whole, 0)).run(a.data(), z.data());
  generated(copy_part(blocked(5), whole, channels)).run(b.data(), z.data());
  expect("unequal parts", in_order(z, whole), joined(in_order(b, blocked(5)), 5));
}

void check_rotary_embedding() {
  constexpr Index tokens = 5, half = 24, first = 7;
  const Floats x = random_floats(3 * tokens * 2 * half);
  Floats z(x.size());
  kernel_of(rotary_embedding({DType::f32, {3, tokens, 2 * half}}, 10'000))
      .run(x.data(), x.data(), &first, z.data(), z.data());
  expect("rotary embedding", z, [&](Index i) {
    const Index position = first + i / (2 * half) % tokens;
    const double angle = position * std::pow(10'000, -static_cast<double>(i % half) / half);
    return x[i] * std::cos(angle) + (i / half % 2 == 0 ? -x[i + half] : x[i - half]) * std::sin(angle);
  });
}

void check_dropout() {
  const Desc desc(DType::f32, {100, 100});
  const Floats x = random_floats(10'000), dz = random_floats(10'000);
  const std::int64_t seed = 2;
  Floats z(x.size()), dx(x.size());
  kernel_of(dropout(desc, 0.25F)).run(x.data(), &seed, z.data());
  expect("dropout", z, [&](Index i) { return z[i] == 0 ? 0 : x[i] / 0.75; });
  // 200 is over four standard deviations.
  const bool is_fair = std::abs(std::ranges::count(z, 0.0F) - 2500) < 200;
  expect("dropout's rate", {is_fair ? 1.0F : 0.0F}, [](Index) { return 1; });
  kernel_of(gradient(dropout(desc, 0.25F), {0})).run(x.data(), &seed, dz.data(), dx.data());
  expect("dropout, backward", dx, [&](Index i) { return z[i] == 0 ? 0 : dz[i] / 0.75; });
}

// Calls `visit(element, place in the window)` for the real elements under output i of 3x3 windows on planes.
template <class Visit>
void in_window(Index i, Index side, Index stride, Visit visit) {
  const Index count = (side - 1) / stride + 1;
  for (Index place = 0; place < 9; ++place) {
    const Index row = i / count % count * stride + place / 3 - 1, column = i % count * stride + place % 3 - 1;
    if (std::min(row, column) >= 0 && std::max(row, column) < side)
      visit((i / count / count * side + row) * side + column, place);
  }
}

void check_windows() {
  const Desc image(DType::f32, {1, 3, 9, 9}), half(DType::f32, {1, 3, 5, 5});
  const Floats x = random_floats(243), weights = random_floats(27);
  const float one = 1;
  Floats small(75), z(243), large(972);
  kernel_of(max_pooling(image, half)).run(x.data(), small.data());
  expect("max pooling", small, [&](Index i) {
    float largest = -INFINITY;
    in_window(i, 9, 2, [&](Index j, Index) { largest = std::max(largest, x[j]); });
    return largest;
  });
  kernel_of(average_pooling(image, half)).run(x.data(), &one, small.data());
  expect("average pooling", small, [&](Index i) {
    double sum = 0, count = 0;
    in_window(i, 9, 2, [&](Index j, Index) { sum += x[j], ++count; });
    return sum / count;
  });
  kernel_of(depthwise(image, {DType::f32, {1, 3, 1, 1, 3, 3}})).run(x.data(), weights.data(), z.data());
  expect("depthwise", z, [&](Index i) {
    double sum = 0;
    in_window(i, 9, 1, [&](Index j, Index place) { sum += x[j] * weights[i / 81 * 9 + place]; });
    return std::max(sum, 0.0);
  });
  kernel_of(bilinear(image, {DType::f32, {1, 3, 18, 18}})).run(x.data(), large.data());
  expect("bilinear", large, [&](Index i) {
    const auto share = [](Index to, Index from) {
      return std::max(1 - std::abs(std::clamp(to / 2.0 - 0.25, 0.0, 8.0) - from), 0.0);
    };
    return sum_around(i / 324 * 81, 81,
                      [&](Index j) { return x[j] * share(i / 18 % 18, j / 9 % 9) * share(i % 18, j % 9); });
  });
}

void check_tables() {
  const Floats x = random_floats(rows * length);
  const auto at = [&](Index row, Index column) {
    return row < 0 || row >= rows || column < 0 || column >= length ? 0 : x[row * length + column];
  };
  Floats wide(rows * (length + 4)), z(x.size());
  kernel_of(reflect(matrix, 2)).run(x.data(), wide.data());
  expect("reflection", wide, [&](Index i) {
    const Index column = std::abs(i % (length + 4) - 2);
    return at(i / (length + 4), column < length ? column : 2 * (length - 1) - column);
  });
  kernel_of(laplacian(matrix)).run(x.data(), z.data());
  expect("stencil", z, [&](Index i) {
    const Index r = i / length, c = i % length;
    return at(r - 1, c) + at(r + 1, c) + at(r, c - 1) + at(r, c + 1) - 4 * at(r, c);
  });
  const std::vector<std::int64_t> ids{5, 0, 0, 3, 1, 5};
  kernel_of(embedding(matrix, rows)).run(x.data(), ids.data(), z.data());
  expect("embedding", z, [&](Index i) { return at(ids[i / length], i % length); });
  std::vector<std::int32_t> counts(4);
  kernel_of(histogram(matrix, 4, -2, 2)).run(x.data(), counts.data());
  expect("histogram", {counts.begin(), counts.end()}, [&](Index bin) {
    return std::ranges::count_if(
        x, [&](float value) { return std::floor(value + 2) == static_cast<float>(bin); });
  });
}

}  // namespace

int main() {
  check_softmax();
  check_row_norms();
  check_channel_norms();
  check_concatenation();
  check_rotary_embedding();
  check_dropout();
  check_windows();
  check_tables();
  return failures == 0 ? 0 : 1;
}
