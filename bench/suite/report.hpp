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

// Each target with its figure, and the sweep's problems furthest from the limit.
std::string summary_of(const std::vector<Result>& results);

// All of that, and the machine.
std::string json_of(const std::vector<Result>& results);

}  // namespace eltjit::bench
