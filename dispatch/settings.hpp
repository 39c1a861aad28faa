// The environment variables.
#pragma once

#include "jit/tuning.hpp"

#include <eltjit/kernel.hpp>

#include <cstddef>
#include <optional>

namespace eltjit::dispatch {

struct Settings {
  Backend max_backend = Backend::avx512;            // ELTJIT_MAX_BACKEND
  std::size_t cache_bytes = std::size_t{32} << 20;  // ELTJIT_CACHE_BYTES
  std::optional<jit::Tuning> tuning;                // ELTJIT_TUNING
  bool verbose = false;                             // ELTJIT_VERBOSE
  bool verify = false;                              // ELTJIT_VERIFY
  bool perf_map = false;                            // ELTJIT_PERF_MAP
};

// Read once, on first use. Throws Error for a value that makes no sense, rather than ignore it.
const Settings& settings();

}  // namespace eltjit::dispatch
