"""What the tables know of a stand-in, and of its trace."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy

from eltjit._core import DType
from eltjit._graph import building
from eltjit._graph.arrays import Array
from eltjit._graph.expressions import Expr, Unsupported
from eltjit._graph.layout import MAX_RANK, dense_strides
from eltjit._graph.sizes import Sizes
from eltjit._graph.views import Step
from eltjit._numpy import samples
from eltjit._tracing.numbers import Number, value_of
from eltjit._tracing.trace import Trace


class Traced:
    """An array, or one of NumPy's scalars, whose values are not known yet."""

    __slots__ = ("array", "is_scalar", "is_writable", "trace")
    complete: ClassVar[type[Traced]]  # The subclass that has NumPy's methods.

    def __init__(self, trace: Trace, array: Array, is_scalar: bool = False, is_writable: bool = True) -> None:
        self.trace, self.array, self.is_scalar, self.is_writable = trace, array, is_scalar, is_writable

    @property
    def element_type(self) -> DType:
        return self.array.storage.value.dtype

    @property
    def dtype(self) -> Any:
        return samples.NUMPY_TYPES[self.element_type]

    @property
    def shape(self) -> tuple[int, ...]:
        return samples.integers(self.array.shape)

    @property
    def ndim(self) -> int:
        return len(self.array.shape)

    def read(self) -> Expr:
        return self.array.read()

    def write(self, value: Expr) -> None:
        if self.is_scalar or not self.is_writable:
            raise ValueError("the array is read-only")
        self.array.write(value)

    def sample(self) -> Any:
        made = samples.sample(self.element_type, *self.array.layout()[1:3])
        return made[()] if self.is_scalar else made

    def viewed(self, step: Step, is_writable: bool = True) -> Traced | None:
        """Nothing for a reshape that needs a copy."""
        whole = new(self.trace, building.converted(self.read())) if self.is_scalar else self
        array = whole.array.viewed(step)
        return Traced.complete(self.trace, array, False, is_writable and self.is_writable) if array else None


def is_traced(value: Any) -> bool:
    return issubclass(type(value), Traced)


def new(trace: Trace, expr: Expr, strides: Sizes | None = None, is_scalar: bool = False) -> Traced:
    """A new array, by default row-major."""
    if expr.rank > MAX_RANK:
        raise Unsupported
    if expr.base is not expr or expr.strides is not None:
        expr = building.converted(expr)
    return Traced.complete(
        trace, Array.of(expr, dense_strides(expr.shape) if strides is None else strides), is_scalar
    )


def new_like(trace: Trace, expr: Expr, result: Any) -> Traced:
    """A new array with the type and the order of what NumPy made of the samples."""
    dtype = samples.type_from(result.dtype)
    expr = expr if expr.dtype is dtype else building.converted(expr, dtype)
    return new(trace, expr, samples.strides_like(result, expr.shape), isinstance(result, numpy.generic))


def sampled(value: Any) -> Any:
    """The same structure with a small real array for each large one."""
    if is_traced(value):
        return value.sample()
    if type(value) is numpy.ndarray:
        corner: Any = (*(slice(2) for _ in value.shape), ...)
        return value[corner]
    if type(value) in (tuple, list):
        return type(value)(map(sampled, value))
    return {key: sampled(item) for key, item in value.items()} if type(value) is dict else value_of(value)


def is_weak(value: Any) -> bool:
    """Whether it is a Python number, which takes its type from the array beside it."""
    return type(value_of(value)) in (bool, int, float)


def operand(trace: Trace, value: Any, dtype: DType) -> Any:
    """An expression or a number, for work in this type."""
    if is_weak(value) or type(value) is Number:
        if not trace.fits(value, dtype) or not trace.fits(value, DType.s64):
            raise Unsupported
        return trace.number(value, dtype)
    return value.item() if issubclass(type(value), numpy.generic) else trace.read(value)


def expression(trace: Trace, value: Any, dtype: DType) -> Expr:
    """The same, but never a bare number."""
    term = operand(trace, value, dtype)
    return term if isinstance(term, Expr) else building.constant(term, dtype)


def broadcast_shape(operands: Sequence[Any]) -> tuple[int, ...]:
    shapes = {getattr(one, "shape", ()) for one in operands} - {()}
    return shapes.pop() if len(shapes) == 1 else numpy.broadcast_shapes(*shapes)


def as_operand(trace: Trace, value: Any) -> Any:
    """A list or a real array as a stand-in. Numbers stay."""
    if is_traced(value) or type(value) is Number or is_weak(value) or issubclass(type(value), numpy.generic):
        return value
    array = trace.array_of(numpy.asarray(value))
    assert array is not None
    return Traced.complete(trace, array)
