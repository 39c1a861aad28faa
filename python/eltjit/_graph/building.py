"""The pieces from which a front end makes the expression of an operator."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from eltjit._core import Desc, DType
from eltjit._graph.arithmetic import Constant, convert
from eltjit._graph.expressions import Buffer, Compute, Concatenation, Expr, Lookup, Uninitialised, Unsupported
from eltjit._graph.indexing import Affine, Index, along
from eltjit._graph.layout import MAX_RANK, is_distinct
from eltjit._graph.sizes import Size, Sizes, hint, product
from eltjit._graph.views import (
    Overwritten,
    Path,
    Rearrangement,
    Reshaping,
    Step,
    View,
    extended,
    path_of,
    place,
    view_of,
)
from eltjit._program import Program, Value
from eltjit._program import along as along_axes
from eltjit._types import SATURATING, working_type

# Against that of one elementwise operator.
REDUCTION_COST = 4
# So many elements take longer to copy than several kernels take to start.
LARGE = 1 << 16


def compute(
    function: Callable[..., Any],
    arguments: Sequence[Any],
    dtype: DType,
    shape: Sequence[Size] | None = None,
    *,
    work: DType | Sequence[DType | None] | None = None,
    axes: Sequence[int] | None = None,
) -> Expr:
    """function(*arguments), converted to `dtype`.

    Expressions and numbers among the arguments are first converted to the type `work`, which is `dtype` by
    default, or to one type each. None there leaves an argument as it is. With `axes`, the function gets the
    kernel's axes for those as a last argument.
    """
    types = work if isinstance(work, Sequence) else [work or dtype] * len(arguments)
    if dtype in SATURATING:
        raise Unsupported
    positions = [position for position, one in enumerate(arguments) if isinstance(one, Expr)]
    operands = [arguments[position] for position in positions]
    shape = broadcast_shape(operands) if shape is None else tuple(shape)
    space = shape if axes is None else broadcast_shape(operands)
    operands = [aligned(operand, space) for operand in operands]
    if 0 in shape:
        return Uninitialised(dtype, shape)
    sources = [operand.dtype for operand in operands]
    fixed = [
        Constant(one, wanted)
        if isinstance(one, int | float) and wanted
        else None
        if isinstance(one, Expr)
        else one
        for one, wanted in zip(arguments, types, strict=True)
    ]

    def evaluate(*values: Any) -> Value:
        given = list(fixed)
        for position, source, value in zip(positions, sources, values, strict=False):
            wanted = types[position]
            given[position] = value if wanted is None or wanted is source else convert(value, wanted)
        result = function(*given, *values[len(positions) :])
        return convert(result, dtype) if isinstance(result, Value) else Constant(result, dtype)

    # A trial, so that what the library refuses is left to the caller's library now.
    program = Program()
    samples = [program.input(Desc(working_type(source), [2])) for source in sources]
    try:
        evaluate(*samples, *([] if axes is None else [[0]]))
    except (ArithmeticError, TypeError, ValueError) as error:
        raise Unsupported from error
    return Compute(evaluate, operands, dtype, shape, axes, 1 if axes is None else REDUCTION_COST)


def reduce(
    function: Callable[..., Any], arguments: Sequence[Any], axes: Sequence[int], dtype: DType, **options: Any
) -> Expr:
    """A reduction of the first argument, which keeps its axes with extent 1."""
    shape = [1 if axis in axes else extent for axis, extent in enumerate(arguments[0].shape)]
    return compute(function, arguments, dtype, shape, axes=axes, **options)


def position_of(function: Callable[..., Any], x: Expr, axes: Sequence[int]) -> Expr:
    """An argmax or an argmin."""
    return _ordered(reduce(function, [x], axes, DType.s64, work=[None]))


def running_sums(x: Expr, axis: int, dtype: DType) -> Expr:
    def cumsum(value: Value, axes: Sequence[int]) -> Value:
        return along_axes("cumsum", value, axes) if axes else value

    if dtype is DType.boolean:
        raise Unsupported
    return _ordered(compute(cumsum, [x], dtype, axes=[axis] if x.rank else []))


def _ordered(expr: Expr) -> Expr:
    if isinstance(expr, Compute):
        expr.is_ordered = True
    return expr


def constant(number: float, dtype: DType, shape: Sequence[Size] = ()) -> Expr:
    return compute(lambda value: value, [number], dtype, shape)


def converted(x: Expr, dtype: DType | None = None, shape: Sequence[Size] | None = None) -> Expr:
    """A copy, as another type or broadcast to a shape."""
    shape = x.shape if shape is None else shape
    if dtype is not None and dtype is not x.dtype:
        return compute(lambda value: value, [x], dtype, shape)
    x = aligned(x, shape)
    return (
        Uninitialised(x.dtype, shape)
        if 0 in shape
        else Compute(lambda value: value, [x], x.dtype, shape, cost=0)
    )


def broadcast_shape(operands: Sequence[Expr]) -> Sizes:
    columns = itertools.zip_longest(*(operand.shape[::-1] for operand in operands), fillvalue=1)
    return tuple(max(column, key=lambda extent: (hint(extent) != 1, extent != 1)) for column in columns)[::-1]


def _is_stretched(extent: Size, wanted: Size) -> bool:
    """Whether an axis is broadcast. PyTorch guards that this stays so, also for a symbolic extent."""
    if extent == wanted or extent == 1:
        return extent == 1
    if hint(extent) == hint(wanted) == 1 and wanted != 1:
        raise Unsupported  # It may have guarded that they are equal, or that one of them is 1.
    if hint(extent) not in (1, hint(wanted)):
        raise ValueError(f"an extent of {hint(extent)} does not broadcast to {hint(wanted)}")
    return hint(extent) == 1


def aligned(x: Expr, shape: Sequence[Size]) -> Expr:
    """`x`, where each extent is either the constant 1 or that of the shape."""
    if x.rank > len(shape):
        raise ValueError(f"an array of rank {x.rank} does not broadcast to rank {len(shape)}")
    pairs = zip(x.shape, shape[len(shape) - x.rank :], strict=True)
    own = tuple(1 if _is_stretched(extent, wanted) else wanted for extent, wanted in pairs)
    return x if own == x.shape else rearranged(x, own, tuple(map(along, range(x.rank))))


def viewed(x: Expr, step: Step) -> Expr:
    if len(step.shape) > MAX_RANK:
        raise Unsupported
    if 0 in step.shape:
        return Uninitialised(x.dtype, step.shape)
    return view_of(x.base, extended(path_of(x), step))


def rearrangement(source: Sequence[Size], shape: Sequence[Size], picks: Sequence[Affine]) -> Rearrangement:
    moving = (Affine(start, tuple(one for one in steps if shape[one[0]] != 1)) for start, steps in picks)
    return Rearrangement(tuple(source), tuple(shape), tuple(moving))


def rearranged(x: Expr, shape: Sequence[Size], picks: Sequence[Affine]) -> Expr:
    return viewed(x, rearrangement(x.shape, shape, picks))


def reshaped(x: Expr, shape: Sequence[Size]) -> Expr:
    return viewed(x, Reshaping(x.shape, tuple(shape)))


def expansion(source: Sizes, shape: Sequence[Size]) -> Index:
    """The picks of a broadcast."""
    new = len(shape) - len(source)
    return tuple(
        Affine() if _is_stretched(extent, shape[new + axis]) else along(new + axis)
        for axis, extent in enumerate(source)
    )


def on_axis(x: Expr, axis: int, rank: int) -> Expr:
    """A vector, placed on one axis."""
    return reshaped(x, [x.shape[0] if other == axis else 1 for other in range(rank)])


def unsqueezed(x: Expr, axis: int) -> Expr:
    return reshaped(x, (*x.shape[:axis], 1, *x.shape[axis:]))


def slicing(source: Sizes, axis: int, start: Size, count: Size, step: Size = 1) -> Rearrangement:
    picks = [along(one, start, step) if one == axis else along(one) for one in range(len(source))]
    return rearrangement(source, (*source[:axis], count, *source[axis + 1 :]), picks)


def sliced(x: Expr, axis: int, start: Size, count: Size, step: Size = 1) -> Expr:
    return viewed(x, slicing(x.shape, axis, start, count, step))


def selection(source: Sizes, axis: int, position: Size) -> Rearrangement:
    picks = [Affine(position) if one == axis else along(one - (one > axis)) for one in range(len(source))]
    return rearrangement(source, source[:axis] + source[axis + 1 :], picks)


def permutation(source: Sizes, order: Sequence[int]) -> Rearrangement:
    picks = [along(order.index(axis)) for axis in range(len(source))]
    return rearrangement(source, [source[axis] for axis in order], picks)


def concatenated(parts: Sequence[Expr], axis: int, dtype: DType, shape: Sizes, strides: Sizes) -> Expr:
    parts = [converted(part, dtype) for part in parts if 0 not in part.shape]
    if len(parts) < 2:
        return parts[0] if parts else Uninitialised(dtype, shape)
    return Concatenation(parts, axis, Buffer(dtype, shape, strides))


def overwritten(whole: Expr, path: Path, value: Expr, strides: Sizes) -> Expr:
    """`whole` in these dense strides, with `value` broadcast to the end of the path."""
    if not path:
        return converted(value, whole.dtype, whole.shape)
    region = place(path, Buffer(whole.dtype, whole.shape, strides).whole())
    if (
        region is None
        or not is_distinct(region.shape, region.strides)
        or whole.needs_gradient
        or value.needs_gradient
    ):
        raise Unsupported
    # The inner copy is stored only if the value reads what it overwrites.
    part = converted(converted(value, whole.dtype, region.shape))
    rest = _around(path) if isinstance(whole, Compute) and whole.cost == 0 else None
    if rest is None:
        return Overwritten(overwritable(whole), path, part, strides)
    # Of a copy that is mostly overwritten, only the rest is made.
    made: Expr = Uninitialised(whole.dtype, whole.shape)
    for box in rest:
        made = Overwritten(made, (box,), converted(converted(viewed(whole, box))), strides)
    return Overwritten(made, path, part, strides)


def _around(path: Path) -> list[Rearrangement] | None:
    """The boxes that a slice leaves out, if it is most of a large array."""
    step = path[0]
    if len(path) > 1 or not isinstance(step, Rearrangement) or len(step.shape) != len(step.source):
        return None
    starts = [pick.offset for pick in step.picks]
    if not all(isinstance(one, int) for one in (*starts, *step.shape, *step.source)):
        return None
    is_box = all(pick.steps == ((axis, 1),) for axis, pick in enumerate(step.picks))
    if not is_box or hint(product(step.shape)) < max(LARGE, hint(product(step.source)) * 3 // 4):
        return None
    boxes = []
    for axis, (start, count, extent) in enumerate(zip(starts, step.shape, step.source, strict=True)):
        for first, length in ((0, start), (start + count, extent - start - count)):
            picks = [*step.picks[:axis], along(axis, first), *map(along, range(axis + 1, len(starts)))]
            shape = [*step.shape[:axis], length, *step.source[axis + 1 :]]
            boxes += [rearrangement(step.source, shape, picks)] if length else []
    return boxes


def overwritable(x: Expr) -> Expr:
    """What is not in memory yet gets a copy of its own there, so that it can still be computed for others."""
    return converted(x) if isinstance(x, Compute | Lookup | View) else x


def staged(x: Expr, strides: Sizes) -> Expr:
    """A copy that is stored before its users run."""
    copy = converted(x)
    copy.staged_in = strides
    return copy
