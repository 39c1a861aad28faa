// Frozen: a user's program that uses all of release 0.1's C++ API, and checks what it gets.
#include <eltjit/dlpack.hpp>
#include <eltjit/eltjit.hpp>
#if WITH_ONEDNN
#include <eltjit/dnnl.hpp>
#endif

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <iostream>
#include <limits>
#include <numeric>
#include <stdexcept>
#include <thread>
#include <vector>

using namespace eltjit;
using namespace std;

namespace {

using Floats = vector<float>;

constexpr float inf = numeric_limits<float>::infinity();
constexpr float not_a_number = numeric_limits<float>::quiet_NaN();
int failures = 0;

void expect(bool holds, int line) {
  if (holds) return;
  cerr << "program.cpp:" << line << " failed\n";
  ++failures;
}
#define EXPECT(...) expect((__VA_ARGS__), __LINE__)

Desc floats(const Dims& dims) { return {DType::f32, dims}; }

Floats counting(size_t count) {
  Floats values(count);
  iota(values.begin(), values.end(), 0.0F);
  return values;
}

bool is_close(const Floats& actual, const Floats& expected) {
  return equal(actual.begin(), actual.end(), expected.begin(), expected.end(),
               [](float a, float b) { return abs(a - b) <= 2e-6 * abs(b); });
}

bool throws(Error::Code code, const function<void()>& work) {
  try {
    work();
  } catch (const runtime_error& error) {
    return dynamic_cast<const Error&>(error).code() == code && *error.what() != '\0';
  }
  return false;
}

Floats evaluated(const Floats& x, const function<Value(Value)>& formula, const Options& options = {}) {
  const Desc desc = floats({ssize(x)});
  Program program;
  program.output(desc, formula(program.input(desc)));
  Floats z(x.size());
  compile(program, options).run(x.data(), z.data());
  return z;
}

void descriptors() {
  const Desc x{DType::bf16, {2, 24, 3, 5}, "nChw16c"};
  EXPECT(x.type() == DType::bf16 && x.dims() == Dims{2, 24, 3, 5} && x.strides() == Dims{480, 240, 80, 16});
  EXPECT(x.blocks().size() == 1 && x.blocks()[0] == Block{1, 16} && x.bytes() == 1920);
  EXPECT(x == Desc(DType::bf16, vector<int64_t>{2, 24, 3, 5}, " NCHW 16C") && x != x.at_axis(0));
  EXPECT(x.with_type(DType::u8).bytes() == 960 && x.dims()[1] == 24 && !x.dims().empty());
  EXPECT(accumulate(x.dims().begin(), x.dims().end(), int64_t{0}) == 34 && *x.dims().data() == 2);
  EXPECT(Desc(DType::f16, {2, 3, 4, 5}, "acdb").strides() == Dims{60, 1, 15, 3});
  EXPECT(Desc::strided(DType::s8, {4, 3}, {10, 2}).bytes() == 35 && floats({}).bytes() == 4);
  static_assert(max_rank >= 8 && static_cast<int>(DType::u8) == 4 && static_cast<int>(Op::softplus) == 33);
  static_assert(static_cast<int>(Backend::scalar) == 3 && static_cast<int>(Accuracy::fast) == 1);
}

void the_main_job() {
  const Desc x{DType::f32, {2, 20, 1, 3}, "nChw16c"}, y{DType::f32, {2, 20}, "nc"};
  const Floats a(x.bytes() / 4, 3), scale = counting(40);
  Floats expected(a.size());
  for (int i = 0; i < ssize(expected); ++i) {
    const int channel = i / 48 % 2 * 16 + i % 16;
    if (channel < 20) expected[i] = 3 * scale[i / 96 * 20 + channel];
  }
  for (const Options& options : {Options{}, Options{Backend::scalar}, Options{.accuracy = Accuracy::fast}}) {
    const Kernel mul = binary(Op::mul, x, y, x, options);
    const auto check = [&](auto way) {
      Floats z(a.size(), -1);
      way(z.data());
      EXPECT(z == expected);
    };
    check([&](float* z) { mul.run(a.data(), scale.data(), z); });
    check([&](float* z) { mul.function<const float, const float, float>()(a.data(), scale.data(), z); });
    check([&](void* z) {
      mul.run(vector<void*>{const_cast<float*>(a.data()), const_cast<float*>(scale.data()), z});
    });
    EXPECT(!mul.explain().empty() && (!options.backend || mul.backend() == Backend::scalar));
  }
}

void broadcast_and_views() {
  const Floats x = counting(6), k{10, 20};
  Floats z(6);
  binary(Op::add, floats({2, 3}), floats({2}).at_axis(0), floats({2, 3})).run(x.data(), k.data(), z.data());
  EXPECT(z == Floats{10, 11, 12, 23, 24, 25});
  binary(Op::sub, floats({3, 2}), floats({2}), floats({3, 2})).run(x.data(), k.data(), z.data());
  EXPECT(z == Floats{-10, -19, -8, -17, -6, -15});
  eltjit::copy(floats({2, 3}), {DType::f32, {2, 3}, "ba"}).run(x.data(), z.data());
  EXPECT(z == Floats{0, 3, 1, 4, 2, 5});
  const float seven = 7;
  eltjit::fill(Desc::strided(DType::f32, {3}, {2})).run(&seven, z.data());
  EXPECT(z == Floats{7, 3, 7, 4, 7, 5});
  unary(Op::neg, floats({6}), floats({6})).run(z.data(), z.data());
  EXPECT(z == Floats{-7, -3, -7, -4, -7, -5});
}

template <class T>
vector<T> stored(DType type, const Floats& x) {
  vector<T> z(x.size());
  eltjit::copy(floats({ssize(x)}), {type, {ssize(x)}}).run(x.data(), z.data());
  return z;
}

void types() {
  EXPECT(stored<int8_t>(DType::s8, {0.5F, 1.5F, -300, inf, not_a_number}) ==
         vector<int8_t>{0, 2, -128, 127, 0});
  EXPECT(stored<uint8_t>(DType::u8, {-1, 2.5F, 300}) == vector<uint8_t>{0, 2, 255});
  EXPECT(stored<uint16_t>(DType::bf16, {1, 1.01171875F}) == vector<uint16_t>{0x3F80, 0x3F82});
  EXPECT(stored<uint16_t>(DType::f16, {-2, 1e6F}) == vector<uint16_t>{0xC000, 0x7C00});

  // Bytes are floats once they are loaded, and are filled from a float.
  const Desc bytes{DType::u8, {2}};
  const vector<uint8_t> x{200, 7};
  Floats z(2);
  Program program;
  const Value v = program.input(bytes);
  program.output(floats({2}), (v + v) / 4 - v);
  compile(program).run(x.data(), z.data());
  EXPECT(z == Floats{-100, -3.5F});
  const float value = 9;
  vector<uint8_t> filled(2);
  eltjit::fill(bytes).run(&value, filled.data());
  EXPECT(filled == vector<uint8_t>{9, 9});
}

void exact_operators() {
  const Floats x{-2.5F, 0, 4};
  EXPECT(evaluated(x, [](const Value& v) { return (v + 1) * 2.0 - v / 4.0F; }) == Floats{-2.375F, 2, 9});
  EXPECT(evaluated(x, [](Value v) { return (((v += 1) -= 3U) *= 2L) /= short{4}; }) == Floats{-2.25F, -1, 1});
  EXPECT(evaluated(x, [](const Value& v) { return -v + neg(v) + abs(v) + sqrt(v * v); }) == Floats{10, 0, 0});
  EXPECT(evaluated(x, [](const Value& v) { return min(v, 1) + max(v, -1) + clamp(v, -2, 3); }) ==
         Floats{-5.5F, 0, 8});
  EXPECT(evaluated(x, [](const Value& v) { return floor(v) + round(v) + fma(v, v, 1); }) ==
         Floats{2.25F, 1, 25});
  EXPECT(evaluated(x, [](const Value& v) { return relu(v) + leaky_relu(v, 0.5); }) == Floats{-1.25F, 0, 8});
  EXPECT(evaluated(x, [](const Value& v) { return leaky_relu(v); }) == Floats{-2.5F * 0.01F, 0, 4});
  EXPECT(evaluated(x, [](const Value& v) {
           return call(Op::add, vector<Value>{v, call(Op::neg, {v})}) + Value();
         }) == Floats(3));

  // Comparisons and whole constants are numbers like any other.
  EXPECT(evaluated(x, [](const Value& v) { return (v < 0) + (v <= 0) + (v != 4); }) == Floats{3, 2, 0});
  EXPECT(evaluated(x, [](const Value& v) { return ((v > 0) - (v < 0)) / 2 + -(v == 0); }) ==
         Floats{-0.5F, -1, 0.5F});
  EXPECT(evaluated(x, [](const Value& v) { return (v >= 0) * 0.1 + max(v > 0, v < 0); }) ==
         Floats{1, 0.1F, 1.1F});
  EXPECT(evaluated(x, [](const Value& v) { return select(v, 1, 2) / 4; }) == Floats{0.25F, 0.5F, 0.25F});
  EXPECT(evaluated(x, [](const Value& v) { return select(v > 0, 65536, 1) * 65536; }) ==
         Floats{65536, 65536, 0x1p32F});
  EXPECT(evaluated(x, [](const Value& v) { return v + Value(1) / 2 + true; }) == Floats{-1, 1.5F, 5.5F});
  EXPECT(evaluated({3}, [](const Value& v) { return v * 0.1; }) == Floats{3 * 0.1F});
  EXPECT(evaluated({0.1F}, [](const Value& v) { return v == 0.1; }) == Floats{1});
  EXPECT(evaluated({0x1p24F}, [](const Value& v) { return v + 1 - v; }) == Floats{0});
  EXPECT(isnan(evaluated({not_a_number}, [](const Value& v) { return min(1, v); })[0]));
}

void functions() {
  const double x = 0.75, logistic = 1 / (1 + exp(-x)), normal = x * (1 + erf(x / sqrt(2.0))) / 2;
  const vector<tuple<Op, Value (*)(const Value&), double>> rows{
      {Op::rsqrt, rsqrt, pow(x, -0.5)},
      {Op::exp, eltjit::exp, exp(x)},
      {Op::log, eltjit::log, log(x)},
      {Op::erf, eltjit::erf, erf(x)},
      {Op::tanh, eltjit::tanh, tanh(x)},
      {Op::sigmoid, sigmoid, logistic},
      {Op::silu, silu, x * logistic},
      {Op::gelu, gelu, normal},
      {Op::gelu_erf, gelu_erf, normal},
      {Op::gelu_tanh, gelu_tanh, x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * pow(x, 3)))) / 2},
      {Op::hardsigmoid, hardsigmoid, 0.625},
      {Op::hardswish, hardswish, x * 0.625},
      {Op::softplus, softplus, log1p(exp(x))}};
  for (const auto& [op, named, expected] : rows) {
    Floats z{0.75F};
    unary(op, floats({1}), floats({1})).run(z.data(), z.data());
    EXPECT(is_close(z, {static_cast<float>(expected)}) && evaluated({0.75F}, named) == z);
  }
  // The standard library's functions and operators are still found beside eltjit's.
  EXPECT(pow(2, 3) + ceil(0.5F) + trunc(1.5) + sin(0) + cos(0.0F) + expm1(0) == 11 &&
         (1 << 3 | (~0 & 1)) == 9);
}

