"""The table of ATen operators. An entry takes a Site and the operator's arguments, and gives expressions.

An entry that cannot take its arguments raises Unsupported, or an error such as TypeError, and that use of
the operator stays PyTorch's.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import sympy
import torch
from torch._decomp import get_decompositions

from eltjit import _functions as fn
from eltjit._arithmetic import convert, power, type_of, widen
from eltjit._core import DType
from eltjit._functions import Operand, Term
from eltjit._layout import Size, dense_strides, plain, same_strides
from eltjit._types import FLOATS, INTEGERS, SIZES, working_type
from eltjit.torch import _building as build
from eltjit.torch._building import Site, axes_from, compute, converted, reduce
from eltjit.torch._expressions import (
    Buffer,
    Chance,
    Concatenation,
    Expr,
    Pick,
    Position,
    Rearranged,
    Reshaped,
    Unsupported,
)
from eltjit.torch._indexing import product

Entry: TypeAlias = Callable[..., Any]

# PyTorch writes these in terms of the table's operators.
DECOMPOSED = """
    _log_softmax_backward_data _native_batch_norm_legit_functional _softmax_backward_data
    binary_cross_entropy_with_logits elu_backward gelu_backward glu hardsigmoid_backward hardswish_backward
    hardtanh_backward leaky_relu_backward mish_backward mse_loss mse_loss_backward native_batch_norm_backward
    native_group_norm native_group_norm_backward native_layer_norm_backward softplus_backward
"""
CHANNELS_LAST = (0, 2, 3, 1)
# With the position of the weight.
CONVOLUTIONS = {"convolution": 1, "convolution_backward": 2}
# These stay PyTorch's, and give channels-last images for channels-last images.
FOLLOW_LAYOUT = {
    *CONVOLUTIONS,
    *("max_pool2d_with_indices", "max_pool2d_with_indices_backward", "avg_pool2d", "avg_pool2d_backward"),
    *("_adaptive_avg_pool2d", "_adaptive_avg_pool2d_backward", "constant_pad_nd"),
}


@functools.cache
def decompositions() -> dict[Any, Any]:
    return dict(get_decompositions([getattr(torch.ops.aten, name) for name in DECOMPOSED.split()]))


def lowering_of(name: str) -> Entry:
    if name.startswith("_foreach_"):
        return functools.partial(_foreach, lowering_of(name.removeprefix("_foreach_")))
    if name not in TABLE:
        raise Unsupported
    return TABLE[name]


def _foreach(entry: Entry, site: Site, *arguments: Any, **keywords: Any) -> list[Expr]:
    if any(isinstance(one, Expr) and one.rank > 0 for one in arguments):
        raise Unsupported
    return [
        entry(site.part(at), *(one[at] if isinstance(one, list) else one for one in arguments), **keywords)
        for at in range(len(site.example))
    ]


# Elementwise operators.


def elementwise(function: Callable[..., Term], *, mask: int | None = None) -> Entry:
    """Works in the result's type. The argument at the position `mask` keeps its own."""

    def entry(site: Site, *arguments: Any, **keywords: Any) -> Expr:
        count = len(arguments)

        def by_position(*values: Any) -> Term:
            return function(*values[:count], **dict(zip(keywords, values[count:], strict=True)))

        terms = [_cut_down(site.term(one), site.dtype) for one in (*arguments, *keywords.values())]
        return compute(by_position, terms, site.dtype, site.shape, mask=mask)

    return entry


def _cut_down(argument: Any, dtype: DType) -> Any:
    """A number as the integer type that it is used in."""
    if dtype not in INTEGERS or not isinstance(argument, int | float):
        return argument
    span = 1 << 8 * SIZES[dtype]
    lowest = 0 if dtype is DType.u8 else -span // 2
    return (int(argument) - lowest) % span + lowest


def predicate(function: Callable[..., Term]) -> Entry:
    """Gives booleans, from operands that are rounded to their common type."""

    def entry(site: Site, *arguments: Any) -> Expr:
        terms = [*map(site.term, arguments)]
        work = build.common_type(*terms)

        def rounded(*values: Term) -> Term:
            return function(*(convert(widen(value, work), work) for value in values))

        return compute(rounded, terms, site.dtype, site.shape, work=work)

    return entry


