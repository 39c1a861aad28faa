// What each subcommand does. All print to stdout, and throw for a request that cannot be served.
#pragma once

#include "tools/cli/request.hpp"

#include <eltjit/kernel.hpp>

#include <cstdint>
#include <optional>
#include <vector>

namespace eltjit::cli {

enum class Format { text, json };

struct Job {
  Request forward;
  std::optional<Request> backward;
  Options options;
  std::vector<std::int64_t> extents;  // The values of the run-time ones.
  int threads = 1;
  bool threads_are_given = false;  // Else `explain` speaks of this machine's.
  bool positive = false;           // Inputs hold no negative value.
  bool searches = false;           // `bench` times the schedule's neighbours too.
  Format format = Format::text;

  const Request& request() const { return backward ? *backward : forward; }
};

// Whether the kernel agrees with the scalar backend.
bool check(const Job& job);
void benchmark(const Job& job);
void explain(const Job& job);
void info(Format format);

}  // namespace eltjit::cli
