// Times contenders against each other.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace eltjit::bench {

using Job = std::function<void()>;

// One way to do a job. Contenders of one name are variants, and the fastest stands for them all.
struct Contender {
  std::string name;
  std::string detail;                        // Such as oneDNN's layout and implementation names.
  Job run;                                   // Empty if it would take too long.
  bool reference_code = false;               // Not one of oneDNN's JIT kernels, so a ratio to it says little.
  double first_call = 0;                     // Seconds, if it has been called already.
  std::optional<double> ulp = std::nullopt;  // A function's worst error.
};

struct Figure {
  std::string name;
  std::string detail;
  double median = 0;  // Seconds a call; 0 if it did not run.
  double ratio =
      0;  // To the first contender: the median of the rounds' ratios, which a drift cancels out of.
  double spread = 0;  // The interquartile range, as a share of the median.
  bool reference_code = false;
  std::optional<double> ulp = std::nullopt;
};

struct Schedule {
  int rounds = 11;
  double sample_seconds = 1e-3;
  double patience_seconds = 0.25;  // Past this, five rounds are enough.
};

// While OpenMP has one thread, this is that thread's CPU time, which other processes disturb less.
double seconds_of(const Job& job, std::int64_t calls = 1);

// Lets the contenders take turns. Gives a figure for each name, in order of first appearance.
std::vector<Figure> measure(const std::vector<Contender>& contenders, const Schedule& schedule = {});

// Null if nothing of that name ran.
const Figure* find_figure(const std::vector<Figure>& figures, const std::string& name);

// Such as "12.3 us".
std::string time_text(double seconds);

}  // namespace eltjit::bench
