"""The entries for views, which give steps of a path, and for operators that put tensors together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from eltjit._core import DType
from eltjit._graph import building
from eltjit._graph.expressions import Expr, Position, Unsupported
from eltjit._graph.indexing import Affine, along
from eltjit._graph.layout import dense_strides, same_strides
from eltjit._graph.sizes import Polynomial, Size, derived, hint, is_below
from eltjit._graph.views import Reshaping, Step, extended
from eltjit._operators import fn
from eltjit._torch.elementwise import Entry
from eltjit._torch.site import Site

CHANNELS_LAST = (0, 2, 3, 1)


def _reshape(site: Site, x: Expr, *_: Any) -> Step:
    if site.dtype is not x.dtype:
        raise Unsupported
    return Reshaping(x.shape, site.shape)


def _as_strided(site: Site, x: Expr, shape: Any, strides: Any, offset: Any = None) -> Step:
    """Only as decompositions use it, to reshape."""
    for extents, steps in ((x.shape, x.strides), (site.shape, site.strides)):
        if offset is not None or steps is None or not same_strides(extents, steps, dense_strides(extents)):
            raise Unsupported
    return Reshaping(x.shape, site.shape)


def _expand(site: Site, x: Expr, *_: Any, implicit: bool = False) -> Step:
    return building.rearrangement(x.shape, site.shape, building.expansion(x.shape, site.shape))


def _transpose(site: Site, x: Expr, first: int = 0, second: int = -1) -> Step:
    swapped = {first % x.rank: second % x.rank, second % x.rank: first % x.rank} if x.rank else {}
    return building.permutation(x.shape, [swapped.get(axis, axis) for axis in range(x.rank)])


def _from_start(position: Any, extent: Size) -> Size:
    if not isinstance(position, int | Polynomial):
        raise Unsupported
    if is_below(-1, position) or is_below(position, 0):
        return position if hint(position) >= 0 else position + extent
    return derived(lambda at, length: at + length if at < 0 else at, position, extent)


def _slicing(x: Expr, count: Size, dim: int, start: Any, step: Any) -> Step:
    first = _from_start(0 if start is None else start, x.shape[dim])
    if not isinstance(step, int | Polynomial):
        raise Unsupported
    return building.slicing(
        x.shape, dim % x.rank, first if is_below(-1, first) else derived(max, first, 0, least=0), count, step
    )


def _slice(site: Site, x: Expr, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1) -> Step:
    return _slicing(x, site.shape[dim], dim, start, step)


def _select(site: Site, x: Expr, dim: int, position: Any) -> Step:
    return building.selection(x.shape, dim % x.rank, _from_start(position, x.shape[dim]))


def _split(site: Site, x: Expr, _: Any, dim: int = 0) -> list[Step]:
    parts: list[Step] = []
    start: Size = 0
    for position in range(len(site.example)):
        parts.append(building.slicing(x.shape, dim % x.rank, start, site.part(position).shape[dim]))
        start += parts[-1].shape[dim]
    return parts


def _diagonal(x: Expr, shape: Sequence[Size], offset: int = 0, dim1: int = 0, dim2: int = 1) -> Step:
    starts = {dim1 % x.rank: max(-offset, 0), dim2 % x.rank: max(offset, 0)}
    others = iter(range(x.rank))
    picks = [
        along(x.rank - 2, starts[axis]) if axis in starts else along(next(others)) for axis in range(x.rank)
    ]
    return building.rearrangement(x.shape, shape, picks)


def _unfold(site: Site, x: Expr, dim: int, size: Size, step: Size) -> Step:
    if x.needs_gradient:
        raise Unsupported
    axis, picks = dim % x.rank, [*map(along, range(x.rank))]
    picks[axis] = Affine(0, ((axis, step), (x.rank, 1)))
    return building.rearrangement(x.shape, site.shape, picks)


VIEWS: dict[str, Callable[..., Step | list[Step]]] = {
    **dict.fromkeys(["view", "_unsafe_view", "squeeze", "unsqueeze", "alias", "detach"], _reshape),
    **dict.fromkeys(["split", "split_with_sizes"], _split),
    **dict.fromkeys(["t", "transpose"], _transpose),
    "as_strided": _as_strided,
    "expand": _expand,
    "permute": lambda site, x, dims: building.permutation(x.shape, [axis % x.rank for axis in dims]),
    "select": _select,
    "slice": _slice,
    "diagonal": lambda site, x, *more, **named: _diagonal(x, site.shape, *more, **named),
    "unfold": _unfold,
    "unbind": lambda site, x, dim=0: [_select(site, x, dim, at) for at in range(len(site.example))],
}


def _concatenate(site: Site, tensors: Sequence[Expr], dim: int = 0) -> Expr:
    parts = [one for one in tensors if 0 not in one.shape]
    shape, axis = site.shape, dim % len(site.shape)
    if (
        len(parts) == 2
        and parts[0].shape == parts[1].shape
        and set(site.feeds or [""]) <= {"mul", "add", "sub"}
    ):
        # As a choice between the halves it fuses with its users, as in rotary embeddings.
        terms = [
            building.on_axis(Position(2), axis, len(shape) + 1),
            *(building.unsqueezed(one, axis) for one in parts),
        ]
        work = [DType.s64, site.dtype, site.dtype]
        chosen = building.compute(lambda side, a, b: fn.select(side == 0, a, b), terms, site.dtype, work=work)
        return building.reshaped(chosen, shape)
    is_turned = site.context.is_channels_last and len(shape) == 4 and not site.escapes
    strides = dense_strides(shape, CHANNELS_LAST) if is_turned else site.strides
    return building.concatenated(parts, axis, site.dtype, shape, strides)


def _stack(site: Site, tensors: Sequence[Expr], dim: int = 0) -> Expr:
    axis = dim % len(site.shape)
    return _concatenate(site, [building.unsqueezed(one, axis) for one in tensors], axis)


def _scattered(site: Site, whole: Expr, part: Expr, step: Step) -> Expr:
    if site.context.sees_storage or 0 in part.shape:
        raise Unsupported
    return building.overwritten(whole, extended((), step), part, site.strides)


def _slice_scatter(
    site: Site, whole: Expr, part: Expr, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1
) -> Expr:
    return _scattered(site, whole, part, _slicing(whole, part.shape[dim], dim, start, step))


def _flip(site: Site, x: Expr, dims: Sequence[int]) -> Expr:
    for axis in (dim % x.rank for dim in dims if x.rank):
        x = building.sliced(x, axis, x.shape[axis] - 1, x.shape[axis], -1)
    return building.converted(x)


def _repeat(site: Site, x: Expr, counts: Sequence[Size]) -> Expr:
    extents = (*[1] * (len(counts) - x.rank), *x.shape)
    spaced = building.reshaped(x, [one for extent in extents for one in (1, extent)])
    shape = [one for pair in zip(counts, extents, strict=True) for one in pair]
    return building.reshaped(building.converted(spaced, shape=shape), site.shape)


def _copy_of(view: Callable[..., Any]) -> Entry:
    def entry(site: Site, x: Expr, *arguments: Any, **keywords: Any) -> Any:
        steps = view(site, x, *arguments, **keywords)
        copies = [
            building.converted(building.viewed(x, one))
            for one in (steps if isinstance(steps, list) else [steps])
        ]
        return copies if isinstance(steps, list) else copies[0]

    return entry


TABLE: dict[str, Entry] = {
    **{f"{name}_copy": _copy_of(view) for name, view in VIEWS.items() if name != "as_strided"},
    "flip": _flip,
    "repeat": _repeat,
    "diagonal_scatter": lambda site, whole, part, *more, **named: _scattered(
        site, whole, part, _diagonal(whole, part.shape, *more, **named)
    ),
    "cat": _concatenate,
    "stack": _stack,
    "slice_scatter": _slice_scatter,
    "select_scatter": lambda site, whole, part, dim, at: _scattered(
        site, whole, part, _select(site, whole, dim, at)
    ),
}
