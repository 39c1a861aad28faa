"""Lazy tensors. An expression takes memory only if the fuser finds that something needs it there."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from eltjit._core import DType
from eltjit._functions import Operand
from eltjit._layout import Size, Sizes, dense_strides, plain, same_strides, times
from eltjit.torch._indexing import Affine, Index, combine, product, quotient, unflatten


class Unsupported(Exception):
    """This use of an operator stays PyTorch's."""


class Variable:
    """Any Python value of the compiled function."""

    is_pinned = False  # Whether PyTorch may hold an alias of it.


@dataclasses.dataclass(eq=False)
class Buffer(Variable):
    """A tensor in memory."""

    dtype: DType
    shape: Sizes
    strides: Sizes
    is_own: bool = True  # Whether it is the function's to overwrite.
    is_shared: bool = False  # Whether several stores each write a part.
    replaces: Buffer | None = None  # The input that is to get its values.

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
    """A tensor of the graph, or one from which an operator's result is made."""

    _serials = itertools.count()
    is_number = False  # Whether it is a Python number to PyTorch's rules for types.

    def __init__(self, dtype: DType, shape: Sequence[Size], operands: Sequence[Expr] = ()) -> None:
        self.dtype, self.shape, self.operands = dtype, tuple(shape), tuple(operands)
        self.serial = next(self._serials)
        self.users: list[Expr] = []
        self.calls_needed: int = max((operand.calls_needed for operand in operands), default=0)
        self.strides: Sizes | None = None  # Those that eager PyTorch gives it.
        self.wanted: list[Sizes | None] = []  # The layouts in which PyTorch will need it.
        self.stored: list[Placement] = []
        self.target: Placement | None = None  # Where it must be stored, if that is settled.
        self.replaces: Buffer | None = None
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

    def base(self) -> Expr:
        """What it is a view of, or else itself."""
        return self


class Source(Expr):
    """An input, or a result of PyTorch's."""

    def __init__(self, buffer: Buffer, calls_needed: int) -> None:
        super().__init__(buffer.dtype, buffer.shape)
        self.stored = [buffer.whole()]
        self.calls_needed = calls_needed


class Compute(Expr):
    """A function of its operands' values, which broadcast.

    With `axes`, the function also takes the kernel's axes for those, and works along them. If the shape has
    extent 1 there, it is a reduction.
    """

    def __init__(
        self,
        function: Callable[..., Operand],
        operands: Sequence[Expr],
        dtype: DType,
        shape: Sequence[Size],
        axes: Sequence[int] | None = None,
        cost: int = 1,
    ) -> None:
        super().__init__(dtype, shape, operands)
        self.function, self.axes, self.cost = function, axes, cost


class Position(Expr):
    """0, 1, 2 and so on."""

    def __init__(self, extent: Size) -> None:
        super().__init__(DType.s64, (extent,))


class Chance(Expr):
    """True with a probability. Its values depend on the kernel's space, so it is made once, and stored."""

    def __init__(self, seed: Expr, probability: float, shape: Sequence[Size]) -> None:
        super().__init__(DType.boolean, shape, [seed])
        self.probability = probability


class Concatenation(Expr):
    """Its operands are stored into parts of its buffer."""

    def __init__(self, parts: Sequence[Expr], axis: int, buffer: Buffer) -> None:
        super().__init__(buffer.dtype, buffer.shape, parts)
        self.buffer = buffer
        buffer.is_shared = True
        start = 0
        for part in parts:
            part.target = Placement(buffer, part.shape, buffer.strides, times(start, buffer.strides[axis]))
            part.wanted.append(None)
            start = plain(start + part.shape[axis])


class View(Expr):
    """Elements of its one operand."""

    def __init__(self, operand: Expr, shape: Sequence[Size]) -> None:
        super().__init__(operand.dtype, shape, [operand])

    def operand_index(self, index: Index, space: Sequence[Size]) -> Index | None:
        raise NotImplementedError

    def place(self, operand: Placement) -> Placement | None:
        raise NotImplementedError

    def placements(self) -> Iterator[Placement]:
        yield from filter(None, map(self.place, self.operands[0].placements()))
        yield from self.stored

    def base(self) -> Expr:
        return self.operands[0].base()


