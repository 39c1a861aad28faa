// One program, timed beside its rivals on the same buffers.
#pragma once

#include "bench/harness/check.hpp"
#include "bench/harness/limit.hpp"
#include "bench/harness/onednn.hpp"

namespace eltjit::bench {

inline constexpr const char* eltjit_name = "eltjit";

// Calls a kernel's bare function, on this thread.
Job through_pointer(const Kernel& kernel, const Arguments& arguments);
// Calls `run`, on OpenMP's threads.
Job through_run(const Kernel& kernel, const Arguments& arguments);

// Sets OpenMP's thread count for as long as it lives.
class ThreadCount {
 public:
  explicit ThreadCount(int threads);
  ThreadCount(const ThreadCount&) = delete;
  ThreadCount& operator=(const ThreadCount&) = delete;
  ~ThreadCount();

 private:
  int previous_;
};

// Every contender but the limit is checked as it is added; a wrong one throws std::runtime_error.
class Comparison {
 public:
  // Changes the inputs, which hold seeded values, before any contender runs.
  using Prepare = std::function<void(const Arguments&)>;

  // `extents` are the values of the dynamic ones. problem() is bound to them.
  Comparison(const Program& program, const Options& options, int threads, const Placements& placements = {},
             std::vector<std::int64_t> extents = {}, const Prepare& prepare = nullptr);

  const core::Problem& problem() const { return problem_; }
  const Kernel& kernel() const { return kernel_; }
  // One for each tensor.
  Arguments arguments() const { return buffers_.arguments(problem_); }
  // Those, then the extents if the kernel takes any.
  Arguments kernel_arguments();

  // It starts with eltjit: the bare function on one thread, `run` on more.
  std::vector<Contender>& contenders() { return contenders_; }
  void add(const std::string& name, const std::string& detail, const Job& job);
  void add_onednn(const OneDnnOptions& options = {});
  void add_limit();

  std::vector<Figure> measure(const Schedule& schedule = {}) const;

 private:
  std::vector<std::int64_t> extents_;
  core::Problem problem_;
  Kernel kernel_;
  Buffers buffers_;
  Check check_;
  ThreadCount threads_;
  std::vector<Contender> contenders_;
};

}  // namespace eltjit::bench
