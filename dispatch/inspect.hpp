// A look inside, for the command-line tool, the benchmark and the tests. Not installed.
#pragma once

#include "jit/generate.hpp"

#include <eltjit/kernel.hpp>

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace eltjit::dispatch {

// Views of a kernel's executable memory, valid while it lives. A fallback has only its stub there.
struct CodeView {
  std::span<const std::uint8_t> instructions;
  std::span<const std::uint8_t> constants;
};

CodeView machine_code(const Kernel& kernel);

// Like `compile`, but for another machine's caches and tuning, and past the cache. `options` picks the
// backend, and with it the ISA, as ever.
Kernel compile_for(const Program& program, const jit::Target& target, const Options& options = {});

struct SystemInfo {
  std::string cpu_features;  // Those present, of the ones that matter here.
  std::string_view vendor;
  int family = 0;
  int model = 0;
  std::int64_t l1_bytes = 0;
  std::int64_t l2_bytes = 0;
  std::int64_t last_cache_bytes = 0;
  int last_cache_sharers = 1;         // Hardware threads.
  std::int64_t last_cache_share = 0;  // The bytes that one of them counts on.
  std::string_view tuning;            // The row in use.
  Backend backend = Backend::scalar;  // What an ordinary kernel gets.
  int threads = 1;                    // The most that `run` uses.
  std::string xbyak_version;
  std::string onednn_version;  // Empty in a build without oneDNN.
};

SystemInfo system_info();

}  // namespace eltjit::dispatch
