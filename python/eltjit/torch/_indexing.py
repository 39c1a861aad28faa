"""Where a tensor's elements lie in a kernel's iteration space, and the arithmetic of symbolic sizes."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import sympy

from eltjit._layout import Size, Sizes, dense_order, dense_strides, plain, times


class Affine(NamedTuple):
    """offset + the sum of step * (the position along an axis of the space)."""

    offset: Size = 0
    steps: tuple[tuple[int, Size], ...] = ()  # By ascending axis.


# For each axis of a tensor, its index at each point of the space.
Index: TypeAlias = tuple[Affine, ...]


class SplitAxis(Exception):
    """An index would be affine if an axis of the space were two."""

    def __init__(self, axis: int, outer: Size, inner: Size) -> None:
        self.axis, self.outer, self.inner = axis, outer, inner


def product(sizes: Sequence[Size]) -> Size:
    return functools.reduce(times, sizes, 1)


def quotient(a: Size, b: Size) -> Size | None:
    """a / b, if that is known to be whole."""
    if isinstance(a, int) and isinstance(b, int):
        return None if a % b else a // b
    return 1 if a == b else a if b == 1 else _symbolic_quotient(a, b)


@functools.lru_cache(maxsize=4096)
def _symbolic_quotient(a: Size, b: Size) -> Size | None:
    ratio = sympy.cancel(sympy.sympify(a) / b)
    return plain(ratio.expand()) if sympy.denom(sympy.together(ratio)) == 1 else None


def is_below(a: Size, b: Size) -> bool:
    """Whether a < b is known."""
    gap = plain(b - a - 1)
    return gap >= 0 if isinstance(gap, int) else bool(gap.is_nonnegative)


def combine(index: Sequence[Affine], weights: Sequence[Size], offset: Size = 0) -> Affine:
    """offset + the sum of index * weight."""
    steps: dict[int, Size] = {}
    for one, weight in zip(index, weights, strict=True):
        offset = plain(offset + times(one.offset, weight))
        for axis, step in one.steps if weight != 0 else ():
            steps[axis] = plain(steps.get(axis, 0) + times(step, weight))
    return Affine(offset, tuple(sorted(steps.items())))


def axes_of(index: Sequence[Affine]) -> set[int]:
    return {axis for one in index for axis, _ in one.steps}


def covers(index: Sequence[Affine], shape: Sequence[Size], space: Sequence[Size]) -> bool:
    """Whether the axes that the index uses reach each element exactly once."""
    for one, extent in zip(index, shape, strict=True):
        extents = [space[axis] for axis, _ in one.steps]
        if one.offset != 0 or product(extents) != extent:
            return False
        if dense_order(extents, [step for _, step in one.steps]) is None:
            return False
    return True


def embeddings(shape: Sequence[Size], space: Sequence[Size], free: Sequence[int]) -> Iterator[Index]:
    """The ways to lay each axis of a shape over a run of free axes of the space; first, the one in order."""
    if not shape:
        yield ()
        return
    if shape[0] == 1:
        yield from ((Affine(), *rest) for rest in embeddings(shape[1:], space, free))
        return
    for start in range(len(free)):
        for end in range(start + 1, len(free) + 1):
            extents = [space[axis] for axis in free[start:end]]
            if product(extents) == shape[0]:
                first = Affine(0, tuple(sorted(zip(free[start:end], dense_strides(extents), strict=True))))
                for rest in embeddings(shape[1:], space, [*free[end:], *free[:start]]):
                    yield first, *rest


def unflatten(position: Affine, shape: Sizes, space: Sequence[Size]) -> Index | None:
    """The index of a row-major position, if it is affine. It may raise SplitAxis."""
    index: list[Affine] = []
    carried: Size
    for extent in reversed(shape[1:]):
        outer, inner = [], []
        for axis, step in position.steps:
            if (whole := quotient(step, extent)) is not None:
                outer.append((axis, whole))
                continue
            run = quotient(extent, step)
            if run is not None and (runs := quotient(space[axis], run)) not in (None, 1):
                raise SplitAxis(axis, runs, run)
            inner.append((axis, step))
        if isinstance(position.offset, int) and isinstance(extent, int):
            carried, offset = divmod(position.offset, extent)
        elif (carried := quotient(position.offset, extent)) is not None:
            offset = 0
        else:
            return None
        if not is_below(offset + sum(times(step, space[axis] - 1) for axis, step in inner), extent):
            return None
        index.insert(0, Affine(offset, tuple(inner)))
        position = Affine(carried, tuple(outer))
    return position, *index
