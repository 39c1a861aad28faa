#include "bench/harness/comparison.hpp"

#include "bench/harness/geometry.hpp"
#include "core/names.hpp"

#include <omp.h>

#include <algorithm>
#include <utility>

namespace eltjit::bench {
namespace {

constexpr std::size_t max_direct_arguments = 12;

template <std::size_t>
using Untyped = void;

Job task_by_task(const Kernel& kernel, const Arguments& arguments) {
  const auto in_turn = [](int tasks, auto task) {
    for (int index = 0; index < tasks; ++index) task(index);
  };
  return [=] { kernel.run_on(in_turn, arguments); };
}

// Tries each number of arguments in turn, since a function's type must be known here.
template <std::size_t... Index>
Job bind_function(const Kernel& kernel, const Arguments& arguments,
                  std::index_sequence<Index...> /*indices*/) {
  constexpr std::size_t count = sizeof...(Index);
  if (arguments.size() == count) {
    return [kernel, function = kernel.function<Untyped<Index>...>(),
            pointers = std::array{arguments[Index]...}] { function(pointers[Index]...); };
  }
  if constexpr (count < max_direct_arguments) {
    return bind_function(kernel, arguments, std::make_index_sequence<count + 1>());
  } else {
    return task_by_task(kernel, arguments);
  }
}

}  // namespace

Job through_pointer(const Kernel& kernel, const Arguments& arguments) {
  try {
    return bind_function(kernel, arguments, std::make_index_sequence<1>());
  } catch (const Error&) {
    // Its intermediate results outgrow the stack, so it has no bare function.
    return task_by_task(kernel, arguments);
  }
}

Job through_run(const Kernel& kernel, const Arguments& arguments) {
  return [=] { kernel.run(arguments); };
}

ThreadCount::ThreadCount(int threads) : previous_(omp_get_max_threads()) { omp_set_num_threads(threads); }

ThreadCount::~ThreadCount() { omp_set_num_threads(previous_); }

Comparison::Comparison(const Program& program, const Options& options, int threads,
                       const Placements& placements, std::vector<std::int64_t> extents,
                       const Prepare& prepare)
    : extents_(std::move(extents)),
      problem_(problem_of(program, options, extents_)),
      kernel_(compile(program, options)),
      buffers_(problem_, placements),
      check_(problem_, arguments()),
      threads_(threads) {
  if (core::resolve(program, options).slots == 0) extents_.clear();
  if (prepare) prepare(arguments());
  add(eltjit_name, std::string(core::name_of(kernel_.backend())),
      (threads == 1 ? through_pointer : through_run)(kernel_, kernel_arguments()));
}

Arguments Comparison::kernel_arguments() {
  Arguments all = arguments();
  if (!extents_.empty()) all.push_back(extents_.data());
  return all;
}

void Comparison::add(const std::string& name, const std::string& detail, const Job& job) {
  contenders_.push_back(check_({name, detail, job}));
}

void Comparison::add_onednn(const OneDnnOptions& options) {
  std::ranges::move(onednn_contenders(problem_, buffers_, options), std::back_inserter(contenders_));
}

void Comparison::add_limit() {
  std::ranges::move(limit_contenders(problem_, arguments()), std::back_inserter(contenders_));
}

std::vector<Figure> Comparison::measure(const Schedule& schedule) const {
  std::vector<Figure> figures = bench::measure(contenders_, schedule);
  settle_onednn_best(figures);
  return figures;
}

}  // namespace eltjit::bench
