"""NumPy's ufuncs. An entry takes values of the types that NumPy's own loop has."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from eltjit._core import DType
from eltjit._graph import building
from eltjit._graph.arithmetic import is_real, known, like, power
from eltjit._graph.expressions import Unsupported
from eltjit._numpy import samples
from eltjit._numpy.traced import Traced, broadcast_shape, is_traced, is_weak, new_like, operand, sampled
from eltjit._operators import fn
from eltjit._program import Value
from eltjit._tracing.numbers import Number, calculate, concrete, value_of
from eltjit._tracing.trace import Trace

COMPARISONS = {
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
}
# Exponents that are quicker as constants, or that NumPy treats in a way of their own.
SPECIAL_POWERS = (-2, -1, 0, 0.5, 1, 2, 3, 4)


def _if_real(function: Callable[[Value], Value]) -> Callable[[Value], Value]:
    return lambda x: function(x) if is_real(x) else x


def _only_real(function: Callable[..., Value]) -> Callable[..., Value]:
    def entry(*values: Value) -> Value:
        if not is_real(values[0]):
            raise Unsupported
        return function(*values)

    return entry


def _logaddexp(x: Value, y: Value) -> Value:
    return fn.select(x == y, x + math.log(2), fn.max(x, y) + fn.log1p(fn.exp(-abs(x - y))))


def _ignoring_nan(extreme: Callable[..., Value]) -> Callable[[Value, Value], Value]:
    return lambda x, y: fn.select(x != x, y, fn.select(y != y, x, extreme(x, y)))


SAME_NAMES = "copysign cos cosh exp exp2 expm1 fmod hypot log log10 log1p log2 sin sinh sqrt tan tanh"
INVERSES = "cos cosh sin sinh tan tan2 tanh"
TABLE: dict[str, Callable[..., Any]] = {
    **{name: getattr(fn, name) for name in SAME_NAMES.split()},
    **{name: _if_real(getattr(fn, name)) for name in ("ceil", "floor", "trunc")},
    **{f"arc{name}": getattr(fn, f"a{name}") for name in INVERSES.split()},
    **COMPARISONS,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "power": power,
    "float_power": power,
    "negative": operator.neg,
    **dict.fromkeys(["positive", "conjugate"], operator.pos),
    **dict.fromkeys(["absolute", "fabs"], abs),
    "sign": lambda x: fn.sign(x) + 0,
    "rint": fn.round,
    "square": lambda x: x * x,
    "reciprocal": _only_real(lambda x: 1 / x),
    "maximum": fn.max,
    "minimum": fn.min,
    "fmax": _ignoring_nan(fn.max),
    "fmin": _ignoring_nan(fn.min),
    "clip": fn.clamp,
    "heaviside": lambda x, at_zero: fn.select(x == 0, at_zero, fn.select(x != x, x, x > 0)),
    "logaddexp": _logaddexp,
    "logaddexp2": lambda x, y: fn.select(
        x == y, x + 1, fn.max(x, y) + fn.log1p(fn.exp2(-abs(x - y))) / math.log(2)
    ),
    **dict.fromkeys(["deg2rad", "radians"], lambda x: x * (math.pi / 180)),
    **dict.fromkeys(["rad2deg", "degrees"], lambda x: x * (180 / math.pi)),
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "invert": operator.invert,
    "left_shift": operator.lshift,
    "right_shift": operator.rshift,
    "logical_and": lambda x, y: (x != 0) & (y != 0),
    "logical_or": lambda x, y: (x != 0) | (y != 0),
    "logical_xor": lambda x, y: (x != 0) ^ (y != 0),
    "logical_not": lambda x: x == 0,
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == math.inf,
    "isfinite": lambda x: abs(x) < math.inf,
    # SciPy's.
    "erf": fn.erf,
    "erfc": fn.erfc,
    "expit": fn.sigmoid,
    "ndtr": lambda x: fn.erfc(x * -math.sqrt(0.5)) * 0.5,
}


def _power_entry(function: Any, inputs: list[Any], loop: Sequence[Any]) -> Callable[..., Value]:
    """NumPy raises an error for a negative power of integers, and may take a square root for one half."""
    exponent = inputs[1]
    if type(exponent) is Number and calculate(operator.contains, SPECIAL_POWERS, exponent):
        exponent = inputs[1] = concrete(exponent)
    if loop[0].kind != "f":
        if exponent.dtype.kind == "i" if is_traced(exponent) else exponent < 0:
            raise Unsupported
        return power
    if not is_traced(exponent) and value_of(exponent) != 0.5:
        return power
    base, half = sampled(inputs)
    if is_traced(exponent):
        half = samples.filled(half.shape, half.strides, lambda shape: numpy.full(shape, 0.5, loop[1]))[()]
    base = samples.filled(
        numpy.shape(base), numpy.asarray(base).strides, lambda shape: numpy.full(shape, -math.inf, loop[0])
    )
    with numpy.errstate(all="ignore"):
        takes_root = numpy.isnan(function(base, half)).any()
    if not takes_root:
        return power
    return lambda x, y: (
        fn.sqrt(x) if known(y) == 0.5 else fn.select(y == like(0.5, y), fn.sqrt(x), power(x, y))
    )


def apply(
    trace: Trace, ufunc: Any, inputs: Sequence[Any], out: Traced | None, where: Any, options: dict[str, Any]
) -> Traced:
    """The option `scalars` asks for the arithmetic of NumPy's scalars, which is not the ufunc's."""
    options = dict(options)
    of_scalars = options.pop("scalars", False)
    name, inputs = ufunc.__name__, list(inputs)
    if name not in TABLE or not options.keys() <= {"dtype", "casting", "order"}:
        raise Unsupported
    written = {} if out is None else {"out": numpy.array(out.sample())}
    mask = {} if where is True else {"where": sampled(where), "out": written.get("out")}
    with numpy.errstate(all="ignore"):
        result = ufunc(*sampled(inputs), **(written | mask), **options)

    kinds = [type(value_of(one)) if is_weak(one) else one.dtype for one in inputs]
    given = [numpy.dtype(bool) if kind is bool else kind for kind in kinds]
    wanted = options.get("dtype")
    signature = (*[None] * len(inputs), None if wanted is None else numpy.dtype(wanted))
    loop = ufunc.resolve_dtypes(
        (*given, None),
        signature=signature,
        casting="unsafe" if wanted else options.get("casting", "same_kind"),
    )
    # An integer array compares exactly with any Python integer.
    is_exact = (
        name in COMPARISONS
        and any(kind is int for kind in kinds)
        and all(one.kind in "iuO" for one in loop[:-1])
    )
    if is_exact:
        is_narrow = all(
            trace.fits(one, DType.s32) if is_weak(one) else numpy.can_cast(one.dtype, numpy.int32)
            for one in inputs
        )
        loop = (*[numpy.dtype(numpy.int32 if is_narrow else numpy.int64)] * 2, loop[-1])
    work = [*map(samples.type_from, loop[:-1])]
    entry = TABLE[name]
    if entry is power:
        raised = (lambda x, y: x[()] ** y) if of_scalars else functools.partial(ufunc, dtype=loop[2])
        entry = _power_entry(raised, inputs, loop)
    shape = broadcast_shape([*inputs, where, out])
    terms = [operand(trace, one, dtype) for one, dtype in zip(inputs, work, strict=True)]
    expr = building.compute(entry, terms, samples.type_from(loop[-1]), shape, work=work)
    if where is not True:
        dtype = expr.dtype if out is None else out.element_type
        terms = [operand(trace, where, DType.boolean), expr, 0 if out is None else out.read()]
        expr = building.compute(fn.select, terms, dtype, shape, work=[DType.boolean, dtype, dtype])
    if out is None:
        return new_like(trace, expr, result)
    if shape != out.shape:
        raise ValueError("the operands do not broadcast to the output")
    out.write(expr)
    return out
