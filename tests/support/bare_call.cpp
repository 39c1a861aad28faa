#include "tests/support/bare_call.hpp"

#include "core/problem.hpp"

#include <utility>

namespace eltjit::test {
namespace {

template <std::size_t>
using Void = void;

// Calls `use` with the indices 0 to count - 1 as an index_sequence.
template <std::size_t Most = core::max_tensors + 1, class Use>
void with_indices(std::size_t count, const Use& use) {
  if (count == Most) return use(std::make_index_sequence<Most>());
  if constexpr (Most > 0) with_indices<Most - 1>(count, use);
}

}  // namespace

void call_bare(void (*function)(), std::span<void* const> arguments) {
  with_indices(
      arguments.size(), [&]<std::size_t... I>(std::index_sequence<I...>) {
        reinterpret_cast<void (*)(Void<I> * ...)>(function)(arguments[I]...);
      });
}

void call_function(const Kernel& kernel, std::span<void* const> arguments) {
  with_indices(
      arguments.size(), [&]<std::size_t... I>(std::index_sequence<I...>) {
        kernel.function<Void<I>...>()(arguments[I]...);
      });
}

}  // namespace eltjit::test
