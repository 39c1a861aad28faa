"""The operators, by their C++ names. They take traced values, a Program's values, and numbers."""

from __future__ import annotations

import abc
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeAlias, Union

from eltjit._core import DType
from eltjit._types import dtype_from

Term: TypeAlias = Union["Operand", float]
Axis: TypeAlias = int | Sequence[int] | None


def _operator(name: str) -> Callable[[Operand, Term], Operand]:
    return lambda self, other: self._call(name, (self, other))


def _operators(name: str) -> tuple[Callable[[Operand, Term], Operand], Callable[[Operand, Term], Operand]]:
    return _operator(name), lambda self, other: self._call(name, (other, self))


class Operand(abc.ABC):
    """One number for each point of a space. It has Python's arithmetic, comparisons and bit operators."""

    __slots__ = ()
    __array_ufunc__ = None  # So that a NumPy scalar on the left leaves the operation to this class.

    @abc.abstractmethod
    def _call(self, name: str, operands: Sequence[Term]) -> Operand:
        """An elementwise operator, of which this value is one operand."""

    @abc.abstractmethod
    def _along(self, name: str, axis: Axis, more: Sequence[Term]) -> Operand:
        """A reduction, or a function made of them."""

    @abc.abstractmethod
    def _cast(self, dtype: DType) -> Operand:
        """What a store to the type and a load would give."""

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a traced value has no truth value for `if`, `and`, `or`, `not`, min() or max(); "
            "use eltjit.select, &, |, ~, eltjit.min or eltjit.max"
        )

    def __index__(self) -> NoReturn:
        raise TypeError("a traced value is not known until run time, so it cannot serve as a Python number")

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("NumPy's functions do not take a traced value; use eltjit's")

    def __hash__(self) -> int:
        return id(self)

    def __pos__(self) -> Operand:
        return self

    def __neg__(self) -> Operand:
        return self._call("neg", (self,))

    def __abs__(self) -> Operand:
        return self._call("abs", (self,))

    def __invert__(self) -> Operand:
        return self._call("bit_not", (self,))

    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("sub")
    __mul__, __rmul__ = _operators("mul")
    __truediv__, __rtruediv__ = _operators("div")
    __floordiv__, __rfloordiv__ = _operators("floor_div")
    __mod__, __rmod__ = _operators("mod")
    __pow__, __rpow__ = _operators("pow")
    __and__, __rand__ = _operators("bit_and")
    __or__, __ror__ = _operators("bit_or")
    __xor__, __rxor__ = _operators("bit_xor")
    __lshift__, __rlshift__ = _operators("shift_left")
    __rshift__, __rrshift__ = _operators("shift_right")
    __lt__ = _operator("lt")
    __le__ = _operator("le")
    __gt__ = _operator("gt")
    __ge__ = _operator("ge")
    __eq__ = _operator("eq")  # type: ignore[assignment]
    __ne__ = _operator("ne")  # type: ignore[assignment]


def _first_operand(name: str, terms: Sequence[Term]) -> Operand:
    for term in terms:
        if isinstance(term, Operand):
            return term
    raise TypeError(
        f"eltjit.{name} takes the values inside an @eltjit.jit function, or a Program's, "
        f"not {type(terms[0]).__name__}"
    )


def call(name: str, *terms: Term) -> Operand:
    return _first_operand(name, terms)._call(name, terms)


def along(name: str, x: Term, axis: Axis, *more: Term) -> Operand:
    return _first_operand(name, (x,))._along(name, axis, more)


def cast(x: Term, dtype: Any) -> Operand:
    """x as a DType, or a dtype of NumPy or PyTorch. It rounds to nearest even, and integers saturate."""
    return _first_operand("cast", (x,))._cast(dtype_from(dtype))


def select(condition: Term, x: Term, y: Term) -> Operand:
    """x where the condition is not zero, else y."""
    return call("select", condition, x, y)


def min(x: Term, y: Term) -> Operand:
    """The smaller; NaN if either is NaN."""
    return call("min", x, y)


def max(x: Term, y: Term) -> Operand:
    """The larger; NaN if either is NaN."""
    return call("max", x, y)


def clamp(x: Term, low: Term, high: Term) -> Operand:
    """min(max(x, low), high)."""
    return call("clamp", x, low, high)


def fma(x: Term, y: Term, z: Term) -> Operand:
    """x * y + z, rounded once."""
    return call("fma", x, y, z)


def neg(x: Term) -> Operand:
    """-x."""
    return call("neg", x)


def abs(x: Term) -> Operand:
    """|x|."""
    return call("abs", x)


def sign(x: Term) -> Operand:
    """-1 below zero and 1 above; a zero or a NaN stays."""
    return call("sign", x)


def floor(x: Term) -> Operand:
    """The largest integer not above x."""
    return call("floor", x)


def ceil(x: Term) -> Operand:
    """The smallest integer not below x."""
    return call("ceil", x)


def trunc(x: Term) -> Operand:
    """x without its fraction."""
    return call("trunc", x)


def round(x: Term) -> Operand:
    """The nearest integer, halves to even."""
    return call("round", x)


def floor_div(x: Term, y: Term) -> Operand:
    """x // y. An integer divisor of 0 gives 0."""
    return call("floor_div", x, y)


