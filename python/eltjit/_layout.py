"""From shapes and strides to Descs. A size is an int, or else stands for a value that comes at run time."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from eltjit._core import Desc, DType, dynamic

Size: TypeAlias = Any
Sizes: TypeAlias = tuple[Size, ...]

MAX_RANK = 8
MAX_SLOTS = 16
MAX_TENSORS = 32


def times(a: Size, b: Size) -> Size:
    """A product. A symbolic one is multiplied out, so that equal sizes compare equal."""
    product = a * b
    return product if isinstance(product, int) else plain(product.expand())


def plain(size: Size) -> Size:
    """An int, if the size has no symbol."""
    return int(size) if getattr(size, "is_Integer", False) else size


def dense_strides(shape: Sequence[Size], order: Sequence[int] | None = None) -> Sizes:
    """The strides that leave no gap, with the axes in this order from the outermost."""
    strides: list[Size] = [1] * len(shape)
    step: Size = 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = step
        step = times(step, shape[axis] or 1)
    return tuple(strides)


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
        step = times(step, shape[axis] or 1)
    return [axis for axis, extent in enumerate(shape) if extent == 1] + order


def is_dense(shape: Sequence[Size], strides: Sequence[Size]) -> bool:
    return dense_order(shape, strides) is not None


def same_strides(shape: Sequence[Size], first: Sequence[Size], second: Sequence[Size]) -> bool:
    return all(extent == 1 or a == b for extent, a, b in zip(shape, first, second, strict=True))


class Layout(NamedTuple):
    """A Desc as plain data, which is quick to hash. It has strides or a tag."""

    dtype: DType
    dims: tuple[int, ...]
    strides: tuple[int, ...] = ()
    tag: str = ""

    def is_dynamic(self) -> bool:
        return min(self.dims + self.strides, default=0) <= dynamic(MAX_SLOTS - 1)

    def desc(self) -> Desc:
        if self.tag:
            return Desc(self.dtype, self.dims, self.tag)
        return Desc.strided(self.dtype, self.dims, self.strides)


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

    def layout(self, dtype: DType, shape: Sequence[Size], strides: Sequence[Size]) -> Layout:
        strides = [1 if extent == 1 else stride for extent, stride in zip(shape, strides, strict=True)]
        dims = tuple(map(self._code, shape))
        # A tag tells the library how strides follow from run-time extents, so that it can merge axes.
        if any(type(size) is not int for size in (*shape, *strides)):
            order = dense_order(shape, strides)
            if order is not None:
                return Layout(dtype, dims, tag="".join("abcdefgh"[axis] for axis in order))
        return Layout(dtype, dims, tuple(map(self._code, strides)))
