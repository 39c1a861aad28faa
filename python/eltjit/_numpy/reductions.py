"""NumPy's reductions.

An entry takes the type of the result and the operand, and gives the values' function.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy
from numpy.lib.array_utils import normalize_axis_tuple

from eltjit._core import DType
from eltjit._graph import building
from eltjit._graph.expressions import Expr, Unsupported
from eltjit._graph.sizes import hint, product
from eltjit._numpy import samples
from eltjit._numpy.traced import Traced, is_traced, new_like, sampled
from eltjit._operators import fn
from eltjit._tracing.numbers import concrete
from eltjit._types import FLOATS, working_type

# The operand, its axes, the type of the result, and further options.
Reducer = Callable[..., Expr]


def _plain(function: Callable[..., Any]) -> Reducer:
    return lambda x, axes, dtype: building.reduce(function, [x], axes, dtype)


def _mean(x: Expr, axes: list[int], dtype: DType) -> Expr:
    if dtype not in FLOATS:
        raise Unsupported
    return building.reduce(fn.mean, [x], axes, dtype, work=working_type(dtype))


def _variance(x: Expr, axes: list[int], dtype: DType, ddof: float = 0) -> Expr:
    if dtype not in (DType.f32, DType.f64):
        raise Unsupported
    count = hint(product(x.shape[axis] for axis in axes))

    def variance(value: Any, along: Any) -> Any:
        deviation = value - fn.mean(value, along)
        return fn.reduce_sum(deviation * deviation, along) / max(count - ddof, 0)

    return building.reduce(variance, [x], axes, dtype)


def _deviation(x: Expr, axes: list[int], dtype: DType, ddof: float = 0) -> Expr:
    return building.compute(fn.sqrt, [_variance(x, axes, dtype, ddof)], dtype)


def reduce(
    function: Callable[..., Any],
    reducer: Reducer,
    x: Any,
    axis: Any,
    keepdims: Any,
    options: dict[str, Any],
    **own: Any,
) -> Traced:
    axis, keepdims, own = concrete((axis, keepdims, own))
    if not is_traced(x):
        raise Unsupported
    with numpy.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        result = function(sampled(x), axis=axis, keepdims=keepdims, **options, **own)
    axes = sorted(range(x.ndim) if axis is None or not x.ndim else normalize_axis_tuple(axis, x.ndim))
    expr = reducer(x.read(), axes, samples.type_from(result.dtype), **own)
    if not keepdims:
        expr = building.reshaped(expr, [extent for axis, extent in enumerate(x.shape) if axis not in axes])
    return new_like(x.trace, expr, result)


def _with_type(function: Callable[..., Any], reducer: Reducer) -> Callable[..., Traced]:
    def entry(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: Any = False) -> Traced:
        return reduce(function, reducer, a, axis, keepdims, {"dtype": dtype})

    return entry


def _without_type(function: Callable[..., Any], reducer: Reducer) -> Callable[..., Traced]:
    return lambda a, axis=None, *, keepdims=False: reduce(function, reducer, a, axis, keepdims, {})


def _of_spread(function: Callable[..., Any], reducer: Reducer) -> Callable[..., Traced]:
    def entry(a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: Any = False) -> Traced:
        return reduce(function, reducer, a, axis, keepdims, {"dtype": dtype}, ddof=ddof)

    return entry


TABLE: dict[Any, Callable[..., Traced]] = {
    numpy.sum: _with_type(numpy.sum, _plain(fn.reduce_sum)),
    numpy.mean: _with_type(numpy.mean, _mean),
    **{one: _without_type(one, _plain(fn.reduce_max)) for one in (numpy.max, numpy.amax, numpy.any)},
    **{one: _without_type(one, _plain(fn.reduce_min)) for one in (numpy.min, numpy.amin, numpy.all)},
    numpy.var: _of_spread(numpy.var, _variance),
    numpy.std: _of_spread(numpy.std, _deviation),
}