class Pick(NamedTuple):
    """An operand's index along one axis: start + step * (the view's index along `axis`, if any)."""

    axis: int | None
    start: Size = 0
    step: Size = 1


class Rearranged(View):
    """A permutation, slice, selection or expansion."""

    def __init__(self, operand: Expr, shape: Sequence[Size], picks: Sequence[Pick]) -> None:
        super().__init__(operand, shape)
        self._picks = picks

    def operand_index(self, index: Index, space: Sequence[Size]) -> Index:
        return tuple(
            Affine(start) if axis is None else combine([index[axis]], [step], start)
            for axis, start, step in self._picks
        )

    def place(self, operand: Placement) -> Placement:
        strides: list[Size] = [0] * self.rank
        offset = operand.offset
        for (axis, start, step), stride in zip(self._picks, operand.strides, strict=True):
            offset = plain(offset + times(start, stride))
            if axis is not None:
                strides[axis] = times(step, stride)
        return Placement(operand.buffer, self.shape, tuple(strides), offset)


class Reshaped(View):
    """The same elements in row-major order."""

    def __init__(self, operand: Expr, shape: Sequence[Size]) -> None:
        super().__init__(operand, shape)
        self._runs = _equal_runs(operand.shape, self.shape)

    def operand_index(self, index: Index, space: Sequence[Size]) -> Index | None:
        shape = self.operands[0].shape
        result = [Affine()] * len(shape)
        for theirs, mine in self._runs:
            position = combine([index[axis] for axis in mine], dense_strides([self.shape[a] for a in mine]))
            found = unflatten(position, tuple(shape[axis] for axis in theirs), space)
            if found is None:
                return None
            for axis, one in zip(theirs, found, strict=True):
                result[axis] = one
        return tuple(result)

    def place(self, operand: Placement) -> Placement | None:
        strides: list[Size] = [1] * self.rank
        for theirs, mine in self._runs:
            for outer, inner in itertools.pairwise(theirs):
                if operand.strides[outer] != times(operand.strides[inner], operand.shape[inner]):
                    return None
            for axis, stride in zip(mine, dense_strides([self.shape[axis] for axis in mine]), strict=True):
                strides[axis] = times(stride, operand.strides[theirs[-1]])
        return Placement(operand.buffer, self.shape, tuple(strides), operand.offset)


def _equal_runs(old: Sizes, new: Sizes) -> list[tuple[list[int], list[int]]]:
    """The shortest runs of axes of two shapes that have equal products. Axes of extent 1 take no part."""
    shapes = (old, new)
    left = [[axis for axis, extent in enumerate(shape) if extent != 1] for shape in shapes]
    runs = []
    while left[0] and left[1]:
        run = ([left[0].pop(0)], [left[1].pop(0)])
        while True:
            a, b = (product([shape[axis] for axis in axes]) for shape, axes in zip(shapes, run, strict=True))
            if a == b:
                break
            side = 0 if quotient(b, a) is not None or not left[1] else 1
            if not left[side]:
                raise Unsupported
            run[side].append(left[side].pop(0))
        runs.append(run)
    if left[0] or left[1]:
        raise Unsupported
    return runs


@dataclasses.dataclass(eq=False)
class Demand:
    """An expression as an argument of PyTorch's, in these strides or else in any."""

    expr: Expr
    strides: Sizes | None
    placement: Placement | None = None

    def __post_init__(self) -> None:
        expr, strides = self.first_choice()
        expr.wanted.append(strides)

    def first_choice(self) -> tuple[Expr, Sizes | None]:
        """What to store. Where eager PyTorch has a view, so has the compiled function."""
        base = self.expr.base()
        if self.strides is None:
            return base, None
        is_as_in_eager = self.strides == self.expr.strides and base.strides is not None
        return (base, base.strides) if is_as_in_eager else (self.expr, self.strides)


@dataclasses.dataclass(eq=False)
class Call:
    """A call of PyTorch's. Its arguments may hold Demands, Variables and symbolic sizes."""

    function: Any
    arguments: Sequence[Any]
    keywords: dict[str, Any]
    result: Variable
    demands: Sequence[Demand] = ()
    variables: Sequence[Variable] = ()
    may_alias: bool = False
    is_optional: bool = False  # Whether to leave it out if nothing reads its result.
