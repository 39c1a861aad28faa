"""Programs as in C++, for layouts that an array cannot describe."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple, NoReturn, TypeAlias, TypeVar, Union

import numpy

from eltjit import _core
from eltjit._core import Desc, DType, Kernel

Term: TypeAlias = Union["Value", float]
Axis: TypeAlias = int | Sequence[int] | None
Choice = TypeVar("Choice", bound=enum.Enum)


class Operator(NamedTuple):
    """A row of the library's table."""

    number: int
    operands: list[str]
    default: float | None  # Of the last operand.
    typing: str


OPERATORS = {row[0]: Operator(number, *row[1:]) for number, row in enumerate(_core.operators())}


def call(name: str, *operands: Term) -> Value:
    return Value(_core.call(OPERATORS[name].number, [_handle_of(operand) for operand in operands]))


def along(name: str, x: Term, axis: Axis, *more: Term) -> Value:
    """A reduction, or a function made of them."""
    if axis is None:
        raise TypeError(f"{name} of a Program's value needs an axis")
    axes = axis if isinstance(axis, Sequence) else [operator.index(axis)]
    return Value(getattr(_core, name)(_handle_of(x), axes, *map(_handle_of, more)))


def cast(x: Term, dtype: DType) -> Value:
    return Value(_core.cast(_handle_of(x), dtype))


def _forward(name: str) -> Callable[[Value, Term], Value]:
    return lambda self, other: call(name, self, other)


def _both_ways(name: str) -> tuple[Callable[[Value, Term], Value], Callable[[Value, Term], Value]]:
    return _forward(name), lambda self, other: call(name, other, self)


class Value:
    """One number for each point of a Program's space. Types promote as in C++."""

    __slots__ = ("_handle",)
    __array_ufunc__ = None  # So that a NumPy scalar on the left leaves the operation to this class.

    def __init__(self, constant: Term | _core.Value) -> None:
        self._handle = _handle_of(constant)

    def type(self) -> DType:
        """One of boolean, s32, s64, f32 and f64."""
        return self._handle.type()

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a Value has no truth value for `if`, `and`, `or`, `not`, min() or max(); "
            "use eltjit.select, &, |, ~, eltjit.min or eltjit.max"
        )

    def __hash__(self) -> int:
        return id(self)

    def __pos__(self) -> Value:
        return self

    def __neg__(self) -> Value:
        return call("neg", self)

    def __abs__(self) -> Value:
        return call("abs", self)

    def __invert__(self) -> Value:
        return call("bit_not", self)

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("sub")
    __mul__, __rmul__ = _both_ways("mul")
    __truediv__, __rtruediv__ = _both_ways("div")
    __floordiv__, __rfloordiv__ = _both_ways("floor_div")
    __mod__, __rmod__ = _both_ways("mod")
    __pow__, __rpow__ = _both_ways("pow")
    __and__, __rand__ = _both_ways("bit_and")
    __or__, __ror__ = _both_ways("bit_or")
    __xor__, __rxor__ = _both_ways("bit_xor")
    __lshift__, __rlshift__ = _both_ways("shift_left")
    __rshift__, __rrshift__ = _both_ways("shift_right")
    __lt__ = _forward("lt")
    __le__ = _forward("le")
    __gt__ = _forward("gt")
    __ge__ = _forward("ge")
    __eq__ = _forward("eq")  # type: ignore[assignment]
    __ne__ = _forward("ne")  # type: ignore[assignment]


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


class Table:
    """An input that is read at computed indices."""

    def __init__(self, handle: _core.Table) -> None:
        self._handle = handle

    def at(self, indices: Sequence[Term], outside: Term | None = None) -> Value:
        """The element at one integer for each axis. A stray one gives `outside`, or else an error."""
        more = [] if outside is None else [_handle_of(outside)]
        return Value(self._handle.at([*map(_handle_of, indices)], *more))


class Program:
    """An expression graph over tensors, which are given by their Descs."""

    def __init__(self) -> None:
        self._handle = _core.Program()

    def input(self, desc: Desc, outside: Term = 0) -> Value:
        """Adds an input, and returns its elements. Those that `Desc.pad` adds read as `outside`."""
        return Value(self._handle.input(desc, _handle_of(outside)))

    def table(self, desc: Desc) -> Table:
        """Adds an input that is read at computed indices. It takes no part in broadcasting."""
        return Table(self._handle.table(desc))

    def index(self, axis: int) -> Value:
        """The s64 index of each point along an axis of the space."""
        return Value(self._handle.index(axis))

    def uniform(self, seed: Term) -> Value:
        """An f32 in [0, 1) that depends only on the integer seed and the point's row-major position."""
        return Value(self._handle.uniform(_handle_of(seed)))

    def output(self, desc: Desc, value: Term) -> None:
        """Adds an output. It spans the space, or has extent 1 on axes along which the value is constant."""
        self._handle.output(desc, _handle_of(value))

    def sum(self, desc: Desc, value: Term) -> None:
        """Adds an output that sums the value over every axis on which the Desc has extent 1."""
        self._handle.sum(desc, _handle_of(value))

    def scatter(self, desc: Desc, indices: Sequence[Term], value: Term) -> None:
        """Adds an output of which only the named elements are written. Of equal indices, the last wins."""
        self._handle.scatter(desc, [*map(_handle_of, indices)], _handle_of(value))

    def scatter_add(self, desc: Desc, indices: Sequence[Term], value: Term) -> None:
        """Adds an output that starts as zeros, and gets each point's value added at its indices."""
        self._handle.scatter_add(desc, [*map(_handle_of, indices)], _handle_of(value))

    def require(self, condition: Term, message: str) -> None:
        """Makes `run` raise ValueError, before it writes, if the condition is false at any point."""
        self._handle.require(_handle_of(condition), message)


def gradient(program: Program, inputs: Sequence[int]) -> Program:
    """The backward program: from the inputs and each output's gradient, the chosen inputs' gradients."""
    backward = Program()
    backward._handle = _core.gradient(program._handle, inputs)
    return backward


class Derivative(NamedTuple):
    """A Program for training, and a backward Program that starts from what it leaves."""

    forward: Program  # The original, with a further output for each of `saved`.
    backward: Program  # From the original's inputs, its outputs, those, and a gradient for each output.
    saved: list[Desc]


def differentiate(program: Program, inputs: Sequence[int]) -> Derivative:
    """Like `gradient`, for callers that can keep results. `Kernel.reads` says which ones are needed."""
    forward, backward = Program(), Program()
    forward._handle, backward._handle, saved = _core.differentiate(program._handle, inputs)
    return Derivative(forward, backward, saved)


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
    return _core.compile(program._handle, chosen, choose(_core.Accuracy, accuracy), choose(_core.Ties, ties))
