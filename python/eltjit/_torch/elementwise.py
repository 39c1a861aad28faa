"""The entries for elementwise operators, and for tensors that are made from numbers."""

from __future__ import annotations

import concurrent.futures
import functools
import math
import operator
from collections.abc import Callable, Collection
from typing import Any, TypeAlias

import numpy
import torch

from eltjit._core import DType
from eltjit._graph import building, lookups
from eltjit._graph.arithmetic import is_real, known, like, power, truncated_quotient
from eltjit._graph.building import compute, converted
from eltjit._graph.expressions import Chance, Expr, Position, Uninitialised, Unsupported
from eltjit._graph.sizes import Polynomial
from eltjit._operators import fn
from eltjit._program import Term, Value
from eltjit._torch.site import Scalar, Site
from eltjit._types import FLOATS, working_type

Entry: TypeAlias = Callable[..., Any]


def elementwise(
    function: Callable[..., Any],
    *,
    mask: int | None = None,
    precise: Collection[int] = (),
    wraps: bool = False,
) -> Callable[..., Expr]:
    """Works in the result's type, to which the operands are first converted.

    The argument at the position `mask` is a condition. In bf16 and f16, a number or a tensor of one element
    keeps the precision of f32 if it is a keyword or at a position in `precise`.
    """

    def entry(site: Site, *arguments: Any, **keywords: Any) -> Expr:
        count, dtype = len(arguments), site.dtype

        def type_of(position: int, one: Any) -> DType:
            is_single = not isinstance(one, Expr) or all(extent == 1 for extent in one.shape)
            is_precise = dtype in FLOATS and is_single and (position in precise or position >= count)
            return DType.boolean if position == mask else working_type(dtype) if is_precise else dtype

        def by_position(*values: Any) -> Any:
            return function(*values[:count], **dict(zip(keywords, values[count:], strict=True)))

        given = [*arguments, *keywords.values()]
        work = [type_of(position, one) for position, one in enumerate(given)]
        terms = [site.operand(one, wanted, wraps) for one, wanted in zip(given, work, strict=True)]
        return compute(by_position, terms, dtype, site.shape, work=work)

    return entry


def _comparison(function: Callable[[Value, Value], Value]) -> Entry:
    def entry(site: Site, x: Any, y: Any) -> Expr:
        work = site.common_type(x, y)
        return compute(
            function, [site.operand(one, work) for one in (x, y)], site.dtype, site.shape, work=work
        )

    return entry


def _logical(function: Callable[..., Value]) -> Entry:
    return lambda site, *operands: compute(function, operands, site.dtype, site.shape, work=DType.boolean)


def _predicate(function: Callable[[Value], Value]) -> Entry:
    return lambda site, x: compute(function, [x], site.dtype, site.shape, work=x.dtype)


def scaled(x: Value, factor: Term) -> Value:
    return x if known(factor) == 1 else x * factor


def _if_real(function: Callable[[Value], Value]) -> Entry:
    return elementwise(lambda x: function(x) if is_real(x) else x)


def _add(x: Value, y: Value, alpha: Term = 1) -> Value:
    return x + y if known(alpha) == 1 else fn.fma(y, alpha, x)


def _subtract(x: Value, y: Value, alpha: Term = 1) -> Value:
    return x - y if known(alpha) == 1 else fn.fma(y, -alpha, x)


def _check_divisor(site: Site, divisor: Any) -> None:
    """Eager raises an error for an integer divisor of 0."""
    if site.dtype in FLOATS or 0 in site.shape:
        return
    if not isinstance(divisor, Expr):
        if not isinstance(divisor, int) or divisor == 0:
            raise Unsupported
        return
    is_zero = compute(lambda value: value == 0, [divisor], DType.boolean, work=site.dtype)
    lookups.require_zeros(site.context.graph, is_zero, lambda _: RuntimeError("ZeroDivisionError"))


