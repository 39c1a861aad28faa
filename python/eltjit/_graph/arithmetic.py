"""Arithmetic as NumPy and PyTorch do it, on a Program's values: small integers wrap, and casts truncate.

An array's elements are values of its type's working type, which holds each of them exactly.
"""

from eltjit._core import DType
from eltjit._operators import fn
from eltjit._program import Term, Value, cast
from eltjit._types import FLOATS, INTEGERS, SIZES, range_of, working_type


class Constant(Value):
    """A number as an element of a type. Nothing rounds it but that type."""

    __slots__ = ("number",)

    def __init__(self, number: float, dtype: DType) -> None:
        if dtype in INTEGERS:
            held = range_of(dtype)
            number = (int(number) - held.start) % (held.stop - held.start) + held.start
            dtype = working_type(dtype)
        super().__init__(
            cast(
                bool(number) if dtype is DType.boolean else number if dtype in INTEGERS else float(number),
                dtype,
            )
        )
        self.number = number


class Rounded(Value):
    """A value rounded to a narrow float. A store rounds too, so it can take the value from before."""

    __slots__ = ("dtype", "unrounded")

    def __init__(self, value: Value, dtype: DType) -> None:
        super().__init__(cast(value, dtype))
        self.dtype, self.unrounded = dtype, value


def known(value: Term) -> float | None:
    """The number, if it is one."""
    return value.number if isinstance(value, Constant) else None if isinstance(value, Value) else value


def like(number: float, value: Value) -> Value:
    """A constant of a value's type."""
    return Constant(number, value.type())


def is_real(value: Value) -> bool:
    return value.type() in FLOATS


def loaded(value: Value, dtype: DType) -> Value:
    """What the library reads from an array, in the working type. It gives floats for bytes."""
    return cast(value, DType.s32) if dtype in (DType.s8, DType.u8) else value


def to_store(value: Value, dtype: DType) -> Value:
    return value.unrounded if isinstance(value, Rounded) and value.dtype is dtype else value


def convert(value: Value, dtype: DType) -> Value:
    """C's conversion to `dtype`, as x86 does it."""
    source, working = value.type(), working_type(dtype)
    if source is dtype or (isinstance(value, Rounded) and value.dtype is dtype):
        return value
    if dtype in FLOATS:
        return cast(value, dtype) if dtype is working else Rounded(value, dtype)
    if source is DType.boolean or dtype is DType.boolean:
        return cast(value, working)
    if source in FLOATS:
        lowest = range_of(working).start
        value = fn.select(value < -float(lowest), cast(fn.trunc(value), working), lowest)
    held = range_of(dtype)
    if SIZES[value.type()] > SIZES[dtype]:
        value = (
            (value - held.start & held.stop - held.start - 1) + held.start
            if held.start
            else value & held.stop - 1
        )
    return cast(value, working)


def power(base: Value, exponent: Value) -> Value:
    """base ** exponent, which on integers is exact and wraps. A negative exponent then truncates."""
    if is_real(base):
        return fn.pow(base, exponent)
    result, square, number = like(1, base), base, known(exponent)
    if isinstance(number, int) and number >= 0:
        for bit in range(number.bit_length()):
            result, square = result * square if number >> bit & 1 else result, square * square
        return result
    for bit in range(8 * SIZES[base.type()] - 1):
        result, square = fn.select(exponent & 1 << bit, result * square, result), square * square
    return fn.select((exponent < 0) & (abs(base) != 1), 0, result)


def truncated_quotient(x: Value, y: Value) -> Value:
    """C's division of integers."""
    return fn.select(x % y != 0, x // y + ((x < 0) ^ (y < 0)), x // y)
