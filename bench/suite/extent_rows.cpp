// Kernels whose extents come at run time, against constant ones.
#include "bench/shapes.hpp"
#include "bench/suite/overhead_rows.hpp"
#include "core/single_ops.hpp"

#include <stdexcept>

namespace eltjit::bench {
namespace {

using Maker = Program (*)(const Dims& dims);

Program main_job(const Dims& dims) {
  const Desc x(DType::f32, dims, "nChw16c");
  return core::binary_program(Op::mul, x, scale_of(x), x);
}

Program row_softmax(const Dims& dims) {
  Program program;
  program.output({DType::f32, dims}, softmax(program.input({DType::f32, dims}), {-1}));
  return program;
}

Program row_rms_norm(const Dims& dims) {
  Program program;
  const Value x = program.input({DType::f32, dims});
  program.output({DType::f32, dims}, rms_norm(x, {-1}, 1e-6F) * program.input({DType::f32, {dims[1]}}));
  return program;
}

Program bias_gelu(const Dims& dims) {
  Program program;
  const Value x = program.input({DType::f32, dims});
  program.output({DType::f32, dims}, gelu(x + program.input({DType::f32, {dims[1]}})));
  return program;
}

// Every axis comes at run time, but for blocked channels.
Dims dynamic_like(const Dims& dims) {
  return dims.size() == 2 ? Dims{dynamic(0), dynamic(1)} : Dims{dynamic(0), dims[1], dynamic(2), dynamic(3)};
}

void add_program(Rows& rows, const char* name, Maker make, std::initializer_list<Dims> shapes) {
  for (const Dims& dims : shapes) {
    Workload workload{name_of(dims, "extents", name), make(dynamic_like(dims))};
    if (Desc(DType::f32, dims).bytes() >= 16 << 10)
      workload.targets = {targets::dynamic_mean, targets::dynamic_worst};
    workload.extents.assign(dims.begin(), dims.end());
    workload.only_limit = true;
    workload.customise = [=](Comparison& comparison, const Options& options) {
      comparison.add(constant_name, "",
                     through_pointer(generated(compile(make(dims), options)), comparison.arguments()));
    };
    add(rows, workload);
  }
  rows.push_back({std::string("generate/extents/") + name,
                  [make, dims = shapes.begin()[2]](const Settings& settings) {
                    return measure_uncached({{eltjit_name, "", ask_for(make(dynamic_like(dims)))},
                                             {constant_name, core::text_of(dims), ask_for(make(dims))}},
                                            settings);
                  },
                  {}});
}

// Attention's softmax in a decoder with 12 heads. Each pass starts with an empty cache.
std::vector<Figure> every_length(const Settings& settings) {
  constexpr std::int64_t heads = 12;
  constexpr std::int64_t longest = 4096;
  const Program program = row_softmax({heads, dynamic(0)});
  Comparison comparison(program, {}, 1, {}, {longest});
  const auto empty_cache = [capacity = cache_stats().capacity] {
    set_cache_capacity(0);
    set_cache_capacity(capacity);
  };
  const Arguments arguments = comparison.arguments();
  comparison.contenders().clear();
  comparison.add(eltjit_name, "", [&] {
    empty_cache();
    for (std::int64_t length = 1; length <= longest; ++length) {
      generated(compile(program)).run(arguments[0], arguments[1], &length);
    }
    if (cache_stats().kernels != 1) throw std::runtime_error("the lengths took more than one cache entry");
  });
  comparison.add(constant_name, "one for each length", [&] {
    empty_cache();
    for (std::int64_t length = 1; length <= longest; ++length)
      compile(row_softmax({heads, length})).run(arguments);
  });
  return comparison.measure(settings.schedule);
}

}  // namespace

void add_extent_rows(Rows& rows) {
  add_program(rows, "main", main_job, {{1, 16, 4, 4}, tiny, small, {1, 64, 8, 8}, medium, large});
  add_program(rows, "softmax", row_softmax,
              {{12, 17}, {12, 128}, {12, 1001}, {384, 33}, {1536, 128}, {512, 4096}});
  add_program(rows, "rms-norm", row_rms_norm, {{1, 768}, {1, 4096}, {32, 768}, {512, 4096}});
  add_program(rows, "bias-gelu", bias_gelu, {{1, 100}, {1, 3072}, {16, 3072}, {512, 3072}});
  rows.push_back({"extents/softmax/every-length", every_length, {}});
}

}  // namespace eltjit::bench