def _scaled(x: Any, factor: Any) -> Any:
    return x if not isinstance(factor, Operand) and factor == 1 else x * factor


def _if_floating(function: Callable[[Term], Term]) -> Entry:
    return elementwise(lambda x: function(x) if type_of(x) in FLOATS else x)


def _divide(x: Any, y: Any, rounding_mode: str | None = None) -> Term:
    if rounding_mode is None:
        return x / y
    if type_of(x if isinstance(x, Operand) else y) not in FLOATS:
        _check_divisor(y)
        return (
            x // y
            if rounding_mode == "floor"
            else fn.select(x % y != 0, x // y + ((x < 0) ^ (y < 0)), x // y)
        )
    return x // y if rounding_mode == "floor" else fn.trunc(x / y)


def _remainder(x: Any, y: Any) -> Term:
    if type_of(x if isinstance(x, Operand) else y) not in FLOATS:
        _check_divisor(y)
    return fn.mod(x, y)


def _check_divisor(divisor: Term) -> None:
    """Eager raises an error for an integer divisor of 0, which a kernel cannot."""
    if isinstance(divisor, Operand) or divisor == 0:
        raise Unsupported


def _clamp(x: Any, low: Term | None = None, high: Term | None = None) -> Any:
    x = x if low is None else fn.max(x, low)
    return x if high is None else fn.min(x, high)


def _power(x: Any, y: Any, dtype: DType) -> Term:
    if dtype is DType.boolean:
        raise Unsupported
    if not isinstance(x, Operand):
        return power(widen(x, type_of(y)), y)
    if isinstance(y, Operand) or dtype not in FLOATS or dtype is DType.f16:
        return power(x, y)
    # Eager's shortcuts, which differ from pow at -0 and -inf. It takes none in f16.
    shortcuts: dict[float, Callable[[], Term]]
    shortcuts = {2: lambda: x * x, 3: lambda: x * x * x, 0.5: lambda: fn.sqrt(x), -0.5: lambda: fn.rsqrt(x)}
    return shortcuts[y]() if y in shortcuts else fn.pow(x, y)


def _lerp(start: Any, end: Any, weight: Any) -> Term:
    gap, weight = end - start, widen(weight, type_of(start))
    return fn.select(abs(weight) < 0.5, fn.fma(weight, gap, start), fn.fma(weight - 1, gap, end))


def _softplus(x: Any, beta: float = 1, threshold: float = 20) -> Term:
    return fn.select(_scaled(x, beta) > threshold, x, _scaled(fn.softplus(_scaled(x, beta)), 1 / beta))


def _elu(x: Any, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Term:
    return fn.select(x > 0, _scaled(x, scale), _scaled(fn.expm1(_scaled(x, input_scale)), alpha * scale))


def _silu_backward(gradient: Any, x: Any) -> Any:
    gate = fn.sigmoid(x)
    return gradient * gate * (1 + x * (1 - gate))


def _triangle(keeps: Callable[[Any, Any], Term]) -> Entry:
    def entry(site: Site, x: Expr, diagonal: Size = 0) -> Expr:
        row, column = (build.along_axis(Position(site.shape[axis - 2]), axis, 2) for axis in (0, 1))
        kept = compute(
            lambda i, j, k: keeps(j - i, k), [row, column, site.term(diagonal)], DType.boolean, work=DType.s64
        )
        return compute(
            lambda keep, value: fn.select(keep, value, widen(0, site.dtype)), [kept, x], site.dtype, mask=0
        )

    return entry


def _copy(site: Site, x: Expr, *_: Any, **__: Any) -> Expr:
    return converted(x, site.dtype, site.shape)


def _constant(value_of: Callable[..., Any]) -> Entry:
    """The result's type, shape and strides are the site's, so only the value is read from the arguments."""

    def entry(site: Site, *arguments: Any, **_: Any) -> Expr:
        return compute(lambda value: value, [site.term(value_of(*arguments))], site.dtype, site.shape)

    return entry


def _arange(site: Site, *bounds: Any, **_: Any) -> Expr:
    start, step = (0, 1) if len(bounds) == 1 else (bounds[0], (*bounds, 1)[2])
    terms = [Position(site.shape[0]), site.term(start), site.term(step)]
    work = DType.f64 if site.dtype in FLOATS else DType.s64
    if work is DType.s64 and build.common_type(*terms) is not work:
        raise Unsupported
    return compute(lambda i, first, stride: _scaled(i, stride) + first, terms, site.dtype, work=work)


def _dropout(site: Site, x: Expr, probability: float, is_training: bool | None) -> list[Expr]:
    if is_training is False or not isinstance(probability, float) or not 0 < probability < 1:
        raise Unsupported
    seed = site.graph.make(torch.randint, [2**63 - 1, ()], DType.s64)
    kept = Chance(seed, 1 - probability, site.part(1).shape)
    return [compute(lambda value, keep: value * keep * (1 / (1 - probability)), [x, kept], x.dtype), kept]


# Reductions, and what is made of them.


def reduction(function: Callable[..., Term]) -> Entry:
    def entry(site: Site, x: Expr, dims: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Expr:
        if isinstance(dims, Expr):
            raise Unsupported
        x = x if dtype is None else converted(x, site.dtype)
        return Reshaped(reduce(function, [x], axes_from(x, dims), site.dtype), site.shape)

    return entry


def _of_all(entry: Entry) -> Entry:
    """For an operator whose overloads with further arguments mean something else."""
    return lambda site, x: entry(site, x)


def _logical(function: Callable[..., Term]) -> Entry:
    def entry(site: Site, x: Expr, dims: Any = None, keepdim: bool = False) -> Expr:
        if isinstance(dims, list) and not dims:
            raise Unsupported
        return reduction(function)(site, converted(x, DType.boolean), dims)

    return entry


def rowwise(function: Callable[..., Term]) -> Entry:
    def entry(site: Site, x: Expr, dim: int, _: Any = None, **__: Any) -> Expr:
        return compute(function, [x], site.dtype, axes=axes_from(x, dim))

    return entry


def _safe_softmax(x: Any, axes: Sequence[int]) -> Term:
    return fn.select(fn.reduce_max(x, axes) == -math.inf, 0, fn.softmax(x, axes))


def _moments(x: Expr, axes: Sequence[int]) -> tuple[Expr, Expr]:
    """The mean and the biased variance, in the working type."""
    work = working_type(x.dtype)
    mean = reduce(fn.mean, [x], axes, work)
    return mean, reduce(
        lambda value, m, along: fn.mean((value - m) * (value - m), along), [x, mean], axes, work
    )


def _variance(
    site: Site, x: Expr, dims: Any = None, *, correction: Any = None, keepdim: bool = False
) -> list[Expr]:
    axes = axes_from(x, dims)
    mean, variance = _moments(x, axes)
    correction = 1 if correction is None else correction
    if correction != 0:
        count = site.term(product([x.shape[axis] for axis in axes]))

        def corrected(value: Any, n: Any) -> Any:
            return value * n / fn.max(widen(n - correction, variance.dtype), 0)

        variance = compute(corrected, [variance, count], variance.dtype)
    shape = (site.part(0) if isinstance(site.example, tuple | list) else site).shape
    return [Reshaped(variance, shape), Reshaped(mean, shape)]


def _vector_norm(
    site: Site, x: Expr, order: Any = 2, dims: Any = None, keepdim: bool = False, **_: Any
) -> Expr:
    norms: dict[float, Callable[..., Term]] = {
        1: lambda value, axes: fn.reduce_sum(abs(value), axes),
        2: lambda value, axes: fn.sqrt(fn.reduce_sum(value * value, axes)),
        math.inf: lambda value, axes: fn.reduce_max(abs(value), axes),
    }
    if order not in norms:
        raise Unsupported
    return reduction(norms[order])(site, x, dims)


def _affine(x: Any, weight: Term | None, bias: Term | None) -> Any:
    if weight is not None and bias is not None:
        return fn.fma(x, weight, bias)
    return x * weight if weight is not None else x + bias if bias is not None else x


def _layer_norm(
    site: Site, x: Expr, shape: Sequence[Size], weight: Any, bias: Any, epsilon: float
) -> list[Expr]:
    axes = list(range(x.rank - len(shape), x.rank))
    normal = compute(
        lambda value, along: fn.layer_norm(value, along, epsilon), [x], working_type(x.dtype), axes=axes
    )
    mean, variance = _moments(x, axes)
    scale = compute(lambda value: fn.rsqrt(value + epsilon), [variance], variance.dtype)
    return [compute(_affine, [normal, weight, bias], x.dtype), mean, scale]


def _batch_norm(site: Site, x: Expr, *arguments: Any) -> list[Expr]:
    """With running statistics."""
    *vectors, _, epsilon = arguments

    def normalize(value: Any, weight: Any, bias: Any, mean: Any, variance: Any) -> Term:
        scale = _affine(fn.rsqrt(variance + epsilon), weight, None)
        return fn.fma(value, scale, _affine(-mean * scale, None, bias))

    placed = [one and build.along_axis(one, 1, x.rank) for one in vectors]
    nothing = [
        site.graph.make(torch.empty, [(0,)], site.graph.describe(one)[0], (0,)) for one in site.example[1:]
    ]
    return [compute(normalize, [x, *placed], x.dtype), *nothing]


# Views, and concatenation.


def _reshape(site: Site, x: Expr, *_: Any) -> Expr:
    return Reshaped(x, site.shape)


def _as_strided(site: Site, x: Expr, shape: Any, strides: Any, offset: Any = None) -> Expr:
    """Only as decompositions use it, to reshape."""
    for extents, steps in ((x.shape, x.strides), (site.shape, site.strides)):
        if offset is not None or steps is None or not same_strides(extents, steps, dense_strides(extents)):
            raise Unsupported
    return Reshaped(x, site.shape)


def _expand(site: Site, x: Expr, *_: Any, implicit: bool = False) -> Expr:
    new = len(site.shape) - x.rank
    picks = [Pick(None if extent == 1 else new + axis) for axis, extent in enumerate(x.shape)]
    return Rearranged(x, site.shape, picks)


def _transpose(site: Site, x: Expr, first: int = 0, second: int = -1) -> Expr:
    swapped = {first % x.rank: second % x.rank, second % x.rank: first % x.rank} if x.rank else {}
    return build.permute(x, [swapped.get(axis, axis) for axis in range(x.rank)])


def _from_start(site: Site, position: Size, extent: Size) -> Size:
    """PyTorch guards the sign of a symbolic position, so that of this call holds for all."""
    if isinstance(position, Expr):
        raise Unsupported
    return plain(position + extent) if site.graph.symbols.hint(position) < 0 else position


def _slice(site: Site, x: Expr, dim: int = 0, start: Size = None, end: Size = None, step: Size = 1) -> Expr:
    first = _from_start(site, 0 if start is None else start, x.shape[dim])
    if isinstance(step, Expr):
        raise Unsupported
    first = max(first, 0) if isinstance(first, int) else plain(sympy.Max(first, 0))
    return build.narrow(x, dim % x.rank, first, site.shape, step)


def _split(site: Site, x: Expr, _: Any, dim: int = 0) -> list[Expr]:
    parts, start = [], 0
    for position in range(len(site.example)):
        parts.append(build.narrow(x, dim % x.rank, start, site.part(position).shape))
        start = plain(start + parts[-1].shape[dim])
    return parts


def _concatenate(site: Site, tensors: Sequence[Expr], dim: int = 0) -> Expr:
    parts = [one for one in tensors if 0 not in one.shape]
    shape, axis = site.shape, dim % len(site.shape)
    if len(parts) == 1:
        return converted(parts[0], site.dtype)
    if len(parts) == 2 and parts[0].shape == parts[1].shape and set(site.feeds) <= {"mul", "add", "sub"}:
        # As a choice between the halves it fuses with its users, as in rotary embeddings.
        halves = [Reshaped(one, (*one.shape[:axis], 1, *one.shape[axis:])) for one in parts]
        side = build.along_axis(Position(2), axis, len(shape) + 1)
        return Reshaped(
            compute(lambda i, a, b: fn.select(i == 0, a, b), [side, *halves], site.dtype, mask=0), shape
        )
    is_turned = site.graph.is_channels_last and len(shape) == 4 and not site.escapes
    buffer = Buffer(site.dtype, shape, dense_strides(shape, CHANNELS_LAST) if is_turned else site.strides)
    return Concatenation([converted(one, site.dtype) for one in parts], axis, buffer)


def _stack(site: Site, tensors: Sequence[Expr], dim: int = 0) -> Expr:
    axis = dim % len(site.shape)
    return _concatenate(
        site, [Reshaped(one, (*one.shape[:axis], 1, *one.shape[axis:])) for one in tensors], axis
    )


VIEWS: dict[str, Entry] = {
    **dict.fromkeys(["view", "_unsafe_view", "squeeze", "unsqueeze", "alias", "detach"], _reshape),
    **dict.fromkeys(["split", "split_with_sizes"], _split),
    **dict.fromkeys(["t", "transpose"], _transpose),
    "as_strided": _as_strided,
    "expand": _expand,
    "permute": lambda site, x, dims: build.permute(x, [axis % x.rank for axis in dims]),
    "select": lambda site, x, dim, at: build.select(x, dim % x.rank, _from_start(site, at, x.shape[dim])),
    "slice": _slice,
    "unbind": lambda site, x, dim=0: [build.select(x, dim % x.rank, at) for at in range(len(site.example))],
}

FUNCTIONS = "cos erf exp expm1 hardsigmoid log log1p rsqrt sigmoid sin sqrt tanh"

TABLE: dict[str, Entry] = {
    **VIEWS,
    **{name: elementwise(getattr(fn, name)) for name in FUNCTIONS.split()},
    **{name: _if_floating(getattr(fn, name)) for name in ("ceil", "floor", "round", "trunc")},
    **{name: predicate(functools.partial(fn.call, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    **{f"bitwise_{name}": elementwise(getattr(fn, f"bit_{name}")) for name in ("and", "or", "xor", "not")},
    **dict.fromkeys(["bitwise_left_shift", "__lshift__"], elementwise(fn.shift_left)),
    **dict.fromkeys(["bitwise_right_shift", "__rshift__"], elementwise(fn.shift_right)),
    **dict.fromkeys(["clone", "_to_copy", "convert_element_type"], _copy),
    **dict.fromkeys(["zeros", "zeros_like", "new_zeros", "zero", "empty_like"], _constant(lambda *_: 0)),
    **dict.fromkeys(["ones", "ones_like", "new_ones"], _constant(lambda *_: 1)),
    **dict.fromkeys(["full", "full_like", "new_full", "fill", "scalar_tensor"], _constant(lambda *a: a[-1])),
    "copy": lambda site, _, x, non_blocking=False: _copy(site, x),
    "arange": _arange,
    "cat": _concatenate,
    "stack": _stack,
    "tril": _triangle(lambda distance, diagonal: distance <= diagonal),
    "triu": _triangle(lambda distance, diagonal: distance >= diagonal),
    "add": elementwise(lambda x, y, alpha=1: x + _scaled(y, alpha)),
    "sub": elementwise(lambda x, y, alpha=1: x - _scaled(y, alpha)),
    "rsub": elementwise(lambda x, y, alpha=1: y - _scaled(x, alpha)),
    "mul": elementwise(lambda x, y: x * y),
    "div": elementwise(_divide),
    "floor_divide": elementwise(functools.partial(_divide, rounding_mode="floor")),
    "remainder": elementwise(_remainder),
    "reciprocal": elementwise(lambda x: 1 / x),
    "addcmul": elementwise(lambda x, a, b, value=1: x + _scaled(a, value) * b),
    "addcdiv": elementwise(lambda x, a, b, value=1: x + _scaled(a, value) / b),
    "fma": elementwise(fn.fma),
    "lerp": elementwise(_lerp),
    "pow": lambda site, x, y: elementwise(_power)(site, x, y, site.dtype),
    "neg": elementwise(fn.neg),
    "abs": elementwise(fn.abs),
    **dict.fromkeys(["sign", "sgn"], elementwise(lambda x: widen(x > 0, type_of(x)) - (x < 0))),
    "log2": elementwise(lambda x: fn.log(x) * (1 / math.log(2))),
    "log10": elementwise(lambda x: fn.log(x) * (1 / math.log(10))),
    "minimum": elementwise(fn.min),
    "maximum": elementwise(fn.max),
    "clamp": elementwise(_clamp),
    "clamp_min": elementwise(fn.max),
    "clamp_max": elementwise(fn.min),
    "hardtanh": elementwise(lambda x, low=-1, high=1: fn.clamp(x, low, high)),
    "where": elementwise(fn.select, mask=0),
    "masked_fill": elementwise(lambda x, mask, value: fn.select(mask, value, x), mask=1),
    "logical_and": predicate(lambda x, y: (x != 0) & (y != 0)),
    "logical_or": predicate(lambda x, y: (x != 0) | (y != 0)),
    "logical_xor": predicate(lambda x, y: (x != 0) ^ (y != 0)),
    "logical_not": predicate(lambda x: x == 0),
    "isnan": predicate(lambda x: x != x),
    "isinf": predicate(lambda x: abs(x) == math.inf),
    "relu": elementwise(fn.relu),
    # The library's own three give their limit at -inf, where eager gives NaN.
    "silu": elementwise(lambda x: x * fn.sigmoid(x)),
    "hardswish": elementwise(lambda x: x * fn.hardsigmoid(x)),
    "mish": elementwise(lambda x: fn.select(x == -math.inf, math.nan, fn.mish(x))),
    "leaky_relu": elementwise(fn.leaky_relu),
    "elu": elementwise(_elu),
    "gelu": elementwise(
        lambda x, approximate="none": fn.gelu_tanh(x) if approximate == "tanh" else fn.gelu(x)
    ),
    "softplus": elementwise(_softplus),
    "threshold_backward": elementwise(lambda gradient, x, limit: fn.select(x <= limit, 0, gradient)),
    "sigmoid_backward": elementwise(lambda gradient, y: gradient * (1 - y) * y),
    "tanh_backward": elementwise(lambda gradient, y: gradient * (1 - y * y)),
    "silu_backward": elementwise(_silu_backward),
    "native_dropout": _dropout,
    "native_dropout_backward": elementwise(lambda gradient, kept, scale: gradient * kept * scale),
    "sum": reduction(fn.reduce_sum),
    "mean": reduction(fn.mean),
    "amax": reduction(fn.reduce_max),
    "amin": reduction(fn.reduce_min),
    "max": _of_all(reduction(fn.reduce_max)),
    "min": _of_all(reduction(fn.reduce_min)),
    "any": _logical(fn.reduce_max),
    "all": _logical(fn.reduce_min),
    "logsumexp": reduction(fn.logsumexp),
    **dict.fromkeys(["linalg_vector_norm", "norm"], _vector_norm),
    "var_mean": _variance,
    "var": lambda site, *arguments, **keywords: _variance(site, *arguments, **keywords)[0],
    "std": lambda site, *arguments, **keywords: compute(
        fn.sqrt, _variance(site, *arguments, **keywords)[:1], site.dtype
    ),
    "_softmax": rowwise(fn.softmax),
    "_log_softmax": rowwise(fn.log_softmax),
    "_safe_softmax": rowwise(_safe_softmax),
    "native_layer_norm": _layer_norm,
    "_native_batch_norm_legit_no_training": _batch_norm,
}