def _divide(site: Site, x: Any, y: Any, rounding_mode: str | None = None) -> Expr:
    def function(a: Value, b: Value) -> Value:
        if rounding_mode is None:
            return a / b
        if rounding_mode == "floor":
            return a // b
        return fn.trunc(a / b) if is_real(a) else truncated_quotient(a, b)

    # Eager rounds the steps of such a division in a way of its own for each kind of divisor.
    if rounding_mode is not None and site.dtype in (DType.bf16, DType.f16):
        raise Unsupported
    _check_divisor(site, y)
    return elementwise(function, precise=[1])(site, x, y)


def _dividing(function: Callable[[Value, Value], Value]) -> Entry:
    def entry(site: Site, x: Any, y: Any) -> Expr:
        _check_divisor(site, y)
        return elementwise(function)(site, x, y)

    return entry


def _remainder(x: Value, y: Value) -> Value:
    rest = x % y
    return fn.select(rest == 0, fn.sign(x) * 0, rest) if is_real(x) else rest


@functools.cache
def _clamp_passes_gradient_at_bound() -> bool:
    """It depends on the version of PyTorch. A new thread is outside any trace, where autograd is off."""

    def gradient() -> bool:
        x = torch.zeros((), device="cpu", requires_grad=True)
        return bool(torch.autograd.grad(x.clamp(min=0), x)[0])

    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        return thread.submit(gradient).result()


def _bounded(x: Value, low: Value | None, high: Value | None, passes_at_bound: bool = True) -> Value:
    """A zero keeps its sign where it meets a bound, as in eager's."""
    for bound, is_past, extreme in ((low, operator.lt, fn.max), (high, operator.gt, fn.min)):
        if bound is None:
            continue
        if is_real(x) and not passes_at_bound:
            # `sign` gives a zero back without its gradient.
            x = fn.select(x == bound, fn.select(x == 0, fn.sign(x), bound), x)
        is_number = known(bound) is not None and not math.isnan(known(bound) or 0)
        x = (
            fn.select(is_past(x, bound), bound, x)
            if is_real(x) and is_number and (known(bound) == 0 or not passes_at_bound)
            else extreme(x, bound)
        )
    return x


def _clamp(site: Site, x: Expr, low: Any = None, high: Any = None) -> Expr:
    if any(isinstance(one, Expr) and one.needs_gradient for one in (low, high)):
        raise Unsupported
    if x.needs_gradient and (
        _clamp_passes_gradient_at_bound()
        or not all(isinstance(one, int | float | None) for one in (low, high))
    ):
        raise Unsupported
    return elementwise(functools.partial(_bounded, passes_at_bound=not x.needs_gradient))(site, x, low, high)


def _hardtanh(site: Site, x: Expr, low: Any = -1, high: Any = 1) -> Expr:
    return elementwise(functools.partial(_bounded, passes_at_bound=not x.needs_gradient))(site, x, low, high)


def _power(site: Site, x: Any, y: Any) -> Expr:
    # Eager checks the sign of an integer exponent, and takes shortcuts for some others.
    if site.dtype is DType.boolean or isinstance(y, Scalar | Polynomial):
        raise Unsupported
    if isinstance(y, int) and abs(y) > 2**24:  # It may keep its last bit, and so the result's sign.
        raise Unsupported
    shortcuts: dict[float, Callable[[Value], Value]] = {0.5: fn.sqrt, -0.5: fn.rsqrt}
    if isinstance(y, float) and y in shortcuts and site.dtype is not DType.f16:
        return elementwise(shortcuts[y])(site, x)
    return elementwise(power)(site, x, y)


def _lerp(start: Value, end: Value, weight: Value) -> Value:
    gap = end - start
    return fn.select(abs(weight) < 0.5, fn.fma(weight, gap, start), fn.fma(weight - 1, gap, end))


def _softplus(x: Value, beta: Term = 1, threshold: Term = 20) -> Value:
    curve = fn.softplus(scaled(x, beta))
    return fn.select(scaled(x, beta) > threshold, x, curve if known(beta) == 1 else curve / beta)


def _elu(x: Value, alpha: Term = 1, scale: Term = 1, input_scale: Term = 1) -> Value:
    negative = scaled(fn.select(x > 0, 0, x), input_scale)
    return fn.select(x > 0, scaled(x, scale), scaled(scaled(fn.expm1(negative), alpha), scale))


