"""The entries for reductions, and for what is made of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from eltjit._core import DType
from eltjit._graph import building
from eltjit._graph.building import compute, reduce, reshaped
from eltjit._graph.expressions import Expr, Uninitialised, Unsupported
from eltjit._graph.sizes import Size, product, quotient
from eltjit._operators import fn
from eltjit._program import Value, along
from eltjit._torch.elementwise import Entry
from eltjit._torch.site import Site
from eltjit._types import FLOATS, working_type


def axes_from(x: Expr, dims: int | Sequence[int] | None) -> list[int]:
    """No dims stands for all."""
    given = [dims] if isinstance(dims, int) else dims or range(x.rank)
    return sorted(axis % x.rank for axis in given) if x.rank else []


def _reduction(function: Callable[..., Value]) -> Callable[..., Expr]:
    def entry(site: Site, x: Expr, dims: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Expr:
        if isinstance(dims, Expr):
            raise Unsupported
        return reshaped(reduce(function, [x], axes_from(x, dims), site.dtype), site.shape)

    return entry


def _mean(site: Site, x: Expr, dims: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Expr:
    return reshaped(
        reduce(fn.mean, [x], axes_from(x, dims), site.dtype, work=working_type(site.dtype)), site.shape
    )


def _logical(function: Callable[..., Value]) -> Entry:
    def entry(site: Site, x: Expr, dims: Any = None, keepdim: bool = False) -> Expr:
        axes = [] if isinstance(dims, list) and not dims else axes_from(x, dims)
        return reshaped(reduce(function, [x], axes, site.dtype, work=DType.boolean), site.shape)

    return entry


def _position(function: Callable[..., Value]) -> Entry:
    def entry(site: Site, x: Expr, dim: int | None = None, keepdim: bool = False) -> Expr:
        return reshaped(building.position_of(function, x, axes_from(x, dim)), site.shape)

    return entry


def _extreme(of_values: Callable[..., Value], of_positions: Callable[..., Value]) -> Entry:
    """Along one axis it also gives the positions, and only those get the gradient."""

    def entry(site: Site, x: Expr, dim: Any = None, keepdim: bool = False) -> Any:
        if dim is None:
            return _reduction(of_values)(site, x)
        if isinstance(dim, Expr) or x.needs_gradient:
            raise Unsupported
        return [_reduction(of_values)(site.part(0), x, dim), _position(of_positions)(site.part(1), x, dim)]

    return entry


def _cumsum(site: Site, x: Expr, dim: int, *, dtype: Any = None) -> Expr:
    return building.running_sums(x, dim % max(x.rank, 1), site.dtype)


def _rowwise(function: Callable[..., Value]) -> Entry:
    def entry(site: Site, x: Expr, dim: int, _: Any = None, **__: Any) -> Expr:
        return compute(function, [x], site.dtype, axes=axes_from(x, dim))

    return entry


def safe_softmax(x: Value, axes: Sequence[int]) -> Value:
    return fn.select(fn.reduce_max(x, axes) == -math.inf, 0, fn.softmax(x, axes))


class Moments(NamedTuple):
    """The mean is `rough + drift`. Kept apart, the two leave no error in the deviations of equal values.

    This is the formula of the library's own norms, of which it takes all three reductions in one sweep.
    """

    x: Expr
    rough: Expr
    drift: Expr
    variance: Expr

    @staticmethod
    def of(x: Expr, axes: Sequence[int], work: DType) -> Moments:
        rough = reduce(lambda value, over: along("centre", value, over), [x], axes, work)
        drift = reduce(lambda value, near, over: fn.mean(value - near, over), [x, rough], axes, work)

        def variance(value: Value, near: Value, rest: Value, over: Sequence[int]) -> Value:
            return abs(fn.mean((value - near) * (value - near), over) - rest * rest)

        return Moments(x, rough, drift, reduce(variance, [x, rough, drift], axes, work))

    def mean(self) -> Expr:
        return compute(
            lambda near, rest: fn.select(rest == rest, near + rest, near),
            [self.rough, self.drift],
            self.rough.dtype,
        )

    def scale(self, epsilon: Any) -> Expr:
        """Squares that overflow give NaN, and not a 0 that would pass for a result."""

        def inverse_deviation(variance: Value, small: Value) -> Value:
            return fn.select(variance < math.inf, fn.rsqrt(variance + small), math.nan)

        return compute(inverse_deviation, [self.variance, epsilon], self.variance.dtype)

    def normalised(self, scale: Expr) -> Expr:
        terms = [self.x, self.rough, self.drift, scale]
        return compute(
            lambda x, near, rest, factor: fn.fma(x - near, factor, -rest * factor), terms, scale.dtype
        )


def _unbiased(site: Site, variance: Expr, count: Size, correction: Any) -> Expr:
    work = variance.dtype
    if correction == 0:
        return variance
    terms = [variance, site.operand(count, work), site.operand(correction, work)]
    return compute(lambda variance, n, less: variance * n / fn.max(n - less, 0), terms, work)


def _spread(is_root: bool, has_mean: bool) -> Entry:
    def entry(site: Site, x: Expr, dims: Any = None, *, correction: Any = None, keepdim: bool = False) -> Any:
        axes, shape = axes_from(x, dims), (site.part(0) if has_mean else site).shape
        # Eager's own work is in the next wider type, where squares neither overflow nor vanish.
        work = DType.f32 if x.dtype in (DType.bf16, DType.f16) else DType.f64
        count = product(x.shape[axis] for axis in axes)
        spread = _unbiased(
            site, reduce(fn.variance, [x], axes, work), count, 1 if correction is None else correction
        )
        spread = reshaped(compute(fn.sqrt, [spread], spread.dtype) if is_root else spread, shape)
        return [spread, reshaped(reduce(fn.mean, [x], axes, work), shape)] if has_mean else spread

    return entry


def _vector_norm(
    site: Site, x: Expr, order: Any = 2, dims: Any = None, keepdim: bool = False, **_: Any
) -> Expr:
    norms: dict[float, Callable[..., Value]] = {
        1: lambda value, axes: fn.reduce_sum(abs(value), axes),
        2: lambda value, axes: fn.sqrt(fn.reduce_sum(value * value, axes)),
        math.inf: lambda value, axes: fn.reduce_max(abs(value), axes),
    }
    # Eager takes the norm of a single element to be its magnitude.
    if order not in norms or 0 in x.shape:
        raise Unsupported
    is_single = all(x.shape[axis] == 1 for axis in axes_from(x, dims))
    return _reduction(norms[1 if is_single else order])(site, x, dims)


def _affine(x: Value, weight: Value | None, bias: Value | None) -> Value:
    if weight is not None and bias is not None:
        return fn.fma(x, weight, bias)
    return x * weight if weight is not None else x + bias if bias is not None else x


def _norm(
    site: Site, x: Expr, axes: Sequence[int], weight: Any, bias: Any, epsilon: Any
) -> tuple[list[Expr], Moments]:
    """The result, the mean and the inverse deviation."""
    work = working_type(x.dtype)
    if x.dtype not in FLOATS or 0 in x.shape:
        raise Unsupported
    moments = Moments.of(x, axes, work)
    scale = moments.scale(site.operand(epsilon, work))
    result = compute(_affine, [moments.normalised(scale), weight, bias], x.dtype, work=work)
    return [
        reshaped(one, site.part(at).shape) for at, one in enumerate([result, moments.mean(), scale])
    ], moments


def _layer_norm(
    site: Site, x: Expr, shape: Sequence[Size], weight: Any, bias: Any, epsilon: Any
) -> list[Expr]:
    return _norm(site, x, range(x.rank - len(shape), x.rank), weight, bias, epsilon)[0]


def _group_norm(site: Site, x: Expr, weight: Any, bias: Any, *sizes: Any) -> list[Expr]:
    _, channels, _, groups, epsilon = sizes
    members = quotient(channels, groups)
    if members is None or any(one is not None and one.dtype is not x.dtype for one in (weight, bias)):
        raise Unsupported
    grouped = reshaped(x, (x.shape[0], groups, members, *x.shape[2:]))
    placed = [one and reshaped(one, (groups, members, *[1] * (x.rank - 2))) for one in (weight, bias)]
    return _norm(site, grouped, range(2, grouped.rank), placed[0], placed[1], epsilon)[0]


def _training_batch_norm(site: Site, x: Expr, weight: Any, bias: Any, *more: Any) -> list[Expr]:
    *running, is_training, momentum, epsilon = more
    if not is_training:
        raise Unsupported
    axes = [axis for axis in range(x.rank) if axis != 1]
    placed = [one and building.on_axis(one, 1, x.rank) for one in (weight, bias)]
    results, moments = _norm(site, x, axes, placed[0], placed[1], epsilon)
    work = moments.variance.dtype
    variance = _unbiased(site, moments.variance, product(x.shape[axis] for axis in axes), 1)
    for old, new in zip(running, [moments.mean(), variance], strict=False):
        terms = [old, reshaped(new, old.shape), site.operand(momentum, work)]
        results.append(compute(lambda a, b, share: share * b + (1 - share) * a, terms, old.dtype, work=work))
    return results


def _batch_norm(site: Site, x: Expr, *arguments: Any) -> list[Expr]:
    """With running statistics."""
    *vectors, _, epsilon = arguments

    def normalise(value: Value, weight: Any, bias: Any, mean: Value, variance: Value, small: Value) -> Value:
        scale = _affine(fn.rsqrt(variance + small), weight, None)
        return fn.fma(value, scale, _affine(-mean * scale, None, bias))

    work = working_type(x.dtype)
    terms = [x, *(one and building.on_axis(one, 1, x.rank) for one in vectors), site.operand(epsilon, work)]
    unused = [Uninitialised(site.part(at).dtype, (0,)) for at in (1, 2)]
    return [compute(normalise, terms, x.dtype, work=work), *unused]


TABLE: dict[str, Entry] = {
    "sum": _reduction(fn.reduce_sum),
    "mean": _mean,
    "amax": _reduction(fn.reduce_max),
    "amin": _reduction(fn.reduce_min),
    "max": _extreme(fn.reduce_max, fn.argmax),
    "min": _extreme(fn.reduce_min, fn.argmin),
    "argmax": _position(fn.argmax),
    "argmin": _position(fn.argmin),
    "prod": _reduction(fn.reduce_prod),
    "cumsum": _cumsum,
    "any": _logical(fn.reduce_any),
    "all": _logical(fn.reduce_all),
    "logsumexp": _reduction(fn.logsumexp),
    **dict.fromkeys(["linalg_vector_norm", "norm"], _vector_norm),
    "var": _spread(is_root=False, has_mean=False),
    "std": _spread(is_root=True, has_mean=False),
    "var_mean": _spread(is_root=False, has_mean=True),
    "std_mean": _spread(is_root=True, has_mean=True),
    "_softmax": _rowwise(fn.softmax),
    "_log_softmax": _rowwise(fn.log_softmax),
    "_safe_softmax": _rowwise(safe_softmax),
    "native_layer_norm": _layer_norm,
    "native_group_norm": _group_norm,
    **dict.fromkeys(
        ["_native_batch_norm_legit", "_native_batch_norm_legit_functional"], _training_batch_norm
    ),
    "_native_batch_norm_legit_no_training": _batch_norm,
}
