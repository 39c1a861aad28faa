"""What differs between NumPy and PyTorch: how to look at an array and make one, and the rules for types."""

from __future__ import annotations

import abc
import functools
import sys
from typing import Any

import numpy

from eltjit import _core
from eltjit._core import DType
from eltjit._types import FLOATS, NAMED, NAMES, SIZES, kind

Shape = tuple[int, ...]


class Library(abc.ABC):
    """The caller's array library."""

    @abc.abstractmethod
    def check(self, name: str, array: Any, is_output: bool) -> None:
        """Raises an error if a kernel cannot use the array's memory."""

    @abc.abstractmethod
    def strides(self, array: Any) -> Shape:
        """In elements."""

    @abc.abstractmethod
    def address(self, array: Any) -> int:
        """Of element (0, ..., 0)."""

    @abc.abstractmethod
    def result(self, dtype: DType, shape: Shape, strides: Shape) -> _core.Result:
        """How to allocate an array."""

    @abc.abstractmethod
    def default_float(self) -> DType:
        """The type of an integer times a Python float, and of a quotient of integers."""

    @abc.abstractmethod
    def floating(self, dtype: DType) -> DType:
        """The type of a function such as tanh."""

    @abc.abstractmethod
    def priority(self, rank: int) -> int:
        """An array sways a result's type against one of higher priority only by its kind. Numbers have 0."""

    def promote(self, a: DType, b: DType) -> DType:
        """The common type of two operands of equal priority."""
        low, high = sorted((a, b), key=lambda dtype: (kind(dtype), SIZES[dtype]))
        if low is high or kind(low) != kind(high) or SIZES[low] != SIZES[high]:
            return high
        if high in FLOATS:
            return DType.f32
        raise TypeError("int8 with uint8 gives int16, which eltjit lacks; cast one of them")


class NumPy(Library):
    def check(self, name: str, array: Any, is_output: bool) -> None:
        if hasattr(array, "mask"):
            raise TypeError(f"{name} is a masked array, whose mask eltjit would lose")
        if not array.flags.aligned:
            raise ValueError(f"{name} is not aligned to its elements")
        if is_output and not array.flags.writeable:
            raise ValueError(f"{name} is read-only")

    def strides(self, array: Any) -> Shape:
        return tuple(stride // array.itemsize for stride in array.strides)

    def address(self, array: Any) -> int:
        return int(array.ctypes.data)

    def result(self, dtype: DType, shape: Shape, strides: Shape) -> _core.Result:
        if NAMES[dtype] not in numpy.sctypeDict:
            raise TypeError(f"NumPy has no {NAMES[dtype]} for the result; cast it to another type")
        return _core.Result(numpy.dtype(NAMES[dtype]), shape, [stride * SIZES[dtype] for stride in strides])

    def default_float(self) -> DType:
        return DType.f64

    def floating(self, dtype: DType) -> DType:
        return dtype if dtype in FLOATS else DType.f16 if SIZES[dtype] == 1 else DType.f64

    def priority(self, rank: int) -> int:
        return 1

    def promote(self, a: DType, b: DType) -> DType:
        if kind(a) + kind(b) == 3:  # The float must hold every value of the integer, where one can.
            a, b = self.floating(a), self.floating(b)
        return super().promote(a, b)


class PyTorch(Library):
    @property
    def _torch(self) -> Any:
        return sys.modules["torch"]

    def check(self, name: str, array: Any, is_output: bool) -> None:
        if not array.is_cpu:
            raise ValueError(f"{name} is on the device {array.device}, but eltjit runs on the CPU")
        if array.is_neg():
            raise ValueError(f"{name} is a lazily negated view; call resolve_neg() on it")
        if is_output and array.requires_grad and self._torch.is_grad_enabled():
            raise ValueError(f"{name} requires a gradient, so it cannot be written")

    def strides(self, array: Any) -> Shape:
        return tuple(array.stride())

    def address(self, array: Any) -> int:
        return int(array.data_ptr())

    def result(self, dtype: DType, shape: Shape, strides: Shape) -> _core.Result:
        options = {"dtype": getattr(self._torch, NAMES[dtype]), "device": self._torch.device("cpu")}
        return _core.Result(functools.partial(self._torch.empty_strided, shape, strides, **options), (), ())

    def default_float(self) -> DType:
        return NAMED[str(self._torch.get_default_dtype()).removeprefix("torch.")]

    def floating(self, dtype: DType) -> DType:
        return dtype if dtype in FLOATS else self.default_float()

    def priority(self, rank: int) -> int:
        return 2 if rank > 0 else 1


NUMPY = NumPy()
PYTORCH = PyTorch()


def library_of(array: object) -> Library | None:
    if isinstance(array, numpy.ndarray):
        return NUMPY
    return PYTORCH if "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor) else None
