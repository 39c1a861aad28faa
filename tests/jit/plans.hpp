// Short ways to a problem, for tests that look at the generator's stages and run no code.
#pragma once

#include "core/problem.hpp"
#include "core/single_ops.hpp"
#include "jit/generate.hpp"
#include "jit/plan/verify.hpp"

#include <vector>

namespace eltjit::jit {

inline Desc f32(const Dims& dims, std::string_view layout) { return {DType::f32, dims, layout}; }

inline core::Problem product(const Desc& x, const Desc& y, const Desc& z) {
  return core::resolve(core::binary_program(Op::mul, x, y, z), {});
}

inline core::Problem scaled_by_channel(const Dims& dims, std::string_view layout) {
  return product(f32(dims, layout), f32({dims[0], dims[1]}, "nc"), f32(dims, layout));
}

inline core::Problem sum_of(const Desc& x, const std::vector<Desc>& sums) {
  Program program;
  const Value value = program.input(x);
  for (const Desc& sum : sums) program.sum(sum, value);
  return core::resolve(program, {});
}

// z = formula(x).
template <class Formula>
Program mapping(const Desc& x, Formula formula) {
  Program program;
  program.output(x, formula(program.input(x)));
  return program;
}

inline core::Problem softmax_of(const Desc& x) {
  return core::resolve(mapping(x, [](const Value& v) { return softmax(v, {-1}); }), {});
}

inline Target tuned_for(CpuKind kind, Isa isa = Isa::avx2) { return {.isa = isa, .tuning = tuning_of(kind)}; }

inline Plan plan_of(const core::Problem& problem, const Target& target = {}) {
  Budget budget;
  Plan plan = make_plan(problem, target, rooms[0], budget);
  std::array<std::int64_t, 16> extents{};
  extents.fill(100);
  verify(plan, problem, extents.data());
  return plan;
}

inline std::vector<Pass> passes_of(const core::Problem& problem, const Target& target = {}) {
  return plan_of(problem, target).variants.at(0).passes;
}

inline std::vector<Nest> nests_of(const Pass& pass) {
  std::vector<Nest> nests;
  for_each_nest(pass.root, [&](const Nest& nest, const Surroundings&) { nests.push_back(nest); });
  return nests;
}

// Those of the first pass.
inline std::vector<Nest> nests_of(const core::Problem& problem, const Target& target = {}) {
  return nests_of(passes_of(problem, target).at(0));
}

inline Nest first_nest(const core::Problem& problem, const Target& target = {}) {
  return nests_of(problem, target).at(0);
}

}  // namespace eltjit::jit
