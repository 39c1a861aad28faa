"""NumPy's functions that join, pad, shift and pick. A trial gives their errors and their results' layouts."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy

from eltjit._graph import building, lookups
from eltjit._graph.expressions import Expr, Unsupported
from eltjit._graph.graph import leaves
from eltjit._numpy import indices, samples
from eltjit._numpy.calls import trial
from eltjit._numpy.traced import Traced, as_operand, is_traced, new_like
from eltjit._operators import fn
from eltjit._program import Value
from eltjit._tracing.numbers import concrete
from eltjit._tracing.trace import Trace

# From an index that may be outside an axis, and that axis's extent, to the index of the element there.
PADDINGS: dict[str, Callable[[Value, int], Value]] = {
    "constant": lambda i, n: i,
    "edge": lambda i, n: fn.clamp(i, 0, n - 1),
    "wrap": lambda i, n: i % n,
    "reflect": lambda i, n: n - 1 - abs(n - 1 - i % max(2 * n - 2, 1)),
    "symmetric": lambda i, n: fn.min(i % (2 * n), 2 * n - 1 - i % (2 * n)),
}


def _array(trace: Trace, value: Any) -> Any:
    return value if is_traced(value) else as_operand(trace, numpy.asarray(value))


def _joined(parts: list[Expr], axis: int, result: Any) -> Expr:
    dtype, strides = samples.type_from(result.dtype), samples.strides_like(result, result.shape)
    return building.concatenated(parts, axis % result.ndim, dtype, result.shape, strides)


def _concatenate(trace: Trace, result: Any, arrays: Any, axis: int | None = 0) -> Expr:
    # A bare number has a type of its own only here.
    if not all(is_traced(one) or type(one) is numpy.ndarray for one in arrays):
        raise Unsupported
    parts = [_array(trace, one if axis is not None else numpy.ravel(one)).read() for one in arrays]
    return _joined(parts, axis or 0, result)


def _stack(trace: Trace, result: Any, arrays: Any, axis: int = 0) -> Expr:
    return _joined(
        [building.unsqueezed(_array(trace, one).read(), axis % result.ndim) for one in arrays], axis, result
    )


def _side_by_side(axis_of: Callable[[int], int], is_upright: bool = False) -> Callable[..., Expr]:
    """Parts of a lower rank get new first axes, or if `is_upright`, new last ones."""

    def entry(trace: Trace, result: Any, arrays: Any) -> Expr:
        parts = [_array(trace, one).read() for one in arrays]
        ones = [(1,) * (result.ndim - part.rank) for part in parts]
        shapes = [
            part.shape + new if is_upright else new + part.shape
            for part, new in zip(parts, ones, strict=True)
        ]
        return _joined([*map(building.reshaped, parts, shapes)], axis_of(result.ndim), result)

    return entry


def _roll(trace: Trace, result: Any, a: Traced, shift: Any, axis: Any = None) -> Expr:
    x = building.reshaped(a.read(), [result.size]) if axis is None else a.read()
    if any(map(is_traced, [shift, *(shift if isinstance(shift, list | tuple) else ())])):
        raise Unsupported
    for steps, along in numpy.broadcast(shift, 0 if axis is None else axis):
        along = int(along) % x.rank
        extent = samples.integers(x.shape)[along]
        moved = int(steps) % extent
        parts = [
            building.sliced(x, along, extent - moved, moved),
            building.sliced(x, along, 0, extent - moved),
        ]
        x = building.concatenated(parts, along, x.dtype, x.shape, samples.strides_like(result, x.shape))
    return building.reshaped(x, result.shape)


def _pad(
    trace: Trace,
    result: Any,
    array: Traced,
    pad_width: Any,
    mode: Any = "constant",
    *,
    constant_values: Any = 0,
) -> Expr:
    if (
        mode not in PADDINGS
        or is_traced(constant_values)
        or numpy.ndim(constant_values)
        or isinstance(pad_width, dict)
    ):
        raise Unsupported
    if any(map(is_traced, leaves(pad_width))):
        raise Unsupported
    widths = numpy.broadcast_to(numpy.asarray(pad_width), (array.ndim, 2)).tolist()

    def source(position: Expr, extent: int, before: int, after: int) -> Expr:
        return lookups.index_of(
            trace.graph, lambda i: PADDINGS[mode](i - before, extent) if before + after else i, position
        )

    moved = [
        source(position, extent, *width)
        for position, extent, width in zip(lookups.positions(result.shape), array.shape, widths, strict=True)
    ]
    outside = numpy.pad(numpy.empty(0, result.dtype), 1, constant_values=constant_values)[0].item()
    return lookups.looked_up(array.read(), moved, result.shape, outside)


def _take(trace: Trace, result: Any, a: Any, chosen: Any, axis: int | None = None) -> Expr:
    a = _array(trace, a if axis is not None else numpy.ravel(a))
    axis = (axis or 0) % max(a.ndim, 1)
    if not a.ndim:
        raise Unsupported
    items = [*[None] * axis, indices.checked(a, chosen, axis)]
    return lookups.picked(a.read(), *lookups.advanced_indices(a.shape, items))


def _take_along_axis(trace: Trace, result: Any, arr: Any, chosen: Any, axis: int | None = -1) -> Expr:
    arr = _array(trace, arr if axis is not None else numpy.ravel(arr))
    axis, counters = (axis or 0) % arr.ndim, lookups.positions(arr.shape)
    counters[axis] = indices.checked(arr, chosen, axis)
    return lookups.picked(arr.read(), counters, result.shape)


def _after_a_trial(
    function: Callable[..., Any], entry: Callable[..., Expr], trace: Trace, *arguments: Any, **keywords: Any
) -> Traced:
    arguments, keywords = concrete((arguments, keywords))
    result = trial(function, arguments, keywords)
    if not result.size:
        raise Unsupported
    if "indices" in keywords:
        keywords["chosen"] = keywords.pop("indices")
    return new_like(trace, entry(trace, result, *arguments, **keywords), result)


ENTRIES: dict[Any, Callable[..., Expr]] = {
    numpy.concatenate: _concatenate,
    numpy.stack: _stack,
    numpy.vstack: _side_by_side(lambda rank: 0),
    numpy.hstack: _side_by_side(lambda rank: min(rank - 1, 1)),
    numpy.column_stack: _side_by_side(lambda rank: 1, is_upright=True),
    numpy.roll: _roll,
    numpy.pad: _pad,
    numpy.take: _take,
    numpy.take_along_axis: _take_along_axis,
}
TABLE = {function: functools.partial(_after_a_trial, function, entry) for function, entry in ENTRIES.items()}
