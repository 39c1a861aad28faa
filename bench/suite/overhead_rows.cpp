// What a kernel costs before it runs: a cache hit, generation, and the size of its code.
#include "bench/suite/overhead_rows.hpp"

#include "bench/shapes.hpp"
#include "bench/suite/chains.hpp"
#include "bench/suite/onednn_reductions.hpp"
#include "core/single_ops.hpp"
#include "jit/generate.hpp"
#include "ref/onednn_compat.hpp"

#include <eltjit/dnnl.hpp>

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <random>

namespace eltjit::bench {
namespace {

namespace compat = ref::onednn;

const Dims dims{1, 512, 7, 7};

// Creates a primitive, on a layout for which oneDNN has JIT code.
template <class Primitive, class Describe>
Contender creation(Describe describe) {
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return {creation_name, describe(engine).impl_info_str(),
          [=] { const Primitive primitive(describe(engine)); }};
}

Contender binary_creation() {
  return creation<dnnl::binary>(
      [x = to_dnnl({DType::f32, dims}),
       y = to_dnnl({DType::f32, {dims[0], dims[1], 1, 1}})](const dnnl::engine& engine) {
        return compat::describe<dnnl::binary>(engine, {}, dnnl::algorithm::binary_mul, x, y, x);
      });
}

Contender tanh_creation() {
  return creation<dnnl::eltwise_forward>([x = to_dnnl({DType::f32, dims})](const dnnl::engine& engine) {
    return compat::describe_eltwise(engine, {}, {dnnl::algorithm::eltwise_tanh}, x);
  });
}

// Puts both libraries' cache capacities back.
struct Capacities {
  std::size_t own = cache_stats().capacity;
  int onednn = dnnl::get_primitive_cache_capacity();

  ~Capacities() {
    set_cache_capacity(own);
    dnnl_set_primitive_cache_capacity(onednn);
  }
};

Job ask_for_binary() {
  const Desc x(DType::f32, dims, "nChw16c");
  generated(binary(Op::mul, x, scale_of(x), x));
  return [x, y = scale_of(x)] { benchmark::DoNotOptimize(binary(Op::mul, x, y, x)); };
}

std::vector<Figure> hits_on_all_cores(const Settings& settings) {
  // Enough that starting the threads is lost in it.
  constexpr int hits = 100'000;
  const auto on_cores = [ask = ask_for_binary()](bool all) {
    return [=] {
#pragma omp parallel if (all)
      seconds_of(ask, hits);
    };
  };
  std::vector<Figure> figures =
      measure({{eltjit_name, "", on_cores(true)}, {"one core", "", on_cores(false)}}, settings.schedule);
  for (Figure& figure : figures) figure.median /= hits;
  return figures;
}

// Each operation takes the last value and one of the 32 before it, so that registers run out.
Program long_program(int operations) {
  const Desc desc(DType::f32, dims);
  Program program;
  std::vector<Value> values{program.input(desc), program.input(desc)};
  std::mt19937 random(1);
  constexpr std::array ops{Op::add, Op::mul, Op::sub, Op::max};
  for (int i = 0; i < operations; ++i) {
    const Value other = values[values.size() - 1 - random() % std::min<std::size_t>(values.size(), 32)];
    values.push_back(i % 16 == 15 ? tanh(values.back())
                                  : call(ops[random() % ops.size()], {values.back(), other}));
  }
  program.output(desc, values.back());
  return program;
}

std::vector<Figure> growth(const Settings& settings) {
  std::vector<Figure> figures =
      measure_uncached({{eltjit_name, "4,000 operations", ask_for(long_program(4000))},
                        {"ten of 400", "", ask_for(long_program(400))}},
                       settings);
  figures.back().median *= 10;
  figures.back().ratio *= 10;
  return figures;
}

std::vector<Figure> code_size(const Settings& /*settings*/) {
  std::size_t largest = 0;
  for (const Dims& shape : main_shapes()) {
    const Desc x(DType::f32, shape, "nChw16c");
    for (const Op op : {Op::add, Op::sub, Op::mul, Op::div, Op::min, Op::max}) {
      const core::Problem problem = core::resolve(core::binary_program(op, x, scale_of(x), x), {});
      for (const jit::Isa isa : {jit::Isa::avx2, jit::Isa::avx512}) {
        largest = std::max(largest, jit::generate(problem, {isa}).bytes.size());
      }
    }
  }
  const auto bytes = static_cast<double>(largest);
  return {{eltjit_name, "the largest of six operators, ten shapes and both ISAs", bytes, 1},
          {"a page", "", 4096, 4096 / bytes}};
}

}  // namespace

Job ask_for(const Program& program) {
  return [program] { generated(compile(program)); };
}

std::vector<Figure> measure_uncached(const std::vector<Contender>& contenders, const Settings& settings) {
  const ThreadCount one_thread(1);
  const Capacities restore;
  set_cache_capacity(0);
  dnnl::set_primitive_cache_capacity(0);
  return measure(contenders, settings.schedule);
}

void add_overhead_rows(Rows& rows) {
  rows.push_back(
      {"cache/hit",
       [](const Settings& settings) {
         const ThreadCount one_thread(1);
         return measure({{eltjit_name, "", ask_for_binary()}, binary_creation()}, settings.schedule);
       },
       {targets::cache_hit}});
  rows.push_back({"cache/hit-on-all-cores", hits_on_all_cores, {}});
  rows.push_back(
      {"generate/binary",
       [](const Settings& settings) {
         return measure_uncached({{eltjit_name, "", ask_for_binary()}, binary_creation()}, settings);
       },
       {targets::new_binary}});
  rows.push_back({"generate/code-size", code_size, {}, 0, true});
  for (const Workload& chain : chains()) {
    rows.push_back(
        {"generate/" + chain.name,
         [program = chain.program](const Settings& settings) {
           return measure_uncached({{eltjit_name, "", ask_for(program)}, tanh_creation()}, settings);
         },
         {}});
  }
  for (const Dims& shape : {Dims{12, 128}, Dims{128, 768}, Dims{512, 4096}}) {
    rows.push_back({name_of(shape, "generate/softmax"),
                    [x = Desc(DType::f32, shape)](const Settings& settings) {
                      Program program;
                      program.output(x, softmax(program.input(x), {-1}));
                      const ThreadCount one_thread(1);
                      const Contender rival = creation<dnnl::primitive>(
                          [md = to_dnnl(x)](const dnnl::engine& /*engine*/) { return describe_softmax(md); });
                      return measure_uncached({{eltjit_name, "", ask_for(program)}, rival}, settings);
                    },
                    {}});
  }
  rows.push_back({"generate/growth", growth, {}});
}

}  // namespace eltjit::bench
