// The use of OpenMP.
#pragma once

#include <eltjit/kernel.hpp>

namespace eltjit::dispatch {

// For a forked child, where GNU OpenMP would wait for threads that are gone.
void forbid_openmp();

// How many threads a run may start from here: 1 inside a caller's parallel region, and in a forked child.
int available_threads();

// Runs every task below `count`, on the OpenMP threads.
void run_on_openmp(int count, detail::Task task);

}  // namespace eltjit::dispatch
