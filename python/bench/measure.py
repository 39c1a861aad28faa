"""One measurement. Each is made in a process of its own, so that none inherits another's caches."""

import functools
import resource
import statistics
import time
import timeit
from typing import Any

import numexpr
import torch
import torch._inductor.metrics
from workloads import ARRAY_ROWS, MODEL_ROWS, Work

ROUNDS = 9
ROUND_SECONDS = 0.04


def model_work(row: str, backend: str) -> Work:
    torch.manual_seed(0)
    compiler: Any = (
        (lambda model: model) if backend == "eager" else functools.partial(torch.compile, backend=backend)
    )
    return MODEL_ROWS[row](compiler)


def cpu_seconds() -> float:
    """With those of finished child processes, such as Inductor's C++ compiler."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def cold_compile(row: str, backend: str) -> float:
    """The CPU time of the first run."""
    torch.set_num_threads(1)
    work = model_work(row, backend)
    start = cpu_seconds()
    work()
    return cpu_seconds() - start


def contenders(row: str, threads: int) -> dict[str, Work]:
    """Compiled, and checked against each other."""
    torch.set_num_threads(threads)
    numexpr.set_num_threads(threads)
    if row in ARRAY_ROWS:
        works = ARRAY_ROWS[row]()
    else:
        works = {backend: model_work(row, backend) for backend in ("eltjit", "inductor", "eager")}
    *results, expected = (work() for work in works.values())
    for result in results:
        torch.testing.assert_close(result, expected, rtol=1e-3, atol=1e-3, check_dtype=False)
    if row in MODEL_ROWS and not torch._inductor.metrics.generated_cpp_vec_kernel_count:
        raise RuntimeError("Inductor made no vectorised kernel, so it would be no fair rival")
    return works


def time_in_turns(works: dict[str, Work]) -> dict[str, float]:
    """The median seconds of a call. Contenders take turns, so that a slow spell falls on all."""
    counts = {
        name: 1 + int(ROUND_SECONDS / min(timeit.repeat(work, number=1, repeat=2)))
        for name, work in works.items()
    }
    rounds = [
        {name: timeit.timeit(work, number=counts[name]) / counts[name] for name, work in works.items()}
        for _ in range(ROUNDS)
    ]
    return {name: statistics.median(one[name] for one in rounds) for name in works}


def speed(row: str, threads: int) -> dict[str, float]:
    return time_in_turns(contenders(row, threads))
