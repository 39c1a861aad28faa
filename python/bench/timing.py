"""Times contenders against each other."""

import statistics
import timeit
from collections.abc import Callable, Mapping
from typing import Any

ROUNDS = 7
ROUND_SECONDS = 0.04


def time_in_turns(works: Mapping[str, Callable[[], Any]]) -> dict[str, float]:
    """The median seconds of a call. Contenders take turns, so that a slow spell falls on all."""
    counts = {name: 1 + int(ROUND_SECONDS / timeit.timeit(work, number=1)) for name, work in works.items()}
    rounds = [
        {name: timeit.timeit(work, number=counts[name]) / counts[name] for name, work in works.items()}
        for _ in range(ROUNDS)
    ]
    return {name: statistics.median(one[name] for one in rounds) for name in works}
