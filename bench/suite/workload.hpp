// Makes rows of a program: on one thread and on all, for each ISA that the CPU has.
#pragma once

#include "bench/harness/comparison.hpp"
#include "bench/suite/plain_loops.hpp"
#include "bench/suite/row.hpp"

namespace eltjit::bench {

inline constexpr const char* plain_name = "plain loop";

// The innermost level that holds all of a program's bytes.
enum class Level : std::uint8_t { l1, l2, l3, memory };
Level level_of(const Program& program);

struct Workload {
  std::string name;
  Program program;
  std::vector<Target> targets = {};  // On one thread, beside those that hold for every row.
  plain::Loop plain = nullptr;
  Options options = {};
  Placements placements = {};
  std::optional<Backward> backward = std::nullopt;
  // Adds or changes contenders, on one thread.
  std::function<void(Comparison&, const Options&)> customise = nullptr;
  std::vector<Target> thread_targets = {};
  bool only_limit = false;  // No oneDNN, and no row on all threads.
};

// The gradient of `forward`, as a workload whose rivals use their own backward operators.
Workload backward_of(std::string name, const Program& forward, const std::vector<int>& inputs);

// A target against the limit for a row's bytes.
Target of_limit(std::string name, double ratio);
// A target against the fastest that oneDNN can do, be that reference code.
Target of_onednn(std::string name, double ratio);

void add(Rows& rows, const Workload& workload);

}  // namespace eltjit::bench