def _gelu(x: Value, approximate: str = "none") -> Value:
    return _nan_at_lowest(x, fn.gelu_tanh(x) if approximate == "tanh" else fn.gelu(x))


def _nan_at_lowest(x: Value, result: Value) -> Value:
    """The library's gated functions give their limit at -inf, where eager multiplies it by 0."""
    return fn.select(x == -math.inf, math.nan, result)


def _silu_backward(gradient: Value, x: Value) -> Value:
    gate = fn.sigmoid(x)
    return gradient * gate * (1 + x * (1 - gate))


def _masked_fill(site: Site, x: Expr, mask: Expr, value: Any) -> Expr:
    # Eager checks that the type holds the value.
    if (isinstance(value, Expr) and value.dtype is not x.dtype) or (
        isinstance(value, Scalar) and x.dtype is DType.f16
    ):
        raise Unsupported
    return elementwise(fn.select, mask=0)(site, mask, value, x)


def _triangle(keeps: Callable[[Value, Value], Value]) -> Entry:
    def entry(site: Site, x: Expr, diagonal: Any = 0) -> Expr:
        row, column = (building.on_axis(Position(site.shape[axis - 2]), axis, 2) for axis in (0, 1))
        terms = [row, column, site.operand(diagonal, DType.s64)]
        kept = compute(lambda i, j, k: keeps(j - i, k), terms, DType.boolean, work=DType.s64)
        return elementwise(fn.select, mask=0)(site, kept, x, 0)

    return entry


def _copy(site: Site, x: Expr, *_: Any, **__: Any) -> Expr:
    return converted(x, site.dtype, site.shape)


def _filled(value_of: Callable[..., Any]) -> Entry:
    """The result's type, shape and strides are the site's, so only the value is read from the arguments."""

    def entry(site: Site, *arguments: Any, **_: Any) -> Expr:
        value = value_of(*arguments)
        if isinstance(value, Expr) and value.dtype is not site.dtype:
            raise Unsupported
        return compute(lambda one: one, [site.operand(value, site.dtype)], site.dtype, site.shape)

    return entry


def _arange(site: Site, *bounds: Any, **_: Any) -> Expr:
    start, step = (0, 1) if len(bounds) == 1 else (bounds[0], (*bounds, 1)[2])
    work = DType.f64 if site.dtype in FLOATS else DType.s64
    if site.dtype is DType.boolean or (work is DType.s64 and any(isinstance(one, float) for one in bounds)):
        raise Unsupported
    terms = [Position(site.shape[0]), site.operand(start, work), site.operand(step, work)]
    return compute(lambda i, first, stride: scaled(i, stride) + first, terms, site.dtype, work=work)


def _dropout(site: Site, x: Expr, probability: float, is_training: bool | None) -> list[Expr]:
    if (
        is_training is False
        or not isinstance(probability, float)
        or not 0 < probability < 1
        or x.dtype not in FLOATS
    ):
        raise Unsupported
    if 0 in x.shape:
        raise Unsupported
    seed = site.context.make(torch.randint, [2**63 - 1, ()], DType.s64)
    kept = Chance(seed, 1 - probability, x.shape)
    return [compute(lambda value, keep: value * keep * (1 / (1 - probability)), [x, kept], x.dtype), kept]


