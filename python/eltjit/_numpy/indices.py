"""Square brackets: reading and assigning."""

from __future__ import annotations

import contextlib
import operator
from typing import Any

import numpy

from eltjit._core import DType
from eltjit._graph import building, lookups
from eltjit._graph.expressions import Expr, Unsupported
from eltjit._numpy import samples
from eltjit._numpy.calls import call_numpy, trial
from eltjit._numpy.traced import Traced, as_operand, expression, is_traced, is_weak, new, new_like, sampled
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


def checked(x: Traced, index: Any, axis: int) -> Expr:
    """An array of integers as indices along an axis of x."""
    index = as_operand(x.trace, numpy.asarray(index) if _is_basic(index) else index)
    if not is_traced(index) or index.dtype.kind not in "iu" or 0 in x.shape:
        raise Unsupported

    def complain(stray: int, extent: int) -> Exception:
        return IndexError(f"index {stray} is out of bounds for axis {axis} with size {extent}")

    return lookups.checked(x.trace.graph, index.read(), x.shape[axis], complain, wraps=True)


def _by_arrays(x: Traced, items: tuple[Any, ...]) -> Traced:
    """Slices come first. Beside an array, an integer counts as one."""
    result = trial(operator.getitem, [x, items], {})
    skipped = x.ndim - sum(item is not None and item is not ... for item in items)
    if not result.size or (skipped == 0 and any(item is ... for item in items)):
        raise Unsupported
    slices: list[Any] = []
    arrays: list[Expr | None] = []
    for item in (one for given in items for one in ([slice(None)] * skipped if given is ... else [given])):
        is_array = item is not None and type(item) is not slice
        arrays.append(checked(x, item, sum(one is not None for one in slices)) if is_array else None)
        slices.append(slice(None) if is_array else item)
    table = _view(x, tuple(slices)).read()
    return new_like(x.trace, lookups.picked(table, *lookups.advanced_indices(table.shape, arrays)), result)


def get(x: Traced, key: Any) -> Any:
    items = _items(key)
    if all(map(_is_basic, items)):
        view = _view(x, items)
        is_element = view.ndim == 0 and not any(item is ... for item in items)
        return new(x.trace, building.converted(view.read()), is_scalar=True) if is_element else view
    if masks := [item.read() for item in items if _is_mask(item)]:
        x.trace.needs_values(masks, "the shape of x[mask]", "np.where(mask, x, 0) keeps the shape of x")
    with contextlib.suppress(Unsupported):
        return _by_arrays(x, items)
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
