"""Programs and kernels as in C++, for layouts that an array cannot describe."""

from __future__ import annotations

import enum
import math
import operator
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy

from eltjit import _core
from eltjit._arrays import library_of
from eltjit._core import Desc, DType
from eltjit._functions import Axis, Operand, Term
from eltjit._layout import is_dense
from eltjit._types import NAMED, NAMES, SIZES, name_of

Choice = TypeVar("Choice", bound=enum.Enum)


class Value(Operand):
    """One number for each point of a Program's space. Types promote as in C++."""

    __slots__ = ("_handle",)

    def __init__(self, constant: Term | _core.Value) -> None:
        self._handle = _handle_of(constant)

    def type(self) -> DType:
        """One of boolean, s32, s64, f32 and f64."""
        return self._handle.type()

    def _call(self, name: str, operands: Sequence[Term]) -> Value:
        return Value(_core.call(_core.Op[name], [_handle_of(operand) for operand in operands]))

    def _along(self, name: str, axis: Axis, more: Sequence[Term]) -> Value:
        if axis is None:
            raise TypeError(f"{name} of a Program's value needs an axis")
        axes = axis if isinstance(axis, Sequence) else [operator.index(axis)]
        return Value(getattr(_core, name)(self._handle, axes, *map(_handle_of, more)))

    def _cast(self, dtype: DType) -> Value:
        return Value(_core.cast(self._handle, dtype))


def _handle_of(term: object) -> _core.Value:
    if isinstance(term, Value):
        return term._handle
    if isinstance(term, _core.Value):
        return term
    if isinstance(term, numpy.generic):
        term = term.item()
    if isinstance(term, int) and not -(2**63) <= term < 2**63:
        raise ValueError(f"the integer {term} does not fit in 64 bits")
    if not isinstance(term, int | float):
        raise TypeError(f"an operand must be a Value or a number, not {type(term).__name__}")
    return _core.Value(term)


class Program:
    """An expression graph over tensors, which are given by their Descs."""

    def __init__(self) -> None:
        self._handle = _core.Program()
        self._inputs: list[Desc] = []
        self._outputs: list[Desc] = []

    def input(self, desc: Desc) -> Value:
        """Adds an input, and returns its elements."""
        value = Value(self._handle.input(desc))
        self._inputs.append(desc)
        return value

    def index(self, axis: int) -> Value:
        """The s64 index of each point along an axis of the space."""
        return Value(self._handle.index(axis))

    def uniform(self, seed: Term) -> Value:
        """An f32 in [0, 1) that depends only on the integer seed and the point's row-major position."""
        return Value(self._handle.uniform(_handle_of(seed)))

    def output(self, desc: Desc, value: Term) -> None:
        """Adds an output. It spans the space, or has extent 1 on axes along which the value is constant."""
        self._handle.output(desc, _handle_of(value))
        self._outputs.append(desc)

    def sum(self, desc: Desc, value: Term) -> None:
        """Adds an output that sums the value over every axis on which the Desc has extent 1."""
        self._handle.sum(desc, _handle_of(value))
        self._outputs.append(desc)


def gradient(program: Program, inputs: Sequence[int]) -> Program:
    """The backward program: from the inputs and each output's gradient, the chosen inputs' gradients."""
    backward = Program()
    backward._handle = _core.gradient(program._handle, inputs)
    backward._inputs = program._inputs + program._outputs
    backward._outputs = [program._inputs[index] for index in inputs]
    return backward


class Kernel:
    """A compiled Program. It is immutable, and usable from any thread."""

    def __init__(self, handle: _core.Kernel, program: Program) -> None:
        self._handle = handle
        self._descs = program._inputs + program._outputs
        self._input_count = len(program._inputs)

    def run(self, *buffers: Any, extents: Sequence[int] = ()) -> None:
        """Runs on the inputs and then the outputs, which are arrays or tensors.

        Each has its Desc's shape and strides, or is contiguous and has at least the Desc's `bytes()`.
        `extents` has the value of each `dynamic(k)`.
        """
        if len(buffers) != len(self._descs):
            raise TypeError(f"the kernel takes {len(self._descs)} buffers, not {len(buffers)}")
        addresses = [
            _address(f"buffer {position}", buffer, desc.bind(extents), position >= self._input_count)
            for position, (buffer, desc) in enumerate(zip(buffers, self._descs, strict=True))
        ]
        is_dynamic = any(desc.bind(extents) != desc for desc in self._descs)
        self._handle.run_at(addresses, extents if is_dynamic else ())

    def backend(self) -> str:
        """What runs this kernel: avx512, avx2 or scalar."""
        return self._handle.backend().name

    def explain(self) -> str:
        """In words, what was generated, or why a fallback was taken."""
        return self._handle.explain()


def _address(name: str, buffer: Any, desc: Desc, is_output: bool) -> int:
    library = library_of(buffer)
    if library is None:
        raise TypeError(f"{name} must be an array or a tensor, not {type(buffer).__name__}")
    library.check(name, buffer, is_output)
    held = name_of(buffer.dtype)
    # Unsigned integers stand for raw memory, as NumPy has no bfloat16.
    if NAMED.get(held) is not desc.type and held not in ("uint8", f"uint{8 * SIZES[desc.type]}"):
        raise TypeError(f"{name} is of {held}, but its Desc is of {NAMES[desc.type]}")
    shape, strides = tuple(buffer.shape), library.strides(buffer)
    is_forward = min(desc.strides, default=0) >= 0
    if buffer.itemsize != SIZES[desc.type] or desc != Desc.strided(desc.type, shape, strides):
        if not is_forward or not is_dense(shape, strides):
            raise ValueError(f"{name} must have its Desc's shape and strides, or both must be contiguous")
        if (size := math.prod(shape) * buffer.itemsize) < desc.bytes():
            raise ValueError(f"{name} has {size} bytes, but its Desc needs {desc.bytes()}")
    return library.address(buffer)


def choose(choices: type[Choice], name: str) -> Choice:
    if name not in choices.__members__:
        raise ValueError(
            f"{choices.__name__.lower()} must be one of {list(choices.__members__)}, not {name!r}"
        )
    return choices[name]


def compile(
    program: Program, *, backend: str | None = None, accuracy: str = "accurate", ties: str = "first"
) -> Kernel:
    """The kernel of a Program. The options have the names of C++'s, such as "avx2", "native" and "split"."""
    chosen = None if backend is None else choose(_core.Backend, backend)
    handle = _core.compile(
        program._handle, chosen, choose(_core.Accuracy, accuracy), choose(_core.Ties, ties)
    )
    return Kernel(handle, program)
