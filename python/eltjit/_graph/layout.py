"""Shapes and strides, and the Descs that they make."""

from collections.abc import Sequence

from eltjit._core import Desc, DType, dynamic
from eltjit._graph.sizes import Size, Sizes, hint, is_below

MAX_RANK = 8
MAX_SLOTS = 16
MAX_TENSORS = 32


def dense_strides(shape: Sequence[Size], order: Sequence[int] | None = None) -> Sizes:
    """The strides that leave no gap, with the axes in this order from the outermost."""
    strides: list[Size] = [1] * len(shape)
    step: Size = 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = step
        step *= shape[axis] or 1
    return tuple(strides)


def memory_order(strides: Sequence[Size]) -> list[int]:
    """The axes from the outermost."""
    return sorted(range(len(strides)), key=lambda axis: -abs(hint(strides[axis])))


def dense_order(shape: Sequence[Size], strides: Sequence[Size]) -> list[int] | None:
    """The axes from the outermost, if the elements leave no gap and do not overlap."""
    left = [axis for axis, extent in enumerate(shape) if extent != 1]
    order: list[int] = []
    step: Size = 1
    while left:
        axis = next((axis for axis in left if strides[axis] == step), None)
        if axis is None:
            return None
        left.remove(axis)
        order.insert(0, axis)
        step *= shape[axis] or 1
    return [axis for axis, extent in enumerate(shape) if extent == 1] + order


def is_dense(shape: Sequence[Size], strides: Sequence[Size]) -> bool:
    return dense_order(shape, strides) is not None


def is_distinct(shape: Sequence[Size], strides: Sequence[Size]) -> bool:
    """Whether each element is known to have an address of its own."""
    reach: Size = 0
    for axis in reversed(memory_order(strides)):
        stride = strides[axis] if hint(strides[axis]) >= 0 else -strides[axis]
        if shape[axis] != 1 and not is_below(reach, stride):
            return is_dense(shape, strides)
        reach += stride * (shape[axis] - 1)
    return True


def same_strides(shape: Sequence[Size], first: Sequence[Size], second: Sequence[Size]) -> bool:
    return all(extent == 1 or a == b for extent, a, b in zip(shape, first, second, strict=True))


class Varying(int):
    """A known extent or stride that a kernel takes at run time all the same, so that it serves others."""


class Slots:
    """The run-time values of one kernel, in order."""

    def __init__(self) -> None:
        self.values: list[Size] = []

    def _code(self, size: Size) -> int:
        if type(size) is int:
            return size
        if size not in self.values:
            self.values.append(size)
        return dynamic(self.values.index(size))

    def desc(self, dtype: DType, shape: Sequence[Size], strides: Sequence[Size]) -> Desc:
        strides = [1 if extent == 1 else stride for extent, stride in zip(shape, strides, strict=True)]
        dims = [*map(self._code, shape)]
        # A tag tells the library how strides follow from run-time extents, so that it can merge axes.
        if any(type(size) is not int for size in (*shape, *strides)):
            order = dense_order(shape, strides)
            if order is not None:
                return Desc(dtype, dims, "".join("abcdefgh"[axis] for axis in order))
        return Desc.strided(dtype, dims, [*map(self._code, strides)])