SAME_NAMES = """
    abs acos acosh asin asinh atan atan2 atanh copysign cos cosh erf erfc exp exp2 expm1 hardsigmoid hypot log
    log10 log1p log2 neg rsqrt sigmoid sin sinh sqrt tan tanh
"""
ANY = range(1, 8)
TABLE: dict[str, Entry] = {
    **{name: elementwise(getattr(fn, name)) for name in SAME_NAMES.split()},
    **{name: _if_real(getattr(fn, name)) for name in ("ceil", "floor", "round", "trunc")},
    **{name: _comparison(getattr(operator, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{
        f"bitwise_{name}": elementwise(getattr(fn, f"bit_{name}"), wraps=True)
        for name in ("and", "or", "xor", "not")
    },
    **dict.fromkeys(["bitwise_left_shift", "__lshift__"], elementwise(fn.shift_left)),
    **dict.fromkeys(["bitwise_right_shift", "__rshift__"], elementwise(fn.shift_right)),
    **dict.fromkeys(["clone", "_to_copy", "convert_element_type"], _copy),
    **dict.fromkeys(["zeros", "zeros_like", "new_zeros", "zero"], _filled(lambda *_: 0)),
    **dict.fromkeys(["ones", "ones_like", "new_ones"], _filled(lambda *_: 1)),
    **dict.fromkeys(
        ["full", "full_like", "new_full", "fill", "scalar_tensor"], _filled(lambda *given: given[-1])
    ),
    **dict.fromkeys(
        ["empty", "empty_like", "new_empty"], lambda site, *_, **__: Uninitialised(site.dtype, site.shape)
    ),
    "copy": lambda site, _, x, non_blocking=False: _copy(site, x),
    "arange": _arange,
    "tril": _triangle(operator.le),
    "triu": _triangle(operator.ge),
    "add": elementwise(_add, wraps=True),
    "sub": elementwise(_subtract, wraps=True),
    "rsub": elementwise(lambda x, y, alpha=1: _subtract(y, x, alpha), wraps=True),
    "mul": elementwise(operator.mul, precise=[1], wraps=True),
    "div": _divide,
    "floor_divide": functools.partial(_divide, rounding_mode="floor"),
    "remainder": _dividing(_remainder),
    "fmod": _dividing(fn.fmod),
    "reciprocal": elementwise(lambda x: 1 / x),
    "addcmul": elementwise(lambda x, a, b, value=1: x + scaled(a, value) * b),
    "addcdiv": elementwise(lambda x, a, b, value=1: x + scaled(a, value) / b),
    "fma": elementwise(fn.fma),
    "lerp": elementwise(_lerp, precise=[2]),
    "pow": _power,
    **dict.fromkeys(
        ["sign", "sgn"],
        elementwise(lambda x: fn.select(x > 0, like(1, x), fn.select(x < 0, like(-1, x), like(0, x)))),
    ),
    "minimum": elementwise(fn.min),
    "maximum": elementwise(fn.max),
    "clamp": _clamp,
    "clamp_min": _clamp,
    "clamp_max": lambda site, x, high: _clamp(site, x, None, high),
    "hardtanh": _hardtanh,
    "relu": lambda site, x: _hardtanh(site, x, 0, None),
    "where": elementwise(fn.select, mask=0),
    "masked_fill": _masked_fill,
    "logical_and": _logical(operator.and_),
    "logical_or": _logical(operator.or_),
    "logical_xor": _logical(operator.xor),
    "logical_not": _logical(operator.invert),
    "isnan": _predicate(lambda x: x != x),
    "isinf": _predicate(lambda x: abs(x) == math.inf),
    "silu": elementwise(lambda x: _nan_at_lowest(x, fn.silu(x))),
    "mish": elementwise(lambda x: _nan_at_lowest(x, fn.mish(x))),
    "gelu": elementwise(_gelu),
    "hardswish": elementwise(lambda x: x * fn.hardsigmoid(x)),
    "leaky_relu": elementwise(fn.leaky_relu, precise=ANY),
    "elu": elementwise(_elu, precise=ANY),
    "softplus": elementwise(_softplus, precise=ANY),
    "threshold_backward": elementwise(
        lambda gradient, x, limit: fn.select(x <= limit, 0, gradient), precise=[2]
    ),
    # Eager's sixth is an f32 in every type.
    "hardsigmoid_backward": elementwise(
        lambda gradient, x: fn.select(abs(x) < 3, gradient * float(numpy.float32(1 / 6)), 0)
    ),
    "sigmoid_backward": elementwise(lambda gradient, y: gradient * (1 - y) * y),
    "tanh_backward": elementwise(lambda gradient, y: gradient * (1 - y * y)),
    "silu_backward": elementwise(_silu_backward),
    "native_dropout": _dropout,
    "native_dropout_backward": elementwise(
        lambda gradient, kept, scale: gradient * kept * scale, precise=[2]
    ),
}
