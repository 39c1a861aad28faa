"""Small real arrays, on which NumPy shows what it would do with the large ones."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from eltjit._core import DType
from eltjit._graph import building
from eltjit._graph.expressions import Unsupported
from eltjit._graph.indexing import Affine
from eltjit._graph.layout import dense_strides, memory_order
from eltjit._graph.sizes import Sizes, hint
from eltjit._graph.views import Rearrangement
from eltjit._types import NAMED, NAMES


class _NumPyTypes(dict[DType, Any]):
    """Some exist only once ml_dtypes has been imported."""

    def __missing__(self, dtype: DType) -> Any:
        return self.setdefault(dtype, numpy.dtype(NAMES[dtype]))


NUMPY_TYPES = _NumPyTypes()


@functools.cache
def type_from(dtype: Any) -> DType:
    if not dtype.isnative or dtype.name not in NAMED:
        raise Unsupported(f"eltjit has no type {dtype}")
    return NAMED[dtype.name]


def integers(sizes: Sizes) -> tuple[int, ...]:
    return tuple(map(hint, sizes))


def filled(shape: Sequence[int], strides: Sequence[int], fill: Callable[[list[int]], Any]) -> Any:
    """A read-only array whose axes lie in the order of these strides, and which repeats where they do."""
    order = memory_order(strides)
    held = fill([shape[axis] if strides[axis] else min(shape[axis], 1) for axis in order])
    return numpy.broadcast_to(held.transpose(numpy.argsort(order)) if order else held, shape)


def sample(dtype: DType, shape: Sizes, strides: Sizes) -> Any:
    """Ones, with no extent above 2."""
    ranks = sorted(map(abs, integers(strides)))
    places = tuple(stride and 1 + ranks.index(abs(stride)) for stride in integers(strides))
    return _sample(dtype, tuple(min(extent, 2) for extent in integers(shape)), places)


@functools.lru_cache(maxsize=1024)
def _sample(dtype: DType, shape: tuple[int, ...], strides: tuple[int, ...]) -> Any:
    return filled(shape, strides, lambda held: numpy.ones(held, NUMPY_TYPES[dtype]))


def ghost(dtype: DType, shape: Sizes) -> Any:
    """An array of the true shape that has only one element in memory."""
    return numpy.ndarray(integers(shape), NUMPY_TYPES[dtype], bytes(8), 0, (0,) * len(shape))


def strides_like(result: Any, shape: Sizes) -> Sizes:
    """For a new array of this shape, in the order of a sample's result."""
    return dense_strides(shape, memory_order(result.strides) if numpy.ndim(result) == len(shape) else None)


def views_made_by(function: Callable[[Any], Any], shape: Sizes) -> Any:
    """The same structure as the function gives, with a Rearrangement for each view of its argument.

    It is applied to one array for each axis, which moves in memory only along that axis.
    """
    extents = integers(shape)
    axes = range(max(len(shape), 1))
    memories = [numpy.empty(max((*extents, 1)[axis], 1), numpy.uint8) for axis in axes]
    results = [
        function(
            numpy.ndarray(
                extents, numpy.uint8, memory, 0, [int(other == axis) for other in range(len(shape))]
            )
        )
        for axis, memory in zip(axes, memories, strict=True)
    ]

    def rearrangement(views: Sequence[Any]) -> Rearrangement:
        picks = []
        for view, memory in zip(views, memories, strict=True):
            if view.size and not numpy.may_share_memory(view, memory):
                raise Unsupported
            start = view.__array_interface__["data"][0] - memory.__array_interface__["data"][0]
            picks.append(Affine(start, tuple((axis, step) for axis, step in enumerate(view.strides) if step)))
        return building.rearrangement(shape, views[0].shape, picks[: len(shape)])

    if isinstance(results[0], numpy.ndarray):
        return rearrangement(results), results[0].flags.writeable
    return type(results[0])(
        (rearrangement(views), views[0].flags.writeable) for views in zip(*results, strict=True)
    )