def mod(x: Term, y: Term) -> Operand:
    """x % y, with the sign of y. An integer divisor of 0 gives 0."""
    return call("mod", x, y)


def bit_and(x: Term, y: Term) -> Operand:
    """x & y."""
    return call("bit_and", x, y)


def bit_or(x: Term, y: Term) -> Operand:
    """x | y."""
    return call("bit_or", x, y)


def bit_xor(x: Term, y: Term) -> Operand:
    """x ^ y."""
    return call("bit_xor", x, y)


def bit_not(x: Term) -> Operand:
    """~x."""
    return call("bit_not", x)


def shift_left(x: Term, count: Term) -> Operand:
    """x << count."""
    return call("shift_left", x, count)


def shift_right(x: Term, count: Term) -> Operand:
    """x >> count."""
    return call("shift_right", x, count)


def sqrt(x: Term) -> Operand:
    """The square root."""
    return call("sqrt", x)


def rsqrt(x: Term) -> Operand:
    """1 / sqrt(x)."""
    return call("rsqrt", x)


def pow(x: Term, y: Term) -> Operand:
    """x ** y."""
    return call("pow", x, y)


def exp(x: Term) -> Operand:
    """e to the x."""
    return call("exp", x)


def expm1(x: Term) -> Operand:
    """exp(x) - 1, accurate near 0."""
    return call("expm1", x)


def log(x: Term) -> Operand:
    """The natural logarithm."""
    return call("log", x)


def log1p(x: Term) -> Operand:
    """log(1 + x), accurate near 0."""
    return call("log1p", x)


def sin(x: Term) -> Operand:
    """The sine."""
    return call("sin", x)


def cos(x: Term) -> Operand:
    """The cosine."""
    return call("cos", x)


def erf(x: Term) -> Operand:
    """The error function."""
    return call("erf", x)


def tanh(x: Term) -> Operand:
    """The hyperbolic tangent."""
    return call("tanh", x)


def sigmoid(x: Term) -> Operand:
    """1 / (1 + exp(-x))."""
    return call("sigmoid", x)


def relu(x: Term) -> Operand:
    """max(x, 0)."""
    return call("relu", x)


def leaky_relu(x: Term, slope: Term = 0.01) -> Operand:
    """x where x > 0, else x * slope."""
    return call("leaky_relu", x, slope)


def elu(x: Term, alpha: Term = 1.0) -> Operand:
    """x where x > 0, else alpha * expm1(x)."""
    return call("elu", x, alpha)


def gelu(x: Term) -> Operand:
    """x * (1 + erf(x / sqrt(2))) / 2."""
    return call("gelu", x)


def gelu_tanh(x: Term) -> Operand:
    """The approximation of gelu by tanh."""
    return call("gelu_tanh", x)


def silu(x: Term) -> Operand:
    """x * sigmoid(x)."""
    return call("silu", x)


def mish(x: Term) -> Operand:
    """x * tanh(softplus(x))."""
    return call("mish", x)


def hardsigmoid(x: Term) -> Operand:
    """clamp(x / 6 + 1 / 2, 0, 1)."""
    return call("hardsigmoid", x)


def hardswish(x: Term) -> Operand:
    """x * hardsigmoid(x)."""
    return call("hardswish", x)


def softplus(x: Term) -> Operand:
    """log(1 + exp(x))."""
    return call("softplus", x)


gelu_erf = gelu


def reduce_sum(x: Term, axis: Axis = None) -> Operand:
    """The sum along the axes, or all. The axes stay, with extent 1."""
    return along("reduce_sum", x, axis)


def reduce_max(x: Term, axis: Axis = None) -> Operand:
    """The largest along the axes, or all; NaN if any is. The axes stay, with extent 1."""
    return along("reduce_max", x, axis)


def reduce_min(x: Term, axis: Axis = None) -> Operand:
    """The smallest along the axes, or all; NaN if any is. The axes stay, with extent 1."""
    return along("reduce_min", x, axis)


def mean(x: Term, axis: Axis = None) -> Operand:
    """The mean along the axes, or all. The axes stay, with extent 1."""
    return along("mean", x, axis)


def logsumexp(x: Term, axis: Axis = None) -> Operand:
    """The logarithm of the sum of exp(x), without overflow. The axes stay, with extent 1."""
    return along("logsumexp", x, axis)


def softmax(x: Term, axis: Axis = -1) -> Operand:
    """exp(x) over its sum along the axes, without overflow."""
    return along("softmax", x, axis)


def log_softmax(x: Term, axis: Axis = -1) -> Operand:
    """The logarithm of softmax, without its underflow."""
    return along("log_softmax", x, axis)


def layer_norm(x: Term, axis: Axis = -1, epsilon: Term = 1e-5) -> Operand:
    """(x - mean) / sqrt(variance + epsilon). A gain and a bias are ordinary operators."""
    return along("layer_norm", x, axis, epsilon)


def rms_norm(x: Term, axis: Axis = -1, epsilon: Term = 1e-5) -> Operand:
    """x / sqrt(mean(x * x) + epsilon)."""
    return along("rms_norm", x, axis, epsilon)
