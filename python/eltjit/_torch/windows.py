"""The entries for pooling, depthwise convolutions, padding and resizing."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from eltjit._core import DType
from eltjit._graph import building
from eltjit._graph.building import compute, reduce, reshaped
from eltjit._graph.expressions import Expr, Uninitialised, Unsupported
from eltjit._graph.layout import dense_strides
from eltjit._graph.lookups import index_of, looked_up, positions
from eltjit._graph.sizes import Size, Sizes, quotient
from eltjit._operators import fn
from eltjit._program import Value
from eltjit._torch.elementwise import Entry
from eltjit._torch.site import Site
from eltjit._types import FLOATS, working_type

# The library unrolls windows of up to so many places. For larger ones PyTorch is quicker.
MAX_PLACES = 64


def _pair(numbers: int | Sequence[int]) -> list[int]:
    given = [numbers] if isinstance(numbers, int) else list(numbers)
    if not all(isinstance(one, int) for one in given):
        raise Unsupported
    return given * 2 if len(given) == 1 else given


class _Windows:
    """Over the last two axes of x. The places within a window are two further axes, after the result's."""

    def __init__(self, site: Site, x: Expr, size: Any, stride: Any, padding: Any, dilation: Any = 1) -> None:
        self.size, self.stride, self.padding = _pair(size), _pair(stride or size), _pair(padding)
        if x.dtype not in FLOATS or math.prod(self.size) > MAX_PLACES:
            raise Unsupported
        self._x, self._shape = x, (*site.shape, *self.size)
        self.axes = [x.rank, x.rank + 1]
        self.counters = positions(self._shape)
        self._indices = self.counters[: x.rank - 2] + [
            index_of(
                site.context.graph,
                lambda window, place, step, gap, before: window * step + place * gap - before,
                *self.counters[x.rank - 2 + axis :: 2],
                *(numbers[axis] for numbers in (self.stride, _pair(dilation), self.padding)),
            )
            for axis in (0, 1)
        ]

    def elements(self, outside: float = 0) -> Expr:
        return looked_up(self._x, self._indices, self._shape, outside)


def _max_pool(
    site: Site,
    x: Expr,
    size: Any,
    stride: Any = (),
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
) -> list[Expr]:
    # Only PyTorch's own backward operator reads the positions.
    if site.is_used(1):
        raise Unsupported
    windows = _Windows(site.part(0), x, size, stride, padding, dilation)
    largest = reduce(fn.reduce_max, [windows.elements(-math.inf)], windows.axes, x.dtype)
    return [reshaped(largest, site.part(0).shape), Uninitialised(DType.s64, site.part(1).shape)]


