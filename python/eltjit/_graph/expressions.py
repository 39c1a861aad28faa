"""Lazy arrays. An expression takes memory only if the fuser finds that something needs it there."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from eltjit._core import DType
from eltjit._graph.layout import same_strides
from eltjit._graph.sizes import Size, Sizes
from eltjit._program import Value
from eltjit._types import FLOATS


class Unsupported(Exception):
    """There is no kernel for this use of an operator, so it stays the caller's library's."""


class Variable:
    """Any Python value of a routine."""


@dataclasses.dataclass(eq=False)
class Buffer(Variable):
    """An array in memory."""

    dtype: DType
    shape: Sizes
    strides: Sizes
    is_own: bool = True  # Whether it is the routine's to overwrite.
    is_shared: bool = False  # Whether several stores each write a part.
    is_pinned: bool = False  # Whether the caller's library may hold an alias of it.
    needs_gradient: bool = False
    content: Expr | None = None  # Of an input that is mutated: what it holds at this point of the schedule.
    number: Variable | Size | None = None  # If it has no memory, but is this Python number.

    def whole(self) -> Placement:
        return Placement(self, self.shape, self.strides)


class Placement(NamedTuple):
    """A strided view of a buffer."""

    buffer: Buffer
    shape: Sizes
    strides: Sizes
    offset: Size = 0

    def has_strides(self, strides: Sizes | None) -> bool:
        """None stands for any."""
        return strides is None or same_strides(self.shape, self.strides, strides)


class Expr:
    """An array of the graph, or one from which an operator's result is made. It never changes its value."""

    _serials = itertools.count()

    def __init__(self, dtype: DType, shape: Sequence[Size], operands: Sequence[Expr] = ()) -> None:
        self.dtype, self.shape, self.operands = dtype, tuple(shape), tuple(operands)
        self.serial = next(self._serials)
        self.base = self  # What it is a view of.
        self.strides: Sizes | None = None  # Those that the caller's library gives it.
        self.calls_needed: int = max((operand.calls_needed for operand in operands), default=0)
        self.needs_gradient: bool = dtype in FLOATS and any(operand.needs_gradient for operand in operands)
        self.users: list[Expr] = []
        # Whether it follows from positions alone.
        self.is_positional: bool = bool(operands) and all(operand.is_positional for operand in operands)
        self.demands: list[Any] = []  # By calls that are not yet scheduled.
        self.wanted: list[Sizes | None] = []  # The layouts in which calls will need it.
        self.stored: list[Placement] = []
        self.target: Placement | None = None  # Where it must be stored, if that is settled.
        self.replaces: Buffer | None = None  # An input over which it is best stored.
        self.staged_in: Sizes | None = None  # If its users must load it, and from these strides.
        self.name = ""  # Of the operator that made it.
        for operand in operands:
            operand.users.append(self)

    @property
    def rank(self) -> int:
        return len(self.shape)

    def placements(self) -> Iterator[Placement]:
        return iter(self.stored)

    def find(self, strides: Sizes | None = None) -> Placement | None:
        return next((one for one in self.placements() if one.has_strides(strides)), None)

    def missing(self) -> list[Sizes | None]:
        return [strides for strides in self.wanted if self.find(strides) is None]


class Source(Expr):
    """An input, or the result of a call. It exists once so many calls have been made."""

    def __init__(self, buffer: Buffer, calls_needed: int = 0) -> None:
        super().__init__(buffer.dtype, buffer.shape)
        self.buffer = buffer
        self.stored = [buffer.whole()]
        self.strides = buffer.strides
        self.calls_needed, self.needs_gradient = calls_needed, buffer.needs_gradient


class Uninitialised(Expr):
    """It has no elements, or none that matter."""


class Compute(Expr):
    """A function of its operands' values, which broadcast.

    With `axes`, the function also takes the kernel's axes for those, and works along them. If the shape has
    extent 1 there, it is a reduction.
    """

    def __init__(
        self,
        function: Callable[..., Value],
        operands: Sequence[Expr],
        dtype: DType,
        shape: Sequence[Size],
        axes: Sequence[int] | None = None,
        cost: int = 1,
    ) -> None:
        super().__init__(dtype, shape, operands)
        self.function, self.axes, self.cost = function, axes, cost
        self.is_ordered = False  # Whether the kernel's axes must count the elements in their own order.
        # Whether it reads so much that it must have its own order, and not that of a reduction around it.
        self.is_outermost = False


class Position(Expr):
    """0, 1, 2 and so on."""

    def __init__(self, extent: Size) -> None:
        super().__init__(DType.s64, (extent,))
        self.is_positional = True


class Chance(Expr):
    """True with a probability. An element depends only on the seed and on its row-major position."""

    def __init__(self, seed: Expr, probability: float, shape: Sequence[Size]) -> None:
        super().__init__(DType.boolean, shape, [seed])
        self.probability = probability


class Lookup(Expr):
    """Elements of its first operand, from memory. The others broadcast, and are an index for each axis."""

    def __init__(self, table: Expr, indices: Sequence[Expr], shape: Sequence[Size], outside: float) -> None:
        super().__init__(table.dtype, shape, [table, *indices])
        self.outside = outside
        self.is_window = all(index.is_positional for index in indices)


class Concatenation(Expr):
    """Its operands are stored into parts of its buffer."""

    def __init__(self, parts: Sequence[Expr], axis: int, buffer: Buffer) -> None:
        super().__init__(buffer.dtype, buffer.shape, parts)
        if self.needs_gradient:
            raise Unsupported
        self.buffer = buffer
        buffer.is_shared = True
        start: Size = 0
        for part in parts:
            part.target = Placement(buffer, part.shape, buffer.strides, start * buffer.strides[axis])
            part.wanted.append(None)
            start += part.shape[axis]
