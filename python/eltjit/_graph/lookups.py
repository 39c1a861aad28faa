"""Expressions that read and write at computed indices."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from eltjit._core import DType
from eltjit._graph import building
from eltjit._graph.building import compute, converted, on_axis
from eltjit._graph.expressions import Compute, Expr, Lookup, Position, Uninitialised, Unsupported
from eltjit._graph.graph import Call, Demand, Graph
from eltjit._graph.layout import MAX_RANK
from eltjit._graph.sizes import Size, Sizes, hint, product
from eltjit._graph.views import Scattered
from eltjit._operators import fn
from eltjit._program import Value
from eltjit._types import SATURATING

# Takes a stray index and the extent of its axis.
Complaint = Callable[[int, int], Exception]


def positions(shape: Sequence[Size]) -> list[Expr]:
    """Each element's index along each axis."""
    return [on_axis(Position(extent), axis, len(shape)) for axis, extent in enumerate(shape)]


def index_of(graph: Graph, function: Callable[..., Value], *terms: Expr | Size) -> Expr:
    """Arithmetic on indices and sizes."""
    given = [one if isinstance(one, Expr | int) else graph.number(one, DType.s64) for one in terms]
    return compute(function, given, DType.s64)


def _raise_unless_zero(found: Any, complain: Callable[..., Exception], *more: Any) -> None:
    if number := found.item():
        raise complain(number, *more)


def require_zeros(graph: Graph, x: Expr, complain: Callable[..., Exception], *more: Size) -> None:
    """Raises complain(an element that is not 0, *more) at this point, whether or not any result is used."""

    def any_other(value: Value, axes: Sequence[int]) -> Value:
        highest = fn.reduce_max(value, axes)
        return fn.select(highest != 0, highest, fn.reduce_min(value, axes))

    if 0 not in x.shape:
        found = building.reduce(any_other, [x], range(x.rank), DType.s64)
        graph.calls.append(Call(_raise_unless_zero, [Demand(found, None), complain, *more]))


def checked(graph: Graph, index: Expr, extent: Size, complain: Complaint, wraps: bool = False) -> Expr:
    """An index that is inside its axis. If it `wraps`, a negative one counts from the end."""
    if hint(extent) == 0:
        raise Unsupported
    stray = index_of(
        graph, lambda i, n: fn.select((i >= (-n if wraps else 0)) & (i < n), 0, i), index, extent
    )
    require_zeros(graph, stray, complain, extent)
    return index_of(graph, lambda i, n: fn.select(i < 0, i + n, i), index, extent) if wraps else index


def looked_up(table: Expr, indices: Sequence[Expr], shape: Sequence[Size], outside: float = 0) -> Expr:
    """There is an index for each axis of the table, and they broadcast to `shape`."""
    if table.needs_gradient or table.dtype in SATURATING or 0 in table.shape or table.rank == 0:
        raise Unsupported
    if len(shape) > MAX_RANK:
        raise Unsupported
    if 0 in shape:
        return Uninitialised(table.dtype, shape)
    return Lookup(table, [building.aligned(index, shape) for index in indices], shape, outside)


def picked(table: Expr, indices: Sequence[Expr], shape: Sequence[Size], depth: int = 4) -> Expr:
    """A lookup at indices that are inside. Of a large result, only the few picked elements are computed."""
    is_few = 0 < 8 * hint(product(shape)) <= hint(product(table.shape))
    if not (is_few and depth and isinstance(table, Compute) and table.axes is None) or table.needs_gradient:
        return looked_up(table, indices, shape)
    zero = building.constant(0, DType.s64)

    def of_operand(operand: Expr) -> Expr:
        own = zip(operand.shape, indices[table.rank - operand.rank :], strict=True)
        moving = [zero if extent == 1 else index for extent, index in own]
        return picked(operand, moving, shape, depth - 1) if operand.rank else operand

    return Compute(table.function, [*map(of_operand, table.operands)], table.dtype, shape, cost=table.cost)


def advanced_indices(source: Sizes, items: Sequence[Expr | None]) -> tuple[list[Expr], Sizes]:
    """The indices and the shape of x[items], as NumPy and PyTorch agree. None stands for a whole axis."""
    items = [*items, *[None] * (len(source) - len(items))]
    given = [axis for axis, item in enumerate(items) if item is not None]
    common = building.broadcast_shape([item for item in items if item is not None])
    whole = [extent for extent, item in zip(source, items, strict=True) if item is None]
    # The arrays' axes take their place if they are neighbours, and else come first.
    first = given[0] if given[-1] - given[0] < len(given) else 0
    shape = (*whole[:first], *common, *whole[first:])
    counters = positions(shape)
    del counters[first : first + len(common)]
    after = [1] * (len(whole) - first)
    return [
        counters.pop(0) if item is None else building.reshaped(item, (*item.shape, *after)) for item in items
    ], shape


def scattered(
    whole: Expr | None, indices: Sequence[Expr], values: Expr, space: Sizes, shape: Sizes, strides: Sizes
) -> Expr:
    """`whole` with the values at indices that are inside; or with None, the sums of the values at each."""
    if values.needs_gradient or (whole is not None and whole.needs_gradient) or values.dtype in SATURATING:
        raise Unsupported
    if (
        0 in (*space, *shape)
        or not shape
        or (whole is None and values.dtype not in (DType.f32, DType.f64, DType.s64))
    ):
        raise Unsupported
    # The copies are stored only if they are computed from what the scatter overwrites.
    operands = [building.aligned(converted(one), space) for one in (values, *indices)]
    points = Compute(lambda value, *_: value, operands, values.dtype, space)
    if whole is None:
        return Scattered(Uninitialised(values.dtype, shape), points, strides, adds=True)
    return Scattered(building.overwritable(whole), points, strides, adds=False)
