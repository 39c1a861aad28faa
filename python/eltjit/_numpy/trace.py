"""A trace of a function of NumPy arrays."""

from __future__ import annotations

import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from eltjit import _core
from eltjit._core import DType
from eltjit._graph import building
from eltjit._graph.arrays import Array
from eltjit._graph.expressions import Buffer, Expr, Source
from eltjit._graph.graph import Call, Library, Verbatim, same
from eltjit._numpy import functions, indices, samples
from eltjit._numpy.stand_in import StandIn
from eltjit._numpy.traced import broadcast_shape, is_traced, new, sampled
from eltjit._tracing.numbers import concrete
from eltjit._tracing.outcomes import give_up
from eltjit._tracing.sandbox import MISSING
from eltjit._tracing.trace import NeedsPyTorch, Trace
from eltjit._tracing.watching import Origin
from eltjit._types import NAMES, working_type

NUMPY = Library(samples.NUMPY_TYPES, _core.new_array, _core.view_array, _core.view_array, numpy.copyto)
CONVERTERS = (numpy.array, numpy.asarray, numpy.asanyarray, numpy.ascontiguousarray)


def _strides(array: Any) -> tuple[int, ...]:
    return tuple(stride // array.itemsize for stride in array.strides)


def _is_of_pytorch(value: Any) -> bool:
    torch = sys.modules.get("torch")
    if torch is None or isinstance(value, type | types.ModuleType):
        return False
    is_function = callable(value) and str(getattr(value, "__module__", None)).startswith("torch")
    return is_function or isinstance(value, torch.Tensor)


class NumPyTrace(Trace):
    def __init__(self, numbers_seen: dict[str, Any], alone: Callable[..., Any]) -> None:
        super().__init__(NUMPY, numbers_seen, alone)
        # NumPy has no protocol for these.
        self._substitutes = {id(one): self._converter(one) for one in CONVERTERS}
        self._substitutes |= {
            id(numpy.empty): self._maker(None),
            id(numpy.zeros): self._maker(0),
            id(numpy.ones): self._maker(1),
            id(numpy.full): self._full,
            id(numpy.isscalar): lambda value: numpy.isscalar(sampled(value)),
        }

    def stand_in(self, value: Any, origin: Origin, is_argument: bool) -> Any:
        if id(value) in self._substitutes:
            self.watcher.expect(origin, value)
            return self._substitutes[id(value)]
        if not isinstance(value, numpy.ndarray):
            if _is_of_pytorch(value):
                raise NeedsPyTorch
            return MISSING
        self.watch_array(value, origin)
        if type(value) not in (numpy.ndarray, numpy.memmap):
            give_up(f"a {type(value).__name__} has rules of its own")
        if not value.flags.aligned or any(stride % value.itemsize for stride in value.strides):
            give_up("an array is not aligned to its elements")
        buffer = Buffer(samples.type_from(value.dtype), value.shape, _strides(value), is_own=False)
        return StandIn(
            self, self.add_input(value, origin, buffer, is_argument), is_writable=value.flags.writeable
        )

    def array_of(self, value: Any) -> Array | None:
        if is_traced(value):
            return value.array  # type: ignore[no-any-return]
        if type(value) is not numpy.ndarray:
            return None
        # The function made it from constants, and may yet change it.
        kept = value.copy(order="K")
        buffer = Buffer(samples.type_from(kept.dtype), kept.shape, _strides(kept), is_own=False)
        self.graph.checks.append(Call(same, [Verbatim(kept)], result=buffer))
        return Array.of(building.converted(Source(buffer)), buffer.strides)

    def common_type(self, operands: Sequence[Any]) -> DType:
        return samples.type_from(numpy.result_type(*sampled(list(operands))))

    def real_type(self, dtype: DType, is_mean: bool) -> DType:
        function = numpy.mean if is_mean else numpy.tanh
        return samples.type_from(function(samples.sample(dtype, (), ())).dtype)

    def new_stand_in(self, expr: Expr, operands: Sequence[Any]) -> Any:
        if NAMES[expr.dtype] not in numpy.sctypeDict:  # Without ml_dtypes, a float32 holds what `cast` gives.
            expr = building.converted(expr, working_type(expr.dtype))
        arrays = [one for one in operands if hasattr(one, "shape")]
        broadcast_shape(arrays)
        widest = max(arrays, key=lambda one: sum(extent != 1 for extent in one.shape))
        return new(self, expr, samples.strides_like(numpy.copy(sampled(widest)), expr.shape))

    def as_result(self, value: Any, reference: Any) -> Any:
        if is_traced(value) and value.is_scalar:
            return self.then(numpy.ndarray.__getitem__, reference, ())
        if is_traced(value) and not value.is_writable:
            return self.then(numpy.broadcast_to, reference, value.shape)
        return reference

    def assign(self, out: Any, result: Any) -> None:
        indices.assign(out, result)

    def _converter(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def convert(value: Any, *arguments: Any, **keywords: Any) -> Any:
            if not is_traced(value):
                return function(concrete(value), *arguments, **keywords)
            sample = value.sample()
            result = function(sample, *arguments, **keywords)
            if (
                function is numpy.ascontiguousarray
                or keywords.get("order")
                or len(arguments) > 1
                or result.ndim != value.ndim
            ):
                give_up(f"np.{function.__name__} is asked for a layout")
            if result is sample:
                return value
            copy = building.converted(value.read(), samples.type_from(result.dtype))
            return new(self, copy, samples.strides_like(result, value.shape))

        return convert

    def _maker(self, fill_value: int | None) -> Callable[..., Any]:
        return lambda shape, dtype=None, order="C": self._full(shape, fill_value, numpy.dtype(dtype), order)

    def _full(self, shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Any:
        dtype = numpy.asarray(sampled(fill_value)).dtype if dtype is None else dtype
        small = [min(extent, 2) for extent in numpy.broadcast_shapes(concrete(shape))]
        return functions.full(self, shape, fill_value, numpy.empty(small, dtype, order))  # type: ignore[call-overload]
