"""Where an array's elements lie in a kernel's iteration space."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from eltjit._graph.layout import dense_order, dense_strides
from eltjit._graph.sizes import Size, Sizes, hint, is_below, product, quotient


class Affine(NamedTuple):
    """offset + the sum of step * (the position along an axis of the space)."""

    offset: Size = 0
    steps: tuple[tuple[int, Size], ...] = ()  # By ascending axis.


# For each axis of an array, its index at each point of the space.
Index: TypeAlias = tuple[Affine, ...]


class SplitAxis(Exception):
    """An index would be affine if an axis of the space were two."""

    def __init__(self, axis: int, outer: Size, inner: Size) -> None:
        self.axis, self.outer, self.inner = axis, outer, inner


def along(axis: int, start: Size = 0, step: Size = 1) -> Affine:
    return Affine(start, ((axis, step),))


def combine(index: Sequence[Affine], weights: Sequence[Size], offset: Size = 0) -> Affine:
    """offset + the sum of index * weight."""
    steps: dict[int, Size] = {}
    for one, weight in zip(index, weights, strict=True):
        offset += one.offset * weight
        for axis, step in one.steps:
            steps[axis] = steps.get(axis, 0) + step * weight
    return Affine(offset, tuple(sorted(item for item in steps.items() if item[1] != 0)))


def substitute(outer: Index, inner: Index) -> Index:
    """`outer`, where the position along each of its axes is given by `inner`."""
    return tuple(
        combine([inner[axis] for axis, _ in steps], [step for _, step in steps], offset)
        for offset, steps in outer
    )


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
    return len(axes_of(index)) == sum(len(one.steps) for one in index)


def is_in_order(index: Sequence[Affine], shape: Sequence[Size], space: Sequence[Size]) -> bool:
    """Whether the row-major position over the axes that the index uses is that of the element."""
    position = combine(index, dense_strides(shape))
    extents = [space[axis] for axis, _ in position.steps]
    return covers(index, shape, space) and dense_strides(extents) == tuple(step for _, step in position.steps)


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
    carried: Size | None
    for extent in reversed(shape[1:]):
        outer, inner = [], []
        for axis, step in position.steps:
            if (whole := quotient(step, extent)) is not None:
                outer.append((axis, whole))
                continue
            run = quotient(extent, step if hint(step) > 0 else -step)
            if run is not None and (runs := quotient(space[axis], run)) is not None and runs != 1:
                raise SplitAxis(axis, runs, run)
            inner.append((axis, step))
        if isinstance(position.offset, int) and isinstance(extent, int):
            carried, offset = divmod(position.offset, extent)
        elif (carried := quotient(position.offset, extent)) is not None:
            offset = 0
        else:
            return None
        reaches = [step * (space[axis] - 1) for axis, step in inner]
        lowest = offset + sum(
            reach for reach, (_, step) in zip(reaches, inner, strict=True) if hint(step) < 0
        )
        if not is_below(-1, lowest) or not is_below(2 * offset + sum(reaches) - lowest, extent):
            return None
        index.insert(0, Affine(offset, tuple(inner)))
        position = Affine(carried, tuple(outer))
    return position, *index
