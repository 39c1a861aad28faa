#include "bench/harness/timer.hpp"

#include <fmt/format.h>
#include <omp.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <random>

namespace eltjit::bench {
namespace {

// A call this long refills every cache by itself, so it needs no warm-up.
constexpr double long_call = 20e-3;
// After these rounds, a contender that is far behind stops.
constexpr int trial_rounds = 2;
constexpr double hopeless_variant = 1.3;
constexpr double hopeless_rival = 2;
constexpr int fewest_rounds = 5;

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  const double place = share * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)], place - std::floor(place));
}

class Lane {
 public:
  Lane(const Contender& contender, const Schedule& schedule) : contender_(&contender) {
    if (!contender.run) return;
    double call = contender.first_call > 0 ? contender.first_call : seconds_of(contender.run);
    if (contender.reference_code && call > long_call / 4) {
      samples_.push_back(call);
      return;
    }
    // A first call is cold, so grow the count by measuring.
    if (call < long_call) call = seconds_of(contender.run);
    while (call * static_cast<double>(calls_) < schedule.sample_seconds / 8) {
      calls_ *= 4;
      call = seconds_of(contender.run, calls_) / static_cast<double>(calls_);
    }
    calls_ = static_cast<std::int64_t>(std::ceil(schedule.sample_seconds / call));
    warm_up_calls_ = call > long_call ? 0 : std::max<std::int64_t>(calls_ / 4, call < long_call / 8 ? 2 : 1);
    running_ = true;
  }

  void take_turn() {
    if (!running_) return;
    // The previous contender may have left the buffers outside the cache.
    seconds_of(contender_->run, warm_up_calls_);
    samples_.push_back(seconds_of(contender_->run, calls_) / static_cast<double>(calls_));
  }

  void stop_if_far_behind(const Lane& other, bool is_first) {
    if (!running_ || other.samples_.empty()) return;
    const double fastest = std::ranges::min(samples_);
    const double behind = fastest / quantile(other.samples_, 0.5);
    const bool is_variant = other.contender_->name == contender_->name;
    if (is_variant && behind > hopeless_variant) running_ = false;
    if (is_first && fastest > long_call / 4 && behind > hopeless_rival) running_ = false;
  }

  Figure figure(const Lane& first) const {
    Figure figure{contender_->name, contender_->detail, 0, 0, 0, contender_->reference_code, contender_->ulp};
    if (samples_.empty()) return figure;
    figure.median = quantile(samples_, 0.5);
    figure.spread = (quantile(samples_, 0.75) - quantile(samples_, 0.25)) / figure.median;
    std::vector<double> ratios(samples_.size());
    std::ranges::transform(samples_, first.samples_, ratios.begin(), std::divides());
    figure.ratio = quantile(ratios, 0.5);
    return figure;
  }

 private:
  const Contender* contender_;
  std::int64_t calls_ = 1;
  std::int64_t warm_up_calls_ = 0;
  bool running_ = false;
  std::vector<double> samples_;  // One for each round.
};

}  // namespace

double seconds_of(const Job& job, std::int64_t calls) {
  const clockid_t clock = omp_get_max_threads() == 1 ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC;
  timespec start{};
  timespec end{};
  clock_gettime(clock, &start);
  for (std::int64_t call = 0; call < calls; ++call) job();
  clock_gettime(clock, &end);
  return static_cast<double>(end.tv_sec - start.tv_sec) +
         static_cast<double>(end.tv_nsec - start.tv_nsec) / 1e9;
}

std::vector<Figure> measure(const std::vector<Contender>& contenders, const Schedule& schedule) {
  std::vector<Lane> lanes;
  lanes.reserve(contenders.size());
  for (const Contender& contender : contenders) lanes.emplace_back(contender, schedule);

  // In a fixed order, each contender would always inherit the same one's dirty cache lines.
  std::vector<std::reference_wrapper<Lane>> order(lanes.begin(), lanes.end());
  std::mt19937 random(1);
  double spent = 0;
  for (int round = 1; round <= schedule.rounds; ++round) {
    if (round > fewest_rounds && spent > schedule.patience_seconds) break;
    std::ranges::shuffle(order, random);
    spent += seconds_of([&] {
      for (Lane& lane : order) lane.take_turn();
    });
    if (round != trial_rounds) continue;
    for (Lane& lane : lanes) {
      for (const Lane& other : lanes) lane.stop_if_far_behind(other, &other == lanes.data());
    }
  }

  std::vector<Figure> figures;
  for (const Lane& lane : lanes) {
    const Figure figure = lane.figure(lanes.front());
    const auto variant = std::ranges::find(figures, figure.name, &Figure::name);
    if (variant == figures.end()) {
      figures.push_back(figure);
    } else if (figure.median > 0 && (figure.ratio < variant->ratio || variant->median == 0)) {
      *variant = figure;
    }
  }
  return figures;
}

const Figure* find_figure(const std::vector<Figure>& figures, const std::string& name) {
  const auto found = std::ranges::find(figures, name, &Figure::name);
  return found != figures.end() && found->median > 0 ? &*found : nullptr;
}

std::string time_text(double seconds) {
  if (seconds < 0.9995e-6) return fmt::format("{:.3g} ns", seconds * 1e9);
  if (seconds < 0.9995e-3) return fmt::format("{:.3g} us", seconds * 1e6);
  if (seconds < 0.9995) return fmt::format("{:.3g} ms", seconds * 1e3);
  return fmt::format("{:.3g} s", seconds);
}

}  // namespace eltjit::bench