void sums_and_gradients() {
  const Desc matrix = floats({2, 3}), row = floats({1, 3});
  const Floats x = counting(6), w{1, 2, 3}, dz(6, 1), dtotal{2};
  Program program;
  const Value a = program.input(matrix), b = program.input(row);
  program.output(matrix, a * b);
  program.sum(floats({}), b);
  Floats z(6), total(1), dx(6), dw(3);
  compile(program).run(x.data(), w.data(), z.data(), total.data());
  EXPECT(z == Floats{0, 2, 6, 3, 8, 15} && total == Floats{12});

  const Program moved = std::move(program);
  program = moved;
  compile(gradient(program, {1, 0})).run(x.data(), w.data(), dz.data(), dtotal.data(), dw.data(), dx.data());
  EXPECT(dw == Floats{7, 9, 11} && dx == Floats{1, 2, 3, 1, 2, 3});
  compile(gradient(moved, vector{1})).run(x.data(), nullptr, dz.data(), dtotal.data(), dw.data());
  EXPECT(dw == Floats{7, 9, 11});

  unary_backward(Op::relu, matrix, matrix, matrix)
      .run(Floats{-1, 1, -2, 2, -3, 3}.data(), x.data(), dx.data());
  EXPECT(dx == Floats{0, 1, 0, 3, 0, 5});
  binary_backward(Op::mul, matrix, row, matrix, nullopt, row).run(x.data(), w.data(), dz.data(), dw.data());
  EXPECT(dw == Floats{3, 5, 7});
  for (const auto& [ties, share] : {pair{Ties::first, 1.0F}, {Ties::second, 0.0F}, {Ties::split, 0.5F}}) {
    Floats first(3), second(3);
    binary_backward(Op::max, row, row, row, row, row, {nullopt, Accuracy::accurate, ties})
        .run(w.data(), w.data(), dz.data(), first.data(), second.data());
    EXPECT(first == Floats(3, share) && second == Floats(3, 1 - share));
  }
}

