#include "tools/soak/random_case.hpp"

#include "core/problem.hpp"
#include "tools/soak/random_graph.hpp"
#include "tools/soak/random_tensors.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

namespace eltjit::soak {
namespace {

// Most problems mix few features, so that none hides another's faults.
Features pick_features(Random& random, Features allowed) {
  const auto count =
      std::ranges::count_if(feature_names, [&](const auto& named) { return allowed.*named.second; });
  for (const auto& [name, feature] : feature_names) allowed.*feature &= random.chance(count > 2 ? 45 : 90);
  return allowed;
}

// Mostly small, so that many are tried.
std::int64_t pick_size(Random& random, const Scope& scope, int operations) {
  const int doublings = !random.chance(scope.large_percent) ? random.between(3, 11)
                                                            : random.one_of({13, 14, 15, 16, 17, 17, 18, 19});
  return std::clamp<std::int64_t>((std::int64_t{2} << doublings) / (2 + operations / 8), 1,
                                  scope.most_elements);
}

void differentiate(Random& random, Case& made, const std::map<int, Desc>& differentiable) {
  std::vector<int> chosen;
  for (const auto& [input, gradient] : differentiable) {
    const bool fits = made.inputs.size() + made.outputs.size() + chosen.size() < core::max_tensors;
    if (fits && random.chance(75)) chosen.push_back(input);
  }
  if (chosen.empty()) return;
  const std::size_t tensors = made.inputs.size() + 2 * made.outputs.size() + chosen.size();
  if (tensors <= core::max_tensors && random.chance(50)) {
    const Derivative derivative = eltjit::differentiate(made.program, chosen);
    made.without_saving = std::exchange(made.program, derivative.forward);
    made.outputs.insert(made.outputs.end(), derivative.saved.begin(), derivative.saved.end());
    if (!derivative.saved.empty() && random.chance(60)) return;
    made.without_saving.reset();
    made.program = derivative.backward;
    made.inputs.insert(made.inputs.end(), made.outputs.begin(), made.outputs.end());
    made.outputs.erase(made.outputs.end() - std::ssize(derivative.saved), made.outputs.end());
  } else {
    made.program = gradient(made.program, chosen);
  }
  made.inputs.insert(made.inputs.end(), made.outputs.begin(), made.outputs.end());
  made.outputs.clear();
  for (const int input : chosen) made.outputs.push_back(differentiable.at(input));
}

}  // namespace

Case random_case(Random& random, const Scope& scope) {
  const Features features = pick_features(random, scope.features);
  const int crowd = random.chance(scope.crowded_percent) ? random.between(14, 48) : 0;
  const bool has_many_tensors = random.chance(2);
  const int operations =
      random.chance(95) ? random.one_of({0, 1, 1, 1, 1, 2, 2, 3, 4, 6}) : random.between(7, 40);
  const int inputs =
      has_many_tensors ? random.between(6, 24) : random.between(1, std::min(operations + 1, 4));
  const int outputs = has_many_tensors ? random.between(1, 8) : random.one_of({1, 1, 1, 1, 1, 2, 2, 3});
  int reductions = features.reductions || (features.windows && random.chance(50))
                       ? random.one_of({1, 1, 1, 1, 2, 2, 3, 5})
                       : 0;
  if (reductions > 0 && random.chance(1)) reductions = random.between(6, 80);
  const int cost = operations + 4 * (crowd + inputs + outputs + reductions - 2);
  RandomTensors tensors(random, features, pick_size(random, scope, cost));
  if (tensors.rank() == 0) reductions = 0;

  Case made;
  made.options.accuracy =
      random.chance(65) ? Accuracy::accurate : random.one_of({Accuracy::fast, Accuracy::native});
  made.options.ties = random.one_of({Ties::first, Ties::second, Ties::split});

  std::vector<Value> values;
  std::map<int, Desc> differentiable;  // With the tensors of their gradients.
  const bool has_whole_input = features.windows || features.indices || random.chance(85);
  const int whole_input = has_whole_input ? random.below(inputs) : -1;
  for (int i = 0; i < inputs; ++i) {
    const bool overlaps = random.chance(2);
    const bool is_whole = i == whole_input || random.chance(40);
    const Desc& desc = made.inputs.emplace_back(overlaps   ? tensors.overlapping()
                                                : is_whole ? tensors.whole()
                                                           : tensors.partial());
    values.push_back(made.program.input(desc));
    if (!overlaps && core::is_floating(desc.type())) differentiable.emplace(i, desc);
  }
  const auto note_input = [&](const Desc& desc, const Desc& gradient) {
    if (core::is_floating(desc.type())) differentiable.emplace(made.inputs.size(), gradient);
    made.inputs.push_back(desc);
  };
  for (int i = features.windows && tensors.rank() > 0 && !has_many_tensors ? random.one_of({1, 1, 2}) : 0;
       i > 0; --i) {
    const auto [view, source] = tensors.windowed();
    const float outside = random.one_of({0.0F, 0.0F, 2.0F, -std::numeric_limits<float>::infinity()});
    values.push_back(
        made.program.input(view, core::is_floating(view.type()) ? outside : std::max(outside, 0.0F)));
    note_input(view, source);
  }

  RandomGraph graph(random, features, made.program, tensors.rank(), values);
  if (tensors.tap_axes() != 0) graph.prefer_axes(tensors.tap_axes());
  for (int i = features.indices && !has_many_tensors ? random.one_of({0, 1, 1, 2}) : 0; i > 0; --i) {
    const auto [desc, extents] = tensors.table();
    const Table table = made.program.table(desc);
    note_input(desc, desc);
    for (int k = random.one_of({1, 1, 2}); k > 0; --k) graph.add_lookup(table, extents);
  }
  for (int steps = operations + reductions; steps > 0; --steps) {
    const bool reduces = random.below(steps) < reductions;
    reduces ? graph.add_reduction() : graph.add_operation();
    reductions -= reduces ? 1 : 0;
  }
  if (crowd > 0) graph.add_crowd(crowd);

  for (int remaining = outputs; remaining > 0; --remaining) {
    // Some tensor has to span the space.
    if (has_whole_input && !graph.statistics().empty() && random.chance(remaining > 1 ? 60 : 15)) {
      const auto [statistic, axes] = random.pick(graph.statistics());
      made.program.output(made.outputs.emplace_back(tensors.constant_along(axes)), statistic);
      continue;
    }
    const Value value = graph.result(remaining);
    if (features.indices && random.chance(40)) {
      const auto [desc, extents] = tensors.table();
      const std::vector<Value> at = graph.indices(extents, false);
      made.outputs.push_back(desc);
      random.chance(60) ? made.program.scatter_add(desc, at, value) : made.program.scatter(desc, at, value);
    } else if (has_whole_input && random.chance(25)) {
      made.program.sum(made.outputs.emplace_back(tensors.partial()), value);
    } else {
      made.program.output(made.outputs.emplace_back(tensors.whole()), value);
    }
  }
  if (random.chance(features.reductions || features.windows ? 35 : 15))
    differentiate(random, made, differentiable);
  made.is_for_two_machines = features.machines;
  made.extents = tensors.slot_values();
  made.may_fall_back = tensors.may_fall_back();
  return made;
}

}  // namespace eltjit::soak
