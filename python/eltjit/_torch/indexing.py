"""The entries for operators that take tensors of indices. A stray index raises eager's kind of error."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from eltjit._core import DType
from eltjit._graph import building, lookups
from eltjit._graph.building import compute, reshaped
from eltjit._graph.expressions import Expr, Unsupported
from eltjit._graph.sizes import Size, Sizes, product
from eltjit._operators import fn
from eltjit._torch.elementwise import Entry, scaled
from eltjit._torch.site import Site

NO_REDUCTION, MEAN = 0, 1


def _checked(
    site: Site, index: Expr, extent: Size, axis: int, error: type[Exception], wraps: bool = False
) -> Expr:
    if index.dtype not in (DType.s32, DType.s64):
        raise Unsupported

    def complain(stray: int, size: int) -> Exception:
        return error(f"index {stray} is out of bounds for dimension {axis} with size {size}")

    return lookups.checked(site.context.graph, index, extent, complain, wraps)


def _advanced(site: Site, x: Expr, items: Sequence[Expr | None]) -> tuple[list[Expr], Sizes]:
    # Eager checks no index if the result is empty. Masks stay eager's.
    given = [*filter(None, items)]
    if any(0 in one.shape for one in (x, *given)) or any(
        one.dtype in (DType.boolean, DType.u8) for one in given
    ):
        raise Unsupported
    inside = [
        one and _checked(site, one, x.shape[axis], axis, IndexError, True) for axis, one in enumerate(items)
    ]
    return lookups.advanced_indices(x.shape, inside)


def _rows(site: Site, shape: Sizes, index: Expr) -> tuple[list[Expr], Sizes]:
    return lookups.advanced_indices(shape, [_checked(site, index, shape[0], 0, IndexError)])


def _along(site: Site, x: Expr, dim: int, index: Expr) -> list[Expr]:
    axis = dim % x.rank
    if index.rank != x.rank:
        raise Unsupported
    indices = lookups.positions(index.shape)
    indices[axis] = _checked(site, index, x.shape[axis], axis, RuntimeError)
    return indices


def _index_select(site: Site, x: Expr, dim: int, index: Expr) -> Expr:
    # Eager's error has another type on each of its paths, and this is that of whole rows.
    if x.rank < 2 or dim % x.rank != 0 or index.rank != 1 or 0 in x.shape:
        raise Unsupported
    return lookups.picked(x, *_rows(site, x.shape, index))


def _written(site: Site, x: Expr, indices: Sequence[Expr], space: Sizes, values: Any, adds: bool) -> Expr:
    if not isinstance(values, Expr):
        values = compute(lambda one: one, [site.operand(values, x.dtype)], x.dtype)
    if site.context.sees_storage or values.dtype is not x.dtype:
        raise Unsupported
    result = lookups.scattered(None if adds else x, indices, values, space, site.shape, site.strides)
    return compute(lambda old, sums: old + sums, [x, result], x.dtype) if adds else result


def _index_put(
    site: Site, x: Expr, items: Sequence[Expr | None], values: Expr, accumulate: bool = False
) -> Expr:
    return _written(site, x, *_advanced(site, x, items), values, accumulate)


def _scatter(adds: bool) -> Entry:
    def entry(site: Site, x: Expr, dim: int, index: Expr, values: Any) -> Expr:
        if isinstance(values, Expr) and values.rank != index.rank:
            raise Unsupported
        for axis, count in enumerate(index.shape if isinstance(values, Expr) else ()):
            values = building.sliced(values, axis, 0, count)
        return _written(site, x, _along(site, x, dim, index), index.shape, values, adds)

    return entry


def _embedding_backward(
    site: Site, gradient: Expr, ids: Expr, words: Size, padding: int, by_count: bool
) -> Expr:
    if by_count or ids.dtype is not DType.s64:
        raise Unsupported
    # Eager passes over a stray index here, as over that of the padding.
    indices, space = lookups.advanced_indices(site.shape, [ids])
    terms, work = [indices[0], site.operand(words, DType.s64), gradient], [DType.s64, DType.s64, site.dtype]
    gradient = compute(
        lambda i, n, g: fn.select((i != padding) & (i >= 0) & (i < n), g, 0), terms, site.dtype, work=work
    )
    indices[0] = lookups.index_of(site.context.graph, lambda i, n: fn.clamp(i, 0, n - 1), indices[0], words)
    return lookups.scattered(None, indices, gradient, space, site.shape, site.strides)


class _Labels:
    """The classes of a negative log-likelihood's rows, and their weights. An ignored row has the class 0."""

    def __init__(self, site: Site, x: Expr, target: Expr, weight: Expr | None, ignored: int) -> None:
        if (
            x.rank != 2
            or x.dtype not in (DType.f32, DType.f64)
            or target.dtype is not DType.s64
            or 0 in x.shape
        ):
            raise Unsupported
        graph = site.context.graph
        self.counts = compute(lambda label: label != ignored, [target], DType.boolean, work=DType.s64)
        self.classes = lookups.checked(
            graph,
            lookups.index_of(graph, lambda label: fn.select(label == ignored, 0, label), target),
            x.shape[1],
            lambda stray, _: IndexError(f"Target {stray} is out of bounds."),
        )
        self.weights = 1 if weight is None else lookups.looked_up(weight, [self.classes], target.shape)
        self._dtype = x.dtype

    def weighted(self, value: Any) -> Expr:
        terms, work = [self.counts, value, self.weights], [DType.boolean, self._dtype, self._dtype]
        return compute(lambda counts, v, w: fn.select(counts, scaled(v, w), 0), terms, self._dtype, work=work)


