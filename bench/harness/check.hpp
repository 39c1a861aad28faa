// Makes sure that a contender does the job it is timed for.
#pragma once

#include "bench/harness/buffers.hpp"
#include "bench/harness/timer.hpp"

namespace eltjit::bench {

// Compares a seeded sample of each output, the first and last element included, with the scalar backend.
// The tolerance admits any rival's rounding: the tests hold eltjit to its contract.
class Check {
 public:
  Check(core::Problem problem, Arguments arguments);

  // Calls the contender once. Throws std::runtime_error at a difference.
  Contender operator()(Contender contender);

 private:
  struct Expectation {
    std::size_t output = 0;
    std::vector<core::Extents> points;
    std::vector<float> values;
    double relative_error = 0;
    double absolute_error = 0;
  };

  Expectation expect(std::size_t output) const;
  std::vector<std::byte*> addresses_of(const Expectation& expectation) const;
  void verify(const Expectation& expectation, const Contender& contender) const;
  bool is_in_place(std::size_t output) const;

  core::Problem problem_;
  Arguments arguments_;
  std::vector<Expectation> expectations_;  // Kept for the next contender, unless a call changes the inputs.
};

}  // namespace eltjit::bench
