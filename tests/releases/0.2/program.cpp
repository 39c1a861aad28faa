// Frozen: a user's program that uses what release 0.2 added to the C++ API, and checks what it gets.
#include <eltjit/eltjit.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <vector>

using namespace eltjit;
using namespace std;

namespace {

using Floats = vector<float>;
int failures = 0;

void expect(bool holds, int line) {
  if (!holds) cerr << "program.cpp:" << line << " failed\n";
  failures += holds ? 0 : 1;
}
#define EXPECT(...) expect((__VA_ARGS__), __LINE__)

bool near(const Floats& a, const Floats& b) {
  return ranges::equal(a, b, [](float x, float y) { return std::abs(x - y) <= 1e-5F * (1 + std::abs(y)); });
}

// A function of the rows {0, 1, 2} and {3, 5, 4}.
template <class Function>
Floats of_rows(Function function, int64_t columns = 3, const Options& options = {}) {
  const Floats x{0, 1, 2, 3, 5, 4};
  Floats z(static_cast<size_t>(2 * columns));
  Program p;
  p.output({DType::f32, {2, columns}}, function(p.input({DType::f32, {2, 3}})));
  compile(p, options).run(x.data(), z.data());
  return z;
}

void reductions() {
  EXPECT(of_rows([](const Value& v) { return reduce_sum(v, {-1}); }, 1) == Floats{3, 12});
  EXPECT(of_rows([](const Value& v) { return reduce_max(v, {1}); }, 1) == Floats{2, 5});
  EXPECT(of_rows([](const Value& v) { return v - reduce_min(v, {0}); }) == Floats{0, 0, 0, 3, 4, 2});
  EXPECT(of_rows([](const Value& v) { return mean(v, vector<int>{0, 1}); }, 1) == Floats{2.5, 2.5});
  EXPECT(near(of_rows([](const Value& v) { return logsumexp(v, {1}); }, 1), {2.407606F, 5.407606F}));
  EXPECT(near(of_rows([](const Value& v) { return softmax(v, {1}); }, 3, {.accuracy = Accuracy::native}),
              of_rows([](const Value& v) { return exp(log_softmax(v, {1})); })));
  EXPECT(near(of_rows([](const Value& v) { return layer_norm(v, {1}, 1.0 / 3); }), {-1, 0, 1, -1, 1, 0}));
  EXPECT(near(of_rows([](const Value& v) { return rms_norm(v, {1}, 1e-6); }),
              of_rows([](const Value& v) { return v * rsqrt(mean(v * v, {-1}) + 1e-6F); })));
}

void operators() {
  EXPECT(of_rows([](const Value& v) { return trunc(v / -2) + ceil(v / 2) * sign(v); }) ==
         Floats{0, 1, 0, 1, 1, 0});
  EXPECT(of_rows([](const Value& v) { return floor_div(v, 2) * 2 + mod(v, 2); }) == Floats{0, 1, 2, 3, 5, 4});
  EXPECT(near(of_rows([](const Value& v) { return pow(sin(v), 2) + pow(cos(v), 2); }), Floats(6, 1)));
  EXPECT(near(of_rows([](const Value& v) { return log1p(expm1(v)); }), {0, 1, 2, 3, 5, 4}));
  EXPECT(near(of_rows([](const Value& v) { return elu(v, 1) - mish(v) + v * tanh(softplus(v)); }),
              {0, 1, 2, 3, 5, 4}));
}

void types() {
  const Desc integers{DType::s64, {2}};
  const vector<int64_t> x{(int64_t{1} << 53) + 1, -7};
  vector<int64_t> z(2);
  vector<double> thirds(2);
  vector<int32_t> bits(2);
  vector<uint8_t> small(2);
  bool is_positive[2];
  Program p;
  const Value v = p.input(integers);
  EXPECT(v.type() == DType::s64 && (v > 0).type() == DType::boolean && (v / 2).type() == DType::f32);
  p.output(integers, v * 2 + p.index(0));
  p.output(integers.with_type(DType::f64), cast(1, DType::f64) / 3);
  p.output(integers.with_type(DType::s32), (((v & 15) | 16) ^ 1) << 2 >> 1);
  p.output(integers.with_type(DType::f8_e4m3), v);
  p.output(integers.with_type(DType::boolean), v > 0);
  compile(p).run(x.data(), z.data(), thirds.data(), bits.data(), small.data(), &is_positive[0]);
  EXPECT(z == vector<int64_t>{(int64_t{1} << 54) + 2, -13} && thirds[1] == 1.0 / 3);
  EXPECT(bits == vector<int32_t>{32, 48} && small == vector<uint8_t>{0x7e, 0xce});
  EXPECT(is_positive[0] && !is_positive[1]);
  const int64_t seven = 7;
  fill(integers).run(&seven, z.data());
  EXPECT(z == vector<int64_t>{7, 7});
}

void views_and_extents() {
  const Desc line{DType::f32, {6}};
  const Floats x{0, 1, 2, 3, 4, 5};
  Floats z(6, 9);
  copy(line.slice(0, 4, 2), line.slice(-1, 1, 2)).run(x.data(), z.data());
  EXPECT(z == Floats{9, 4, 5, 9, 9, 9});
  Program groups;
  groups.output(line.split(0, 2), reduce_max(groups.input(line.split(0, 2)), {1}));
  compile(groups).run(x.data(), z.data());
  EXPECT(z == Floats{2, 2, 2, 5, 5, 5});
  copy(Desc::strided(DType::f32, {6}, {-1}), line).run(&x.back(), z.data());
  EXPECT(z == Floats{5, 4, 3, 2, 1, 0});

  const Desc rows{DType::f32, {dynamic(0), dynamic(1)}};
  int64_t extents[] = {2, 2};
  unary(Op::neg, rows, rows).run(x.data(), z.data(), extents);
  EXPECT(z == Floats{0, -1, -2, -3, 1, 0} && rows.bind(extents).bytes() == 16);
}

void random_numbers_and_ties() {
  const Desc line{DType::f32, {3}}, one{DType::f32, {1}};
  Floats z(3);
  Program noise;
  noise.output(line, noise.uniform(0));
  compile(noise).run(z.data());
  EXPECT(z[0] == 0x6b2001p-24F && z[1] != z[2]);  // Threefry's published answer for zeros.

  Program p;
  p.output(one, reduce_max(p.input(line), {0}));
  const Floats x{1, 0, 1}, dz{4};
  compile(gradient(p, {0}), {.ties = Ties::split}).run(x.data(), dz.data(), z.data());
  EXPECT(z == Floats{2, 0, 2});
}

}  // namespace

int main() try {
  reductions();
  operators();
  types();
  views_and_extents();
  random_numbers_and_ties();
  return failures == 0 ? 0 : 1;
} catch (const exception& error) {
  cerr << error.what() << '\n';
  return 1;
}
