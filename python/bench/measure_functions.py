"""The measurements of one NumPy function."""

import copy
import functools
import timeit
from typing import Any

import function_rivals
import functions
import numpy
from timing import time_in_turns

import eltjit


def measure(name: str) -> dict[str, Any]:
    function, results = getattr(functions, name), {}
    for dtype in ("float32", "float64"):
        decorated, given = eltjit.jit(function), functions.arguments(dtype)[function]
        first_call = timeit.timeit(functools.partial(decorated, *copy.deepcopy(given)), number=1)
        ways = {"NumPy": function, "eltjit": decorated, "Numba": function_rivals.LOOPS[name]}
        works: dict[str, Any] = {
            way: functools.partial(call, *copy.deepcopy(given)) for way, call in ways.items()
        }
        works["JAX"] = function_rivals.for_jax(function, given)
        expected, *others = (work() for work in works.values())
        for result in others:
            numpy.testing.assert_allclose(result, expected, rtol=2e-3, atol=2e-3)
        small = functions.arguments(dtype, 10)[function]
        few = {f"{way}, small": functools.partial(ways[way], *small) for way in ("NumPy", "eltjit")}
        few["eltjit, small"]()
        results[dtype] = time_in_turns(works | few) | {"first call": first_call}
    return results
