"""Square brackets: reading and assigning."""

from __future__ import annotations

import operator
from typing import Any

import numpy

from eltjit._core import DType
from eltjit._graph import building
from eltjit._graph.expressions import Unsupported
from eltjit._numpy import samples
from eltjit._numpy.calls import call_numpy
from eltjit._numpy.traced import Traced, as_operand, expression, is_traced, is_weak, new, sampled
from eltjit._operators import fn
from eltjit._tracing.numbers import concrete


def _items(key: Any) -> tuple[Any, ...]:
    return tuple(concrete(key)) if type(key) is tuple else (concrete(key),)


def _is_basic(item: Any) -> bool:
    return item is None or item is ... or type(item) in (int, slice) or issubclass(type(item), numpy.integer)


def _is_mask(item: Any) -> bool:
    return is_traced(item) and item.element_type is DType.boolean


def _view(x: Traced, items: tuple[Any, ...]) -> Traced:
    # With the dots, a single element is a view too.
    key = items if any(item is ... for item in items) else (*items, ...)
    view = x.viewed(samples.views_made_by(operator.itemgetter(key), x.shape)[0])
    assert view is not None
    return view


def get(x: Traced, key: Any) -> Any:
    items = _items(key)
    if all(map(_is_basic, items)):
        view = _view(x, items)
        is_element = view.ndim == 0 and not any(item is ... for item in items)
        return new(x.trace, building.converted(view.read()), is_scalar=True) if is_element else view
    if masks := [item.read() for item in items if _is_mask(item)]:
        x.trace.needs_values(masks, "the shape of x[mask]", "np.where(mask, x, 0) keeps the shape of x")
    return call_numpy(x.trace, "indexing", operator.getitem, [x, items], {})


def assign(target: Traced, value: Any, where: Any = None) -> None:
    """As `target[...] = value` does, which converts to any type and drops leading extents of 1."""
    trace, dtype = target.trace, target.element_type
    if type(value) in (list, tuple):
        value = numpy.array(value, target.dtype)
    value = as_operand(trace, value)
    if is_traced(value):
        if value.array == target.array:  # As after `x[1:] += y`.
            return
        if value.is_scalar and target.dtype.kind in "iu" and not numpy.can_cast(value.dtype, target.dtype):
            raise Unsupported("NumPy checks that an integer type holds a scalar")
        while value.ndim > target.ndim and value.shape[0] == 1:
            value = _view(value, (0,))
    else:
        if dtype not in (DType.f32, DType.f64) and not (is_weak(value) and isinstance(value, int)):
            value = concrete(value)
        with numpy.errstate(all="ignore"):
            numpy.empty(1, target.dtype)[:] = sampled(value)
    expr = expression(trace, value, dtype)
    if where is not None:
        expr = building.compute(
            fn.select, [where, expr, target.read()], dtype, target.shape, work=[DType.boolean, dtype, dtype]
        )
    target.write(building.converted(expr, dtype, target.shape))


def put(x: Traced, key: Any, value: Any) -> None:
    items = _items(key)
    if x.is_scalar or not x.is_writable:
        raise Unsupported
    if all(map(_is_basic, items)):
        return assign(_view(x, items), value)
    mask = items[0]
    is_one_value = not hasattr(value, "shape") or value.shape == ()
    if (
        len(items) > 1
        or not _is_mask(mask)
        or mask.shape != x.shape[: mask.ndim]
        or not is_one_value
        or type(value) in (list, tuple)
    ):
        raise Unsupported("eltjit has no kernel for this assignment")
    return assign(x, value, building.reshaped(mask.read(), (*mask.shape, *[1] * (x.ndim - mask.ndim))))
