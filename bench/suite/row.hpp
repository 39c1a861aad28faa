// A row of the benchmark, and what it is held to.
#pragma once

#include "bench/harness/timer.hpp"

#include <eltjit/kernel.hpp>

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace eltjit::bench {

// A ratio is a rival's figure over eltjit's, so above 1 eltjit is ahead.
struct Target {
  enum class Over : std::uint8_t { every_row, geometric_mean, median };

  std::string name;
  std::vector<std::string> rivals;  // The fastest of these counts.
  double ratio = 1;                 // The least that meets the target.
  Over over = Over::every_row;
};

struct Settings {
  Schedule schedule;
  std::int64_t max_reference_elements = 1 << 20;
  bool explain = false;
  bool only_onednn = false;
};

// Ends the name of a row that runs AVX2 code on a CPU with AVX-512.
inline constexpr const char* narrower_suffix = "/avx2";

struct Row {
  std::string name;                                             // Its group, then a slash, then the rest.
  std::function<std::vector<Figure>(const Settings&)> measure;  // eltjit's figure comes first.
  std::vector<Target> targets;
  std::int64_t bytes = 0;  // What one call moves.
  bool is_size = false;    // The figures are bytes, not seconds.
};

using Rows = std::vector<Row>;

void add_operator_rows(Rows& rows);
void add_chain_rows(Rows& rows);
void add_overhead_rows(Rows& rows);
void add_memory_rows(Rows& rows);
void add_sweep_rows(Rows& rows);

}  // namespace eltjit::bench
