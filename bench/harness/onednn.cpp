#include "bench/harness/onednn.hpp"

#include "bench/harness/check.hpp"
#include "bench/harness/geometry.hpp"
#include "bench/harness/onednn_primitives.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace eltjit::bench {
namespace {

struct Layout {
  std::string name;
  std::string tag;
  core::Problem problem;
  bool is_same = true;  // Every element lies where the caller put it.
};

// oneDNN's descriptors start at their pointer and go forward. Its blocked ones have no gaps.
bool is_expressible(const core::Problem& problem) {
  return std::ranges::all_of(problem.tensors, [&](const core::Tensor& tensor) {
    const bool has_gaps =
        tensor.role != core::Role::unread_input && bytes_moved(tensor, problem.rank) < tensor.bytes;
    return tensor.offset == 0 && tensor.first_byte == 0 && tensor.block_phase == core::Extents{} &&
           (tensor.blocks.empty() || !has_gaps);
  });
}

bool shares_one_layout(const core::Problem& problem) {
  const std::string tag = leading_tag(problem);
  return std::ranges::all_of(problem.tensors, [&](const core::Tensor& tensor) {
    return tensor.dims != problem.dims || tag_of(tensor, problem.rank) == tag;
  });
}

// With no broadcast, padding or gap, every shared layout is the same work.
bool is_flat(const core::Problem& problem) {
  return std::ranges::all_of(problem.tensors, [&](const core::Tensor& tensor) {
    return tensor.bytes == count_of(problem.dims, problem.rank) * core::size_of(tensor.type);
  });
}

std::vector<Layout> layouts_of(const core::Problem& problem) {
  std::vector<Layout> layouts{{"", leading_tag(problem), problem}};
  if (problem.rank < 2) return layouts;

  const std::string rest = std::string("cdefgh").substr(0, problem.rank - 2);
  const std::string plain = "ab" + rest;
  // oneDNN may have no JIT code for a block size, even with no broadcast.
  const bool is_blocked = layouts[0].tag.size() > plain.size();
  if (!shares_one_layout(problem)) {
    if (is_blocked) layouts.push_back({"", plain, problem});
    return layouts;
  }
  if (is_flat(problem) && !is_blocked) return layouts;

  std::vector<std::pair<std::string, std::string>> tags{{"plain", plain}};
  if (problem.rank > 2 && !is_flat(problem)) {
    tags.insert(tags.end(), {{"channels-last", "a" + rest + "b"},
                             {"blocks of 8", "aB" + rest + "8b"},
                             {"blocks of 16", "aB" + rest + "16b"}});
  }
  for (const auto& [name, tag] : tags) {
    Layout layout{name, tag, in_layout(problem, tag)};
    bool fits = true;
    for (std::size_t i = 0; i < problem.tensors.size(); ++i) {
      fits = fits && layout.problem.tensors[i].bytes <= problem.tensors[i].bytes;
      layout.is_same =
          layout.is_same && same_addresses(problem.tensors[i], layout.problem.tensors[i], problem.rank);
    }
    if (layout.is_same && tag == layouts[0].tag) layouts.erase(layouts.begin());
    if (fits) layouts.push_back(std::move(layout));
  }
  return layouts;
}

struct Candidate {
  const Layout* layout;
  Primitives primitives;
};

void add_candidates(std::vector<Candidate>& candidates, const Layout& layout, const Arguments& arguments,
                    const std::optional<Backward>& backward) {
  std::size_t direct_steps = 0;
  for (const bool staged : {false, true}) {
    const std::optional<Tape> tape = record(layout.problem, backward, layout.tag, staged);
    if (!tape || tape->steps.size() == direct_steps) return;
    direct_steps = tape->steps.size();
    int in_turn = 0;
    for (const bool post_ops : {false, true}) {
      const std::optional<Primitives> primitives = make_primitives(*tape, arguments, post_ops);
      if (!primitives || primitives->count == in_turn) continue;
      in_turn = primitives->count;
      candidates.push_back({&layout, *primitives});
    }
  }
}

}  // namespace

std::vector<Contender> onednn_contenders(const core::Problem& problem, const Buffers& buffers,
                                         const OneDnnOptions& options) {
  if (problem.has_tables() || !is_expressible(problem)) return {};
  const std::vector<Layout> layouts = layouts_of(problem);
  std::vector<Candidate> candidates;
  for (const Layout& layout : layouts) {
    add_candidates(candidates, layout, buffers.arguments(layout.problem), options.backward);
  }
  // Of those that need reference code, only the likeliest on the same layout is worth its time.
  const auto likeliest = std::ranges::min_element(candidates, {}, [](const Candidate& candidate) {
    return std::tuple(!candidate.layout->is_same, candidate.primitives.without_jit,
                      candidate.primitives.count);
  });

  const bool has_jit = std::ranges::any_of(
      candidates, [](const Candidate& candidate) { return candidate.primitives.without_jit == 0; });
  const bool runs_reference =
      count_of(problem.dims, problem.rank) / (has_jit ? 1 : 16) <= options.max_reference_elements;

  std::vector<Contender> contenders;
  for (const Candidate& candidate : candidates) {
    const auto& [layout, primitives] = candidate;
    const bool is_reference = primitives.without_jit > 0;
    if (is_reference && (&candidate != &*likeliest || !layout->is_same)) continue;
    Contender contender{
        layout->is_same ? onednn_same_name : onednn_best_name, primitives.implementations, {}, is_reference};
    if (primitives.count > 1) contender.detail += fmt::format(", {} calls", primitives.count);
    if (!layout->is_same) contender.detail += ", " + layout->name;
    if (!is_reference || runs_reference) {
      primitives.prepare();
      contender.run = primitives.run;
    }
    contenders.push_back(Check(layout->problem, buffers.arguments(layout->problem))(contender));
  }
  return contenders;
}

void settle_onednn_best(std::vector<Figure>& figures) {
  const Figure* same = find_figure(figures, onednn_same_name);
  const Figure* best = find_figure(figures, onednn_best_name);
  if (same == nullptr || same->reference_code || (best != nullptr && best->ratio <= same->ratio)) return;
  Figure figure = *same;
  figure.name = onednn_best_name;
  std::erase_if(figures, [](const Figure& other) { return other.name == onednn_best_name; });
  figures.push_back(figure);
}

}  // namespace eltjit::bench
