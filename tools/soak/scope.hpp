// What random problems are drawn from.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

namespace eltjit::soak {

// With none of these, a problem is elementwise work and stored sums, all in f32.
struct Features {
  bool types = true;      // All types, casts, the integer and bit operators, index and uniform.
  bool functions = true;  // pow, sin and the other costly ones; with `types`, every function in f64.
  bool reductions = true;
  bool views = true;
  bool extents = true;
  bool windows = true;   // And padding.
  bool indices = true;   // Tables, scatters and requirements.
  bool machines = true;  // A second kernel, for other caches and another tuning, must give the same bits.
};

inline constexpr std::array<std::pair<std::string_view, bool Features::*>, 8> feature_names{{
    {"types", &Features::types},
    {"functions", &Features::functions},
    {"reductions", &Features::reductions},
    {"views", &Features::views},
    {"extents", &Features::extents},
    {"windows", &Features::windows},
    {"indices", &Features::indices},
    {"machines", &Features::machines},
}};

struct Scope {
  std::int64_t most_elements = 1 << 20;
  // Of the graphs, those that keep more values alive than there are registers.
  int crowded_percent = 2;
  // Of the spaces, those of thousands of points and more, for threads, chunks and long rows.
  int large_percent = 2;
  Features features = {};  // Each problem takes some of them.
};

}  // namespace eltjit::soak
