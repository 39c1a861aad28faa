"""NumPy's reductions.

An entry takes the type of the result and the operand, and gives the values' function.
"""

from __future__ import annotations

import functools
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy
from numpy.lib.array_utils import normalize_axis_tuple

from eltjit._core import DType
from eltjit._graph import building, lookups
from eltjit._graph.arithmetic import is_real
from eltjit._graph.expressions import Expr, Unsupported
from eltjit._graph.sizes import hint, product
from eltjit._numpy import samples
from eltjit._numpy.traced import Traced, is_traced, new_like, sampled
from eltjit._operators import fn
from eltjit._program import Value, cast
from eltjit._tracing.numbers import concrete
from eltjit._types import FLOATS, working_type

# The operand, its axes, the type of the result, and further options.
Reducer = Callable[..., Expr]


def _plain(function: Callable[..., Any]) -> Reducer:
    return lambda x, axes, dtype: building.reduce(function, [x], axes, dtype)


def _mean(x: Expr, axes: list[int], dtype: DType, function: Callable[..., Value] = fn.mean) -> Expr:
    if dtype not in FLOATS:
        raise Unsupported
    return building.reduce(function, [x], axes, dtype, work=working_type(dtype))


def _or(x: Value, instead: float) -> Value:
    return fn.select(x != x, instead, x) if is_real(x) else x


def _without_nans(function: Callable[..., Value], instead: float) -> Reducer:
    def reducer(x: Expr, axes: list[int], dtype: DType) -> Expr:
        return building.reduce(
            function, [building.compute(lambda one: _or(one, instead), [x], x.dtype)], axes, dtype
        )

    return reducer


def _count(x: Value, axes: Sequence[int]) -> Value:
    """Of the elements that are not NaN."""
    return fn.reduce_sum(cast(x == x, DType.s32), axes)


def _nanmean(x: Value, axes: Sequence[int]) -> Value:
    return fn.reduce_sum(_or(x, 0), axes) / _count(x, axes)


def _nan_extreme(function: Callable[..., Value], instead: float) -> Reducer:
    def extreme(x: Value, axes: Sequence[int]) -> Value:
        found = function(_or(x, instead), axes)
        return fn.select(fn.reduce_any(x == x, axes), found, math.nan) if is_real(x) else found

    return _plain(extreme)


def _variance(x: Expr, axes: list[int], dtype: DType, ddof: float = 0) -> Expr:
    if dtype not in (DType.f32, DType.f64):
        raise Unsupported
    count = hint(product(x.shape[axis] for axis in axes))

    def variance(value: Any, along: Any) -> Any:
        deviation = value - fn.mean(value, along)
        return fn.reduce_sum(deviation * deviation, along) / max(count - ddof, 0)

    return building.reduce(variance, [x], axes, dtype)


def _nanvariance(x: Expr, axes: list[int], dtype: DType, ddof: float = 0) -> Expr:
    if x.dtype is not dtype or dtype not in (DType.f32, DType.f64):
        raise Unsupported

    def variance(value: Any, along: Any) -> Any:
        deviation = fn.select(value != value, 0, value - _nanmean(value, along))
        freedom = cast(_count(value, along), dtype) - ddof
        return fn.select(freedom > 0, fn.reduce_sum(deviation * deviation, along) / freedom, math.nan)

    return building.reduce(variance, [x], axes, dtype)


def _root_of(reducer: Reducer) -> Reducer:
    return lambda x, axes, dtype, ddof: building.compute(fn.sqrt, [reducer(x, axes, dtype, ddof)], dtype)


def _position(function: Callable[..., Value]) -> Reducer:
    return lambda x, axes, dtype: building.position_of(function, x, axes)


def _nan_position(
    function: Callable[..., Any], of_values: Callable[..., Value], instead: float
) -> Callable[..., Traced]:
    def entry(a: Any, axis: Any = None, *, keepdims: Any = False) -> Traced:
        def reducer(x: Expr, axes: list[int], dtype: DType) -> Expr:
            is_all_nan = building.reduce(
                lambda value, along: fn.reduce_all(value != value, along),
                [x],
                axes,
                DType.boolean,
                work=[None],
            )
            lookups.require_zeros(
                a.trace.graph, is_all_nan, lambda _: ValueError("All-NaN slice encountered")
            )
            return building.position_of(lambda value, along: of_values(_or(value, instead), along), x, axes)

        return reduce(function, reducer, a, axis, keepdims, {})

    return entry


def _running_sums(function: Callable[..., Any], term: Callable[[Value], Value]) -> Callable[..., Traced]:
    def entry(a: Any, axis: Any = None, dtype: Any = None) -> Traced:
        axis, result = concrete(axis), function(sampled(a), concrete(axis), dtype)
        # Each step of NumPy's rounds to the result's type.
        if result.itemsize < 4 and result.dtype.kind not in "iu":
            raise Unsupported
        x = building.compute(term, [a.read()], a.element_type)
        x = building.reshaped(x, [math.prod(a.shape)]) if axis is None or not a.ndim else x
        return new_like(
            a.trace, building.running_sums(x, (axis or 0) % x.rank, samples.type_from(result.dtype)), result
        )

    return entry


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
    numpy.std: _of_spread(numpy.std, _root_of(_variance)),
    numpy.prod: _with_type(numpy.prod, _plain(fn.reduce_prod)),
    numpy.ptp: _without_type(
        numpy.ptp, _plain(lambda x, axes: fn.reduce_max(x, axes) - fn.reduce_min(x, axes))
    ),
    numpy.argmax: _without_type(numpy.argmax, _position(fn.argmax)),
    numpy.argmin: _without_type(numpy.argmin, _position(fn.argmin)),
    numpy.cumsum: _running_sums(numpy.cumsum, lambda x: x),
    numpy.nansum: _with_type(numpy.nansum, _without_nans(fn.reduce_sum, 0)),
    numpy.nanprod: _with_type(numpy.nanprod, _without_nans(fn.reduce_prod, 1)),
    numpy.nanmean: _with_type(numpy.nanmean, functools.partial(_mean, function=_nanmean)),
    numpy.nanmax: _without_type(numpy.nanmax, _nan_extreme(fn.reduce_max, -math.inf)),
    numpy.nanmin: _without_type(numpy.nanmin, _nan_extreme(fn.reduce_min, math.inf)),
    numpy.nanvar: _of_spread(numpy.nanvar, _nanvariance),
    numpy.nanstd: _of_spread(numpy.nanstd, _root_of(_nanvariance)),
    numpy.nanargmax: _nan_position(numpy.nanargmax, fn.argmax, -math.inf),
    numpy.nanargmin: _nan_position(numpy.nanargmin, fn.argmin, math.inf),
    numpy.nancumsum: _running_sums(numpy.nancumsum, lambda x: _or(x, 0)),
}