void threads() {
  const Desc x = floats({1 << 18});
  Floats z(1 << 18, 1);
  const Kernel add = binary(Op::add, x, x, x);
  add.run(z.data(), z.data(), z.data());
  const auto pool = [](int count, const function<void(size_t)>& task) {
    const jthread other([&] {
      for (int i = 1; i < count; i += 2) task(i);
    });
    for (int i = 0; i < count; i += 2) task(i);
  };
  add.run_on(pool, z.data(), z.data(), z.data());
  add.run_on(pool, vector<void*>(3, z.data()));
  EXPECT(z == Floats(1 << 18, 8));
}

void errors() {
  using Code = Error::Code;
  Floats x(5);
  const Kernel negate = unary(Op::neg, floats({4}), floats({4}));
  EXPECT(throws(Code::invalid_argument, [] { Desc(DType::f32, {2, 3}, "nchw"); }));
  EXPECT(throws(Code::invalid_argument, [] { floats({-1}); }));
  EXPECT(throws(Code::limit_exceeded, [] { floats({1L << 40, 1L << 40}); }));
  EXPECT(throws(Code::invalid_argument, [] { binary(Op::add, floats({2}), floats({3}), floats({3})); }));
  EXPECT(throws(Code::invalid_argument, [&] { negate.run(x.data()); }));
  EXPECT(throws(Code::invalid_argument, [&] { negate.run(x.data(), nullptr); }));
  EXPECT(throws(Code::invalid_argument, [&] { negate.run(x.data(), &x[1]); }));
  EXPECT(throws(Code::invalid_argument, [&] { negate.function<double, float>(); }));
  static_assert(Code::unsupported != Code::out_of_memory && Code::internal != Code::unsupported);
}