def _average_pool(
    site: Site,
    x: Expr,
    size: Any,
    stride: Any = (),
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Expr:
    windows, work = _Windows(site, x, size, stride, padding), working_type(x.dtype)

    def count(axis: int) -> Expr:
        size, stride, padding = windows.size[axis], windows.stride[axis], windows.padding[axis]
        reach = padding if count_include_pad else 0

        def counted(window: Value, extent: Value) -> Value:
            start = window * stride - padding
            return fn.min(start + size, extent + reach) - fn.max(start, -reach)

        return index_of(site.context.graph, counted, windows.counters[x.rank - 2 + axis], x.shape[axis - 2])

    divisor: Any = divisor_override or math.prod(windows.size)
    if divisor_override == 0:
        raise Unsupported
    if divisor_override is None and (ceil_mode or (any(windows.padding) and not count_include_pad)):
        divisor = compute(lambda rows, columns: rows * columns, [count(0), count(1)], work)
    total = reduce(fn.reduce_sum, [windows.elements()], windows.axes, work)
    return reshaped(compute(lambda a, b: a / b, [total, divisor], x.dtype, work=work), site.shape)


def _adaptive_average_pool(site: Site, x: Expr, counts: Sequence[Size]) -> Expr:
    sizes = [quotient(extent, count) for extent, count in zip(x.shape[-2:], counts, strict=True)]
    return _average_pool(site, x, sizes)


def _convolution(
    site: Site, x: Expr, weight: Expr, bias: Any, stride: Any, padding: Any, dilation: Any, *more: Any
) -> Expr:
    is_transposed, _, groups = more
    is_depthwise = x.rank == 4 and not is_transposed and groups == x.shape[1] == weight.shape[0] != 1
    # Planar images would have their vectors along short rows, where PyTorch's reordering pays.
    if not is_depthwise or not site.context.is_channels_last:
        raise Unsupported
    if any(one is not None and one.dtype is not x.dtype for one in (weight, bias)):
        raise Unsupported
    windows, work = _Windows(site, x, weight.shape[2:], stride, padding, dilation), working_type(x.dtype)
    taps = reshaped(weight, (1, groups, 1, 1, *windows.size))
    taps = building.staged(taps, dense_strides(taps.shape, (0, 2, 3, 4, 5, 1)))
    total = reduce(
        lambda a, w, axes: fn.reduce_sum(a * w, axes), [windows.elements(), taps], windows.axes, work
    )
    terms = [reshaped(total, site.shape), *([] if bias is None else [building.on_axis(bias, 1, 4)])]
    return compute(lambda first, *rest: sum(rest, first), terms, x.dtype, work=work)


def _padded(
    site: Site, x: Expr, amounts: Sequence[Size], source: Callable[[Value, Value], Value], outside: float = 0
) -> Expr:
    """`source` takes an index that may be outside, and the last that is not."""
    indices = positions(site.shape)
    for axis, before in zip(reversed(range(x.rank)), amounts[::2], strict=False):
        terms = indices[axis], before, x.shape[axis] - 1
        indices[axis] = index_of(site.context.graph, lambda i, start, last: source(i - start, last), *terms)
    return looked_up(x, indices, site.shape, outside)


def _constant_pad(site: Site, x: Expr, amounts: Sequence[Size], value: Any = 0) -> Expr:
    # Eager checks that the type holds the value.
    is_held = x.dtype in (DType.f32, DType.f64) and not 1e38 < abs(value) < math.inf
    if not isinstance(value, int | float) or not (is_held or value in (0, 1)):
        raise Unsupported
    return _padded(site, x, amounts, lambda i, last: i, value if x.dtype in FLOATS else int(value))


def _mirrored(source: Callable[[Value, Value], Value]) -> Entry:
    def entry(site: Site, x: Expr, amounts: Sequence[Size]) -> Expr:
        if x.dtype not in FLOATS or not all(isinstance(one, int) and one >= 0 for one in amounts):
            raise Unsupported
        return _padded(site, x, amounts, source)

    return entry


def _resize(site: Site, x: Expr, kernel: str, size: Sizes, scales: Any, align_corners: bool | None) -> Expr:
    """Only where no rounding can pick another pixel than eager's."""
    if x.dtype not in (DType.f32, DType.f64) or not all(
        isinstance(one, int) for one in (*size, *x.shape[2:])
    ):
        raise Unsupported
    factors: list[Any] = [quotient(new, old) for old, new in zip(x.shape[2:], size, strict=True)]
    if align_corners or scales not in (None, factors) or any(one not in (2, 4, 8, 16) for one in factors):
        raise Unsupported
    graph, counters = site.context.graph, positions(site.shape)
    if "nearest" in kernel:
        shifts = [factor.bit_length() - 1 for factor in factors]
        moved = [index_of(graph, fn.shift_right, *one) for one in zip(counters[2:], shifts, strict=True)]
        return looked_up(x, counters[:2] + moved, site.shape)
    if kernel != "upsample_bilinear2d":
        raise Unsupported

    @functools.cache
    def neighbours(axis: int) -> tuple[Expr, Expr, Expr]:
        place = compute(lambda i: fn.max((i + 0.5) / factors[axis - 2] - 0.5, 0), [counters[axis]], x.dtype)
        low = building.converted(place, DType.s32)
        high = compute(lambda i, last: fn.min(i + 1, last), [low, x.shape[axis] - 1], DType.s32)
        return low, high, compute(lambda at: at - fn.floor(at), [place], x.dtype)

    def between(indices: list[Expr]) -> Expr:
        if len(indices) == x.rank:
            return looked_up(x, indices, site.shape)
        low, high, share = neighbours(len(indices))
        terms = [between([*indices, low]), between([*indices, high]), share]
        return compute(lambda a, b, w: (1 - w) * a + w * b, terms, x.dtype)

    return between(counters[:2])


TABLE: dict[str, Entry] = {
    "max_pool2d_with_indices": _max_pool,
    "avg_pool2d": _average_pool,
    "_adaptive_avg_pool2d": _adaptive_average_pool,
    "convolution": _convolution,
    "constant_pad_nd": _constant_pad,
    **{f"reflection_pad{rank}d": _mirrored(lambda i, last: last - abs(last - abs(i))) for rank in (1, 2, 3)},
    **{f"replication_pad{rank}d": _mirrored(lambda i, last: fn.clamp(i, 0, last)) for rank in (1, 2, 3)},
    "resize": _resize,
}
