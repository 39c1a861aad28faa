// Types other than f32, and what models need them for.
#include "bench/suite/workload.hpp"
#include "core/operators.hpp"
#include "core/single_ops.hpp"

#include <cmath>
#include <cstring>

namespace eltjit::bench {
namespace {

Program scaled_add(const Desc& x) {
  Program program;
  const Value first = program.input(x);
  const Value second = program.input(x);
  const Value first_scale = program.input({DType::f32, {}});
  const Value second_scale = program.input({DType::f32, {}});
  program.output(x, first * first_scale + second * second_scale);
  return program;
}

void add_narrow_types(Rows& rows) {
  for (const Dims& dims : {small, Dims{32, 256, 56, 56}}) {
    for (const DType type : {DType::bf16, DType::f16, DType::s8, DType::u8}) {
      const Desc x(type, dims, "nhwc");
      const Op op = core::size_of(type) == 2 ? Op::mul : Op::add;
      Workload workload{name_of(dims, "types", core::operator_of(op).name, core::name_of(type)),
                        core::binary_program(op, x, x, x),
                        {},
                        plain::flat(op, type)};
      if (dims == small && type == DType::u8) workload.targets = {targets::bytes};
      add(rows, workload);
    }
    add(rows, {name_of(dims, "types/scaled-add/s8"),
               scaled_add({DType::s8, dims, "nhwc"}),
               {},
               plain::scaled_s8_add});
  }
  const Desc x(DType::u8, small, "nhwc");
  add(rows, {name_of(small, "types/min/u8"),
             core::binary_program(Op::min, x, x, x),
             {targets::bytes},
             plain::flat(Op::min, DType::u8)});
  for (const DType type : {DType::f8_e4m3, DType::f8_e5m2}) {
    const Desc y = x.with_type(type);
    add(rows, {.name = name_of(small, "types/mul", core::name_of(type)),
               .program = core::binary_program(Op::mul, y, y, y),
               .only_limit = true});
  }
}

Program selection(const Desc& x) {
  Program program;
  const Value condition = program.input(x.with_type(DType::boolean));
  const Value first = program.input(x);
  program.output(x, select(condition, first, program.input(x)));
  return program;
}

void add_wide_types(Rows& rows) {
  for (const DType type : {DType::f64, DType::s32, DType::s64}) {
    for (const Dims& dims : {small, Dims{1, 256, 28, 28}, Dims{16, 512, 28, 28}}) {
      const Desc x(type, dims);
      for (const bool is_add : {true, false}) {
        add(rows, {.name = name_of(dims, "types", is_add ? "add" : "select", core::name_of(type)),
                   .program = is_add ? core::binary_program(Op::add, x, x, x) : selection(x),
                   .only_limit = true});
      }
    }
  }
}

void add_transposes(Rows& rows) {
  const auto add_copy = [&](DType type, const Dims& dims, const std::string& from, const std::string& to) {
    const Desc x(type, dims, from);
    Workload workload{name_of(dims, "transposes", core::name_of(type), from + "-to-" + to),
                      core::copy_program(x, {type, dims, to}),
                      {}};
    workload.one_thread = true;
    workload.customise = [bytes = x.bytes()](Comparison& comparison, const Options& /*options*/) {
      comparison.contenders().push_back(
          {"memcpy", "", [bytes, p = comparison.arguments()] { std::memcpy(p[1], p[0], bytes); }});
    };
    add(rows, workload);
  };
  for (const DType type : {DType::s8, DType::bf16}) {
    add_copy(type, {384, 256}, "ab", "ba");
    for (const char* layout : {"nhwc", "nChw16c"}) {
      add_copy(type, {1, 128, 28, 28}, "nchw", layout);
      add_copy(type, {1, 128, 28, 28}, layout, "nchw");
    }
    add_copy(type, {1, 128, 28, 28}, "nhwc", "nChw16c");
  }
}

// Rows that lie a power of two apart crowd into a few sets of each cache.
void add_crowded_transposes(Rows& rows) {
  const auto transpose = [](std::int64_t extent) {
    return core::copy_program({DType::f32, {extent, extent}}, {DType::f32, {extent, extent}, "ba"});
  };
  for (const auto& [extent, round] : {std::pair(1024, 1000), std::pair(4096, 4000)}) {
    const double growth = std::pow(static_cast<double>(extent) / round, 2);
    rows.push_back({name_of({extent, extent}, "transposes/f32/ab-to-ba"),
                    [=, crowded = transpose(extent), other = transpose(round)](const Settings& settings) {
                      Comparison comparison(crowded, {}, 1);
                      comparison.contenders().push_back(Check(problem_of(other), comparison.arguments())(
                          {uncrowded_name, "for as many elements",
                           through_pointer(compile(other), comparison.arguments())}));
                      std::vector<Figure> figures = comparison.measure(settings.schedule);
                      figures[1].median *= growth;
                      figures[1].ratio *= growth;
                      return figures;
                    },
                    {targets::crowded_transposes}});
  }
}

Program normalised_images(const Dims& dims) {
  Program program;
  const Value pixel = program.input({DType::u8, dims, "nhwc"});
  const Value centre = program.input({DType::f32, {3}, "c"});
  program.output({DType::f32, dims, "nchw"}, (pixel - centre) * program.input({DType::f32, {3}, "c"}));
  return program;
}

Workload dropout() {
  const Desc desc(DType::f32, {64, 768});
  Program program;
  const Value x = program.input(desc);
  const Value chance = program.uniform(program.input({DType::s64, {}}));
  program.output(desc, select(chance < plain::dropout_rate, 0, x * (1 / (1 - plain::dropout_rate))));
  Workload workload{name_of(desc.dims(), "models/dropout"), program, {}};
  // It draws another mask, so it cannot be checked.
  workload.customise = [](Comparison& comparison, const Options& /*options*/) {
    comparison.contenders().push_back(
        {plain_name, "std::mt19937", [&problem = comparison.problem(), arguments = comparison.arguments()] {
           plain::dropout(problem, arguments.data());
         }});
  };
  return workload;
}

Workload rotary_embedding() {
  constexpr std::int64_t half = 64;
  const Desc desc(DType::f32, {32, 128, 2 * half});
  Program program;
  const Value low = program.input(desc.slice(2, 0, half));
  const Value high = program.input(desc.slice(2, half, half));
  const Value angle = program.index(1) * exp(program.index(2) * (-std::log(plain::rotary_base) / half));
  program.output(desc.slice(2, 0, half), low * cos(angle) - high * sin(angle));
  program.output(desc.slice(2, half, half), high * cos(angle) + low * sin(angle));
  return {name_of(desc.dims(), "models/rotary"),   program, {}, plain::rotary_embedding, {},
          {{1, {.shares = 0}}, {3, {.shares = 2}}}};
}

Workload causal_mask() {
  const Desc desc(DType::f32, {12, 128, 128});
  Program program;
  program.output(desc, select(program.index(2) <= program.index(1), program.input(desc), -INFINITY));
  return {name_of(desc.dims(), "models/causal-mask"), program, {}, plain::causal_mask};
}

}  // namespace

void add_type_rows(Rows& rows) {
  add_narrow_types(rows);
  add_wide_types(rows);
  add_transposes(rows);
  add_crowded_transposes(rows);
  for (const Dims& dims : {Dims{1, 3, 224, 224}, Dims{16, 3, 224, 224}, Dims{1, 3, 1080, 1920}}) {
    add(rows,
        {name_of(dims, "models/images"), normalised_images(dims),
         dims[2] == 1080 ? std::vector{targets::bytes} : std::vector<Target>{}, plain::normalise_images});
  }
  for (Workload workload : {dropout(), rotary_embedding(), causal_mask()}) {
    workload.only_limit = true;
    add(rows, workload);
  }
}

}  // namespace eltjit::bench