void cache() {
  set_cache_capacity(0);
  set_cache_capacity(1 << 20);
  const CacheStats before = cache_stats();
  for (int i = 0; i < 3; ++i) eltjit::fill(floats({77}));
  const auto [hits, misses, evictions, kernels, bytes, capacity] = cache_stats();
  EXPECT(hits == before.hits + 2 && misses == before.misses + 1 && evictions == before.evictions);
  EXPECT(kernels == 1 && bytes > 0 && capacity == 1 << 20);
}

void other_libraries() {
  Floats data = counting(8);
  int64_t shape[] = {2, 3}, strides[] = {1, 2};
  const DLTensor tensor{data.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape, strides, 8};
  EXPECT(from_dlpack(tensor) == Desc::strided(DType::f32, {2, 3}, {1, 2}) && data_of(tensor) == &data[2]);
#if WITH_ONEDNN
  const dnnl::memory::desc theirs({2, 24, 3, 5}, dnnl::memory::data_type::s8,
                                  dnnl::memory::format_tag::nChw8c);
  const Desc ours(DType::s8, {2, 24, 3, 5}, "aBcd8b");
  EXPECT(from_dnnl(theirs) == ours && to_dnnl(ours) == theirs);
#endif
}

}  // namespace

int main() {
  for (const auto part : {descriptors, the_main_job, broadcast_and_views, types, exact_operators, functions,
                          sums_and_gradients, threads, errors, cache, other_libraries}) {
    part();
  }
  return failures == 0 ? 0 : 1;
}
