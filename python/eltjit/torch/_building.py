"""The pieces from which the table of operators makes expressions."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import sympy

from eltjit._arithmetic import convert, widen
from eltjit._arrays import PYTORCH
from eltjit._core import Desc, DType
from eltjit._functions import Operand, Term
from eltjit._layout import Size, Sizes
from eltjit._program import Program
from eltjit._types import FLOATS, kind, working_type
from eltjit.torch._expressions import Compute, Expr, Pick, Rearranged, Reshaped, Unsupported

if TYPE_CHECKING:
    from eltjit.torch._lowering import Lowering

# Against that of one elementwise operator.
REDUCTION_COST = 4


class Site:
    """One use of an operator: what eager PyTorch would give, and the graph around it."""

    def __init__(
        self, graph: Lowering, example: Any, escapes: bool = True, feeds: Sequence[str] = ()
    ) -> None:
        self.graph, self.example = graph, example
        self.escapes = escapes  # Whether anything but a reader of its values sees the result.
        self.feeds = feeds  # The names of the operators that use the result.

    def part(self, position: int) -> Site:
        """The site of one of several results."""
        return Site(self.graph, self.example[position])

    @functools.cached_property
    def _description(self) -> tuple[DType, Sizes, Sizes]:
        description = self.graph.describe(self.example)
        if 0 in description[1]:
            raise Unsupported
        return description

    @property
    def dtype(self) -> DType:
        return self._description[0]

    @property
    def shape(self) -> Sizes:
        return self._description[1]

    @property
    def strides(self) -> Sizes:
        return self._description[2]

    def term(self, value: Any) -> Any:
        """An argument, with a symbolic size as an expression."""
        return self.graph.number(value) if isinstance(value, sympy.Expr) else value


def compute(
    function: Callable[..., Term],
    arguments: Sequence[Any],
    dtype: DType,
    shape: Sequence[Size] | None = None,
    *,
    work: DType | None = None,
    mask: int | None = None,
    axes: Sequence[int] | None = None,
) -> Compute:
    """function(*arguments), as `dtype`. Expressions among the arguments become values of the type `work`.

    The argument at the position `mask` keeps its own type. With `axes`, those of the kernel come last.
    """
    positions = [position for position, one in enumerate(arguments) if isinstance(one, Expr)]
    operands = [arguments[position] for position in positions]
    if any(0 in operand.shape for operand in operands):
        raise Unsupported

    def evaluate(*values: Any) -> Operand:
        given = list(arguments)
        for position, value in zip(positions, values, strict=False):
            given[position] = value if position == mask else widen(value, work or dtype)
        result = function(*given, *values[len(positions) :])
        return convert(result if isinstance(result, Operand) else widen(result, dtype), dtype)

    # A trial, so that what the library refuses is left to PyTorch now.
    program = Program()
    samples = [program.input(Desc(working_type(operand.dtype), [2])) for operand in operands]
    evaluate(*samples, *([] if axes is None else [[0]]))
    shape = broadcast(operands) if shape is None else shape
    return Compute(evaluate, operands, dtype, shape, axes, 1 if axes is None else REDUCTION_COST)


def converted(x: Expr, dtype: DType, shape: Sequence[Size] | None = None) -> Compute:
    """A copy, as another type or broadcast to a shape."""
    if 0 in x.shape:
        raise Unsupported
    cost = int(dtype is not x.dtype)
    function = (lambda value: convert(value, dtype)) if cost else (lambda value: value)
    return Compute(function, [x], dtype, x.shape if shape is None else shape, cost=cost)


def broadcast(operands: Sequence[Expr]) -> Sizes:
    columns = itertools.zip_longest(*(operand.shape[::-1] for operand in operands), fillvalue=1)
    return tuple(next((extent for extent in column if extent != 1), 1) for column in columns)[::-1]


def common_type(*arguments: Any) -> DType:
    """PyTorch's promotion: tensors, then tensors of rank 0, then numbers, each only if of a higher kind."""
    tiers: dict[int, list[DType]] = {}
    for one in arguments:
        if isinstance(one, Expr) and not one.is_number:
            tiers.setdefault(PYTORCH.priority(one.rank), []).append(one.dtype)
        elif isinstance(one, float) or (isinstance(one, Expr) and one.dtype in FLOATS):
            tiers.setdefault(0, []).append(PYTORCH.default_float())
        else:
            tiers.setdefault(0, []).append(DType.boolean if isinstance(one, bool) else DType.s64)
    types = [functools.reduce(PYTORCH.promote, tiers[tier]) for tier in sorted(tiers, reverse=True)]
    return max(types, key=kind)


def axes_from(x: Expr, dims: int | Sequence[int] | None) -> list[int]:
    """No dims stands for all."""
    given = [dims] if isinstance(dims, int) else dims or range(x.rank)
    return sorted(axis % x.rank for axis in given) if x.rank else []


def reduce(
    function: Callable[..., Term], arguments: Sequence[Any], axes: Sequence[int], dtype: DType
) -> Expr:
    """A reduction of the first argument, which keeps its axes with extent 1."""
    shape = [1 if axis in axes else extent for axis, extent in enumerate(arguments[0].shape)]
    return compute(function, arguments, dtype, shape, axes=axes)


def along_axis(x: Expr, axis: int, rank: int) -> Expr:
    """A vector, placed on one axis."""
    return Reshaped(x, [x.shape[0] if other == axis else 1 for other in range(rank)])


def narrow(x: Expr, axis: int, start: Size, shape: Sequence[Size], step: Size = 1) -> Expr:
    picks = [Pick(one, start, step) if one == axis else Pick(one) for one in range(x.rank)]
    return Rearranged(x, shape, picks)


def select(x: Expr, axis: int, position: Size) -> Expr:
    picks = [Pick(None, position) if one == axis else Pick(one - (one > axis)) for one in range(x.rank)]
    return Rearranged(x, x.shape[:axis] + x.shape[axis + 1 :], picks)


def permute(x: Expr, order: Sequence[int]) -> Expr:
    return Rearranged(x, [x.shape[axis] for axis in order], [Pick(order.index(one)) for one in range(x.rank)])
