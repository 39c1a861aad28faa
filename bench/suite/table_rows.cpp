// Reading and writing at computed indices. Each row is timed through `run`, with its check of the indices.
#include "bench/suite/workload.hpp"

#include <algorithm>
#include <random>

namespace eltjit::bench {
namespace {

// The indices are the first input.
void add_with_indices(Rows& rows, Workload workload, std::int64_t count, std::int64_t extent) {
  workload.only_limit = true;
  workload.prepare = [=](const Arguments& arguments) {
    std::mt19937 random(static_cast<unsigned>(count));
    std::generate_n(static_cast<std::int32_t*>(arguments[0]), count, [&] { return random() % extent; });
  };
  workload.customise = [](Comparison& comparison, const Options& /*options*/) {
    comparison.contenders().front().run = through_run(comparison.kernel(), comparison.arguments());
  };
  add(rows, workload);
}

void add_embedding(Rows& rows, std::int64_t tokens, std::int64_t width) {
  // With as many words as tokens, the limit copies just what is moved.
  const Desc words(DType::f32, {tokens, width});
  Program program;
  const Value ids = program.input({DType::s32, {tokens, 1}});
  program.output(words, program.table(words).at({ids, program.index(1)}));
  add_with_indices(rows, {name_of(words.dims(), "tables/rows"), program, {targets::table_rows}}, tokens,
                   tokens);
  add_with_indices(rows,
                   {name_of(words.dims(), "tables/rows-backward"),
                    gradient(program, {1}),
                    {targets::indexed},
                    plain::embedding_backward},
                   tokens, tokens);
}

void add_elements(Rows& rows, std::int64_t count, std::int64_t extent) {
  Program program;
  const Value places = program.input({DType::s32, {count}});
  program.output({DType::f32, {count}}, program.table({DType::f32, {extent}}).at({places}));
  add_with_indices(rows, {name_of({extent}, "tables/elements"), program, {targets::indexed}, plain::gather},
                   count, extent);
}

}  // namespace

void add_table_rows(Rows& rows) {
  add_embedding(rows, 128, 256);
  add_embedding(rows, 512, 768);
  add_embedding(rows, 8192, 1024);
  add_elements(rows, 16384, 4096);
  add_elements(rows, 16384, 65536);
}

}  // namespace eltjit::bench
