// A row of the benchmark, and what it is held to.
#pragma once

#include "bench/harness/timer.hpp"
#include "bench/suite/targets.hpp"

#include <eltjit/kernel.hpp>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace eltjit::bench {

struct Settings {
  Schedule schedule;
  std::int64_t max_reference_elements = 1 << 20;
  bool explain = false;
  bool only_onednn = false;
  bool no_onednn = false;
  bool with_avx2 = false;
};

struct Row {
  std::string name;                                             // Its group, then a slash, then the rest.
  std::function<std::vector<Figure>(const Settings&)> measure;  // eltjit's figure comes first.
  std::vector<Target> targets;
  std::int64_t bytes = 0;  // What one call moves.
  bool is_size = false;    // The figures are bytes, not seconds.
};

using Rows = std::vector<Row>;

void add_operator_rows(Rows& rows);
void add_function_rows(Rows& rows);
void add_type_rows(Rows& rows);
void add_chain_rows(Rows& rows);
void add_reduction_rows(Rows& rows);
void add_extent_rows(Rows& rows);
void add_window_rows(Rows& rows);
void add_table_rows(Rows& rows);
void add_overhead_rows(Rows& rows);
void add_memory_rows(Rows& rows);
// Each seed gives other problems.
void add_sweep_rows(Rows& rows, int seed);

}  // namespace eltjit::bench
