// Makes rows of a program, on one thread and on all.
#pragma once

#include "bench/harness/comparison.hpp"
#include "bench/harness/geometry.hpp"
#include "bench/suite/plain_loops.hpp"
#include "bench/suite/row.hpp"
#include "core/names.hpp"

namespace eltjit::bench {

// Such as "sums/nchw/1x512x7x7".
template <class... Parts>
std::string name_of(const Dims& dims, const Parts&... parts) {
  return ((std::string(parts) + "/") + ...) + core::text_of(dims);
}

// One shape for each level of the memory, in f32.
inline const Dims tiny{1, 64, 7, 7}, small{1, 512, 7, 7}, medium{1, 256, 56, 56}, large{32, 512, 28, 28};

struct Workload {
  std::string name;
  Program program;
  std::vector<Target> targets = {};  // On one thread, beside those that hold for every row.
  plain::Loop plain = nullptr;
  Options options = {};
  Placements placements = {};
  std::optional<Backward> backward = std::nullopt;
  std::vector<std::int64_t> extents = {};  // The values of the dynamic ones.
  // Adds oneDNN's contenders, where they do not follow from the program.
  std::function<void(Comparison&, const Settings&)> onednn = nullptr;
  // Adds or changes contenders, on one thread.
  std::function<void(Comparison&, const Options&)> customise = nullptr;
  Comparison::Prepare prepare = nullptr;
  bool only_limit = false;  // No oneDNN, no row on all threads, and only its own targets.
  bool one_thread = false;  // No row on all threads.
};

// The gradient of `forward`, as a workload whose rivals use their own backward operators.
Workload backward_of(std::string name, const Program& forward, const std::vector<int>& inputs);

// Throws unless generated code runs it.
Kernel generated(Kernel kernel);

void add(Rows& rows, const Workload& workload);

}  // namespace eltjit::bench
