"""Arithmetic as NumPy and PyTorch do it, on a Program's values: small integers wrap, and casts truncate."""

from eltjit import _functions as fn
from eltjit._core import DType
from eltjit._functions import Operand, Term
from eltjit._program import Value
from eltjit._types import FLOATS, INTEGERS, SIZES, working_type


def type_of(value: Term) -> DType:
    return Value(value).type()


def load(value: Operand, dtype: DType) -> Operand:
    """An input's elements in their working type. The library gives floats for bytes."""
    return fn.cast(value, DType.s32) if dtype in (DType.s8, DType.u8) else value


def widen(value: Term, dtype: DType) -> Operand:
    """A value or a number in the working type of `dtype`, and not yet cut down to `dtype` itself."""
    working = working_type(dtype)
    if not isinstance(value, Operand):
        return convert(Value(float(value) if dtype in FLOATS else value), working, is_constant=True)
    return convert(value, working)


def convert(value: Operand, dtype: DType, *, is_constant: bool = False) -> Operand:
    """C's conversion to `dtype`, as a value of its working type."""
    source = type_of(value)
    if source is dtype and not is_constant:
        return value
    if dtype not in INTEGERS or source is DType.boolean:
        return fn.cast(value, working_type(dtype) if dtype in INTEGERS else dtype)
    if source in FLOATS:
        value = fn.cast(fn.trunc(value), working_type(dtype))
    elif is_constant:
        value = fn.cast(value, DType.s64)
    if SIZES[type_of(value)] > SIZES[dtype]:
        span = 1 << 8 * SIZES[dtype]
        value &= span - 1
        if dtype is not DType.u8:
            value = (value ^ span // 2) - span // 2
    return fn.cast(value, working_type(dtype))


def power(base: Operand, exponent: Term) -> Operand:
    """base ** exponent, which on integers is exact and wraps. A negative exponent then truncates."""
    dtype = type_of(base)
    if dtype in FLOATS:
        return fn.pow(base, exponent)
    result, square = widen(1, dtype), base
    if isinstance(exponent, int) and exponent >= 0:
        for bit in range(exponent.bit_length()):
            result, square = result * square if exponent >> bit & 1 else result, square * square
        return result
    exponent = widen(exponent, dtype)
    for bit in range(8 * SIZES[dtype] - 1):
        result, square = fn.select(exponent & 1 << bit, result * square, result), square * square
    return fn.select((exponent < 0) & (abs(base) != 1), 0, result)
