"""NumPy's functions that are a few of its other calls, which the stand-ins then take."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy
from numpy._core.umath import clip as clip_ufunc  # type: ignore[attr-defined]

from eltjit._graph import building
from eltjit._graph.expressions import Unsupported
from eltjit._numpy import samples
from eltjit._numpy.traced import Traced, is_traced, is_weak, new_like, sampled
from eltjit._tracing.numbers import concrete, value_of
from eltjit._tracing.trace import Trace


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = (first if first is not None else second for first, second in ((a_min, min), (a_max, max)))
    if not is_traced(a):
        raise Unsupported
    if a.dtype.kind in "iu":
        # An integer bound beyond the type bounds nothing.
        held = numpy.iinfo(a.dtype)
        low = None if type(value_of(low)) is int and low <= held.min else low
        high = None if type(value_of(high)) is int and high >= held.max else high
    if low is None:
        return numpy.positive(a) if high is None else numpy.minimum(a, high)
    return numpy.maximum(a, low) if high is None else clip_ufunc(a, low, high)


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    dtype = numpy.select(*sampled([condlist, choicelist, default])).dtype
    choices = [*choicelist, default]
    if not all(
        is_traced(one) or (is_weak(one) and dtype.kind == "f") or type(one) is int and 0 <= one < 128
        for one in choices
    ):
        raise Unsupported
    chosen = default
    for condition, choice in reversed([*zip(condlist, choicelist, strict=True)]):
        choice, chosen = (
            one.astype(dtype) if is_traced(one) else dtype.type(concrete(one)) for one in (choice, chosen)
        )
        chosen = numpy.where(condition, choice, chosen)
    return chosen


def _nan_to_num(x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    if (
        copy is not True
        or not is_traced(x)
        or x.dtype.kind != "f"
        or not all(one is None or is_weak(one) for one in (nan, posinf, neginf))
    ):
        raise Unsupported
    held = numpy.finfo(x.dtype)
    x, given = numpy.where(x == math.inf, held.max if posinf is None else posinf, x), x
    x = numpy.where(given == -math.inf, held.min if neginf is None else neginf, x)
    return numpy.where(given != given, nan, x)


def _diff(a: Any, n: Any = 1, axis: Any = -1) -> Any:
    n, before = concrete(n), (slice(None),) * (concrete(axis) % a.ndim)
    if n == 0:
        raise Unsupported
    for _ in range(n):
        a = (numpy.not_equal if a.dtype.kind == "b" else numpy.subtract)(a[*before, 1:], a[*before, :-1])
    return a


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    ord, axis, keepdims = concrete((ord, axis, keepdims))
    count = x.ndim if axis is None else len(axis) if isinstance(axis, tuple) else 1
    if x.dtype.itemsize < 4 and x.dtype.kind not in "iub" or not x.size:
        raise Unsupported
    x = x if x.dtype.kind == "f" else x.astype(float)
    if ord in (None, "fro") or (count == 1 and ord == 2):
        return numpy.sqrt((x * x).sum(axis, keepdims=keepdims))
    reductions = {1: numpy.sum, math.inf: numpy.max, -math.inf: numpy.min}
    if count != 1 or ord not in reductions:
        raise Unsupported
    return reductions[ord](abs(x), axis, keepdims=keepdims)  # type: ignore[operator]


def _round(a: Any, decimals: Any = 0) -> Any:
    decimals = concrete(decimals)
    if a.dtype.kind != "f" or a.dtype.itemsize < 4 or not 0 <= decimals <= 9:
        raise Unsupported
    return numpy.rint(a * 10.0**decimals) / 10.0**decimals if decimals else numpy.rint(a)


def _like_numpys(
    function: Callable[..., Any], entry: Callable[..., Any], trace: Trace, *arguments: Any, **keywords: Any
) -> Traced:
    """NumPy's own function, on samples, checks the arguments and says of what kind the result is."""
    with numpy.errstate(all="ignore"):
        example = function(*sampled(arguments), **sampled(keywords))
    result = entry(*arguments, **keywords)
    if not is_traced(result) or not isinstance(example, numpy.ndarray | numpy.generic):
        raise Unsupported
    if result.element_type is not samples.type_from(example.dtype):
        raise Unsupported
    return (
        result
        if result.is_scalar == isinstance(example, numpy.generic)
        else new_like(trace, building.converted(result.read()), example)
    )


ENTRIES: dict[Any, Callable[..., Any]] = {
    numpy.clip: _clip,
    numpy.select: _select,
    numpy.nan_to_num: _nan_to_num,
    numpy.diff: _diff,
    numpy.linalg.norm: _norm,
    **dict.fromkeys([numpy.round, numpy.around], _round),
    numpy.count_nonzero: lambda a, axis=None, *, keepdims=False: numpy.sum(a != 0, axis, keepdims=keepdims),
    numpy.outer: lambda a, b: numpy.multiply(numpy.ravel(a)[:, None], numpy.ravel(b)),
}
TABLE = {function: functools.partial(_like_numpys, function, entry) for function, entry in ENTRIES.items()}