def _nll_loss(site: Site, x: Expr, target: Expr, weight: Any, reduction: int, ignored: int) -> list[Expr]:
    labels = _Labels(site, x, target, weight, ignored)
    chosen = lookups.picked(x, [*lookups.positions(target.shape), labels.classes], target.shape)
    losses = labels.weighted(compute(lambda value: -value, [chosen], x.dtype))
    if reduction == NO_REDUCTION:
        return [losses, building.constant(0, x.dtype)]
    loss, total = (
        reshaped(building.reduce(fn.reduce_sum, [one], [0], x.dtype), ())
        for one in (losses, labels.weighted(1))
    )
    return [compute(lambda a, b: a / b, [loss, total], x.dtype) if reduction == MEAN else loss, total]


def _nll_loss_backward(
    site: Site, gradient: Expr, x: Expr, target: Expr, weight: Any, reduction: int, ignored: int, total: Expr
) -> Expr:
    labels = _Labels(site, x, target, weight, ignored)
    share = labels.weighted(
        compute(lambda g, n: -g / n, [gradient, total if reduction == MEAN else 1], x.dtype)
    )
    terms = [lookups.positions(x.shape)[1], *(building.unsqueezed(one, 1) for one in (labels.classes, share))]
    return compute(
        lambda column, label, g: fn.select(column == label, g, 0), terms, x.dtype, x.shape, work=[None] * 3
    )


def _take(site: Site, x: Expr, index: Expr) -> Expr:
    flat = reshaped(x, [product(x.shape)])
    return lookups.picked(flat, *_advanced(site, flat, [index]))


TABLE: dict[str, Entry] = {
    "embedding": lambda site, weight, ids, *_: lookups.picked(weight, *_rows(site, weight.shape, ids)),
    "embedding_dense_backward": _embedding_backward,
    "gather": lambda site, x, dim, index, sparse_grad=False: lookups.picked(
        x, _along(site, x, dim, index), index.shape
    ),
    "index": lambda site, x, items: lookups.picked(x, *_advanced(site, x, items)),
    "index_select": _index_select,
    "take": _take,
    "index_put": _index_put,
    "scatter": _scatter(adds=False),
    "scatter_add": _scatter(adds=True),
    "nll_loss_forward": _nll_loss,
    "nll_loss_backward": _nll_loss_backward,
}
