#include "tools/cli/neighbours.hpp"

#include "dispatch/backends.hpp"
#include "dispatch/inspect.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

namespace eltjit::cli {
namespace {

using jit::Target;

struct Step {
  std::string words;
  std::function<void(Target&)> take;
};

std::vector<Step> all_steps() {
  std::vector<Step> steps{
      {"no value kept", [](Target& it) { it.departures.keeps_nothing = true; }},
      {"the other form of moments", [](Target& it) { it.departures.takes_other_moments = true; }},
      {"chunks and blocks swapped", [](Target& it) { it.departures.takes_other_passes = true; }},
      {"as if from L2", [](Target& it) { it.departures.distance = jit::Distance::l2; }},
      {"as if from the last cache", [](Target& it) { it.departures.distance = jit::Distance::last_cache; }},
      {"as if from memory", [](Target& it) { it.departures.distance = jit::Distance::memory; }},
  };
  const auto add_walk = [&](std::string words, int jit::Walk::*field, int value) {
    steps.push_back({std::move(words), [=](Target& it) {
                       it.tuning.in_last_cache.*field = it.tuning.in_memory.*field = value;
                     }});
  };
  for (const int doublings : {-2, -1, 1, 2}) {
    const std::string factor = fmt::format("{} {}", doublings < 0 ? '/' : 'x', 1 << std::abs(doublings));
    steps.push_back({"blocks " + factor, [=](Target& it) { it.departures.block_doublings = doublings; }});
    steps.push_back({"tiles " + factor, [=](Target& it) { it.departures.tile_doublings = doublings; }});
  }
  for (const int streams : {1, 2, 4, 8})
    add_walk(fmt::format("streams: {}", streams), &jit::Walk::streams, streams);
  for (const int bytes : {0, 512, 2048, 6144}) {
    add_walk(fmt::format("loads prefetched by {} bytes", bytes), &jit::Walk::load_ahead, bytes);
    add_walk(fmt::format("stores prefetched by {} bytes", bytes), &jit::Walk::store_ahead, bytes);
  }
  return steps;
}

}  // namespace

std::vector<Neighbour> neighbours_of(const Kernel& chosen, const Program& program, const Options& options) {
  std::vector<Neighbour> found;
  for (const Step& step : all_steps()) {
    Target target = dispatch::host_target();
    step.take(target);
    const Kernel kernel = dispatch::compile_for(program, target, options);
    const auto is_same = [&](const Kernel& other) {
      return std::ranges::equal(dispatch::machine_code(kernel).instructions,
                                dispatch::machine_code(other).instructions);
    };
    if (!is_same(chosen) && std::ranges::none_of(found, is_same, &Neighbour::kernel))
      found.push_back({step.words, kernel});
  }
  return found;
}

}  // namespace eltjit::cli
