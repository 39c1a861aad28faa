"""Expressions that show the elements of another in a new shape, or replace some of them."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from eltjit._graph.expressions import Buffer, Expr, Placement, Unsupported
from eltjit._graph.indexing import Affine, Index, along, combine, substitute, unflatten
from eltjit._graph.layout import dense_strides
from eltjit._graph.sizes import Size, Sizes, product, quotient


class Rearrangement(NamedTuple):
    """A permutation, slice, selection or broadcast: the index into `source`, by the axes of `shape`."""

    source: Sizes
    shape: Sizes
    picks: Index

    def source_index(self, index: Index, space: Sequence[Size]) -> Index | None:
        return substitute(self.picks, index)

    def place(self, source: Placement) -> Placement | None:
        offset, steps = combine(self.picks, source.strides, source.offset)
        strides = dict(steps)
        return Placement(
            source.buffer, self.shape, tuple(strides.get(axis, 0) for axis in range(len(self.shape))), offset
        )

    def changes_nothing(self) -> bool:
        return self.source == self.shape and all(
            extent == 1 or self.picks[axis] == along(axis) for axis, extent in enumerate(self.shape)
        )


class Reshaping(NamedTuple):
    """The same elements in row-major order."""

    source: Sizes
    shape: Sizes

    def source_index(self, index: Index, space: Sequence[Size]) -> Index | None:
        result = [Affine()] * len(self.source)
        for theirs, mine in _equal_runs(self.source, self.shape):
            position = combine([index[axis] for axis in mine], dense_strides([self.shape[a] for a in mine]))
            found = unflatten(position, tuple(self.source[axis] for axis in theirs), space)
            if found is None:
                return None
            for axis, one in zip(theirs, found, strict=True):
                result[axis] = one
        return tuple(result)

    def place(self, source: Placement) -> Placement | None:
        strides = list(dense_strides(self.shape))
        for theirs, mine in _equal_runs(self.source, self.shape):
            for outer, inner in itertools.pairwise(theirs):
                if source.strides[outer] != source.strides[inner] * source.shape[inner]:
                    return None
            for axis, stride in zip(mine, dense_strides([self.shape[axis] for axis in mine]), strict=True):
                strides[axis] = stride * source.strides[theirs[-1]]
        return Placement(source.buffer, self.shape, tuple(strides), source.offset)

    def changes_nothing(self) -> bool:
        return self.source == self.shape


Step: TypeAlias = Rearrangement | Reshaping
Path: TypeAlias = tuple[Step, ...]


@functools.lru_cache(maxsize=4096)
def _equal_runs(old: Sizes, new: Sizes) -> list[tuple[list[int], list[int]]]:
    """The shortest runs of axes of two shapes that have equal products. Axes of extent 1 take no part."""
    shapes = (old, new)
    left = [[axis for axis, extent in enumerate(shape) if extent != 1] for shape in shapes]
    runs = []
    while left[0] and left[1]:
        run = ([left[0].pop(0)], [left[1].pop(0)])
        while True:
            a, b = (product(shape[axis] for axis in axes) for shape, axes in zip(shapes, run, strict=True))
            if a == b:
                break
            is_short = a < b if isinstance(a, int) and isinstance(b, int) else quotient(b, a) is not None
            side = 0 if is_short or not left[1] else 1
            if not left[side]:
                raise Unsupported
            run[side].append(left[side].pop(0))
        runs.append(run)
    if left[0] or left[1]:
        raise Unsupported
    return runs


def extended(path: Path, step: Step) -> Path:
    """A path with one more step. Steps of one kind merge, so that a long chain of them costs no more."""
    last = path[-1] if path else None
    if isinstance(last, Rearrangement) and isinstance(step, Rearrangement):
        path, step = path[:-1], Rearrangement(last.source, step.shape, substitute(last.picks, step.picks))
    elif isinstance(last, Reshaping) and isinstance(step, Reshaping):
        path, step = path[:-1], Reshaping(last.source, step.shape)
    if isinstance(step, Reshaping):
        _equal_runs(step.source, step.shape)
    return path if step.changes_nothing() else (*path, step)


def place(path: Path, whole: Placement) -> Placement | None:
    """Nothing if a reshape on the way would need a copy."""
    found: Placement | None = whole
    for step in path:
        found = found and step.place(found)
    return found


class View(Expr):
    """The elements of `base` at the end of a path. `view_of` makes them."""

    def __init__(self, base: Expr, path: Path) -> None:
        super().__init__(base.dtype, path[-1].shape, [base])
        self.base, self.path = base, path
        found = base.strides is not None and place(path, Buffer(base.dtype, base.shape, base.strides).whole())
        self.strides = found.strides if found else None

    def placements(self) -> Iterator[Placement]:
        for whole in self.base.stored:
            if found := place(self.path, whole):
                yield found
        yield from self.stored


def view_of(base: Expr, path: Path) -> Expr:
    """One view for each path, so that what has been stored of it is found again."""
    if not path:
        return base
    known = (user for user in base.users if isinstance(user, View) and user.path == path)
    return next(known, None) or View(base, path)


def path_of(expr: Expr) -> Path:
    return expr.path if isinstance(expr, View) else ()


class Overwritten(Expr):
    """Its first operand, but with the second at the end of a path. It takes over the first one's memory."""

    def __init__(self, whole: Expr, path: Path, part: Expr, strides: Sizes) -> None:
        super().__init__(whole.dtype, whole.shape, [whole, part])
        self.path, self.strides = path, strides


class Scattered(Overwritten):
    """Its first operand, with values at computed indices. If it `adds`, all starts from zero instead.

    The operands of `points` broadcast: the values, then an index for each axis.
    """

    def __init__(self, whole: Expr, points: Expr, strides: Sizes, adds: bool) -> None:
        super().__init__(whole, (), points, strides)
        self.adds = adds
