// Judges measured rows against their targets, for the terminal and as JSON.
#pragma once

#include "bench/suite/row.hpp"

namespace eltjit::bench {

struct Result {
  const Row* row;
  std::vector<Figure> figures;
};

// One line: the figures, their ratios to eltjit's, and the targets missed.
std::string line_of(const Result& result);

// Each target with its figure, and the rows that miss it.
std::string summary_of(const std::vector<Result>& results);

// All of that, the lines of the rows that failed, and the machine.
std::string json_of(const std::vector<Result>& results, const std::vector<std::string>& failures, int seed);

}  // namespace eltjit::bench
