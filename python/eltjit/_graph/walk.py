"""Follows expressions down to memory, to find what one kernel computes at each point of its space."""

from __future__ import annotations

import collections
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from eltjit._graph.expressions import (
    Buffer,
    Chance,
    Compute,
    Concatenation,
    Expr,
    Lookup,
    Placement,
    Position,
    Uninitialised,
)
from eltjit._graph.indexing import (
    Affine,
    Index,
    SplitAxis,
    axes_of,
    combine,
    covers,
    embeddings,
    is_in_order,
)
from eltjit._graph.layout import MAX_RANK, dense_strides
from eltjit._graph.sizes import Size, Sizes
from eltjit._graph.views import Overwritten, View, place, view_of

# Well within the library's limits, and Python's on recursion.
MAX_LOADS = 20
MAX_VISITS = 400
MAX_DEPTH = 120
# An expression is computed at no more than so many different indices in one kernel. Padding may be at the
# square of that, as under a stencil.
MAX_REPEATS = 3
MAX_TRIES = 8
# Against that of one elementwise operator.
LOOKUP_COST = 3


class StoreFirst(Exception):
    """The kernel cannot compute this expression, and must load it."""

    def __init__(self, expr: Expr, strides: Sizes | None = None) -> None:
        self.expr, self.strides = expr, strides


class AddAxes(Exception):
    """A reduction needs further axes in the space."""

    def __init__(self, extents: Sequence[Size]) -> None:
        self.extents = extents


class Access(NamedTuple):
    """A buffer's element at each point of the space."""

    buffer: Buffer
    address: Affine
    # If the kernel computes the indices into this. The steps of `address` then only tell the order in memory.
    table: Placement | None = None

    @staticmethod
    def of_table(table: Placement, indices: Sequence[Visit]) -> Access:
        steps = {
            axis: stride
            for stride, index in zip(table.strides, indices, strict=True)
            for axis in axes_of(index.index)
        }
        return Access(table.buffer, Affine(table.offset, tuple(sorted(steps.items()))), table)

    @staticmethod
    def of(placement: Placement, index: Index) -> Access:
        return Access(placement.buffer, combine(index, placement.strides, placement.offset))


@dataclasses.dataclass(eq=False)
class Visit:
    """An expression at an index. It is loaded, or computed from other visits."""

    expr: Expr
    index: Index
    operands: Sequence[Visit] = ()
    load: Access | None = None
    axes: Sequence[int] = ()  # Those of the space along which it works.
    cost: int = 1  # Of computing it again, roughly.
    table: Access | None = None  # Of a lookup, whose operands are the indices.


class Walk:
    """The visits of one kernel, each after its operands."""

    def __init__(self, space: Sequence[Size], may_grow: bool) -> None:
        self.space = space
        self.may_grow, self.may_split = may_grow, len(space) < MAX_RANK
        self.visits: dict[tuple[Expr, Index], Visit] = {}
        self._repeats: collections.Counter[Expr] = collections.Counter()
        self._path: list[Expr] = []

    @staticmethod
    def from_root(root: Expr) -> tuple[Walk, Visit]:
        """Finds a space in which every index is affine and every reduction has its axes."""
        space = [extent for extent in root.shape if extent != 1]
        root_rank = len(space)
        while True:
            walk = Walk(space, may_grow=len(space) == root_rank)
            try:
                return walk, walk.visit(root, next(embeddings(root.shape, space, range(root_rank))))
            except SplitAxis as split:
                space = [*space[: split.axis], split.outer, split.inner, *space[split.axis + 1 :]]
                root_rank += split.axis < root_rank
            except AddAxes as more:
                space = [*space, *more.extents]

    def loads(self) -> list[Access]:
        return list(dict.fromkeys(filter(None, (one.load or one.table for one in self.visits.values()))))

    def spans(self, index: Sequence[Affine]) -> bool:
        return len(axes_of(index)) == len(self.space)

    def join(self, sibling: Expr) -> Visit | None:
        """Adds another root, if it fits the space as it is and shares work or memory traffic."""
        self.may_grow = self.may_split = False
        visits, repeats = self.visits, self._repeats
        known = {visit.load or visit for visit in visits.values() if self.is_full(visit)}
        for index in itertools.islice(
            embeddings(sibling.shape, self.space, range(len(self.space))), MAX_TRIES
        ):
            self.visits, self._repeats = dict(visits), repeats.copy()
            try:
                root = self.visit(sibling, index)
                shares = any((visit.load or visit) in known for visit in descend([root]))
                if shares and len(self.loads()) <= MAX_LOADS:
                    return root
            except StoreFirst:
                self._path.clear()
        self.visits, self._repeats = visits, repeats
        return None

    def is_full(self, visit: Visit) -> bool:
        return self.spans([visit.load.address] if visit.load else visit.index)

    def visit(self, expr: Expr, index: Index) -> Visit:
        found = self.visits.get((expr, index))
        if found is None:
            placement = expr.find()
            if 0 in expr.shape:  # It may have no memory at all.
                found = Visit(Uninitialised(expr.dtype, expr.shape), index)
            elif placement is not None:
                found = Visit(expr, index, load=Access.of(placement, index))
            else:
                self._path.append(expr)
                found = self._view(expr, index) if isinstance(expr, View) else self._compute(expr, index)
                self._path.pop()
            self.visits[expr, index] = found
            if len(self.visits) > MAX_VISITS or (
                (found.load or found.table) and len(self.loads()) > MAX_LOADS
            ):
                self._cut()
        return found

    def _view(self, view: View, index: Index) -> Visit:
        inner = index
        for count in reversed(range(len(view.path))):
            step = view.path[count]
            try:
                found = step.source_index(inner, self.space)
            except SplitAxis:
                if self.may_split:
                    raise
                found = None
            if found is None:
                # Only strides can follow this reshape, and only those of a row-major copy are sure to.
                before = view_of(view.base, view.path[:count])
                placement = next(filter(None, (place((step,), one) for one in before.placements())), None)
                if placement is None:
                    raise StoreFirst(before, dense_strides(before.shape))
                return Visit(view, index, load=Access.of(placement, inner))
            inner = found
        source = self.visit(view.base, inner)
        return Visit(view, index, [source], cost=source.cost)

    def _compute(self, expr: Expr, index: Index) -> Visit:
        if len(self._path) > MAX_DEPTH:
            self._cut()
        self._repeats[expr] += bool(expr.operands)
        is_cheap = expr.is_window if isinstance(expr, Lookup) else expr.is_positional
        most = MAX_REPEATS**2 if is_cheap else MAX_REPEATS
        if isinstance(expr, Concatenation | Overwritten) or self._repeats[expr] > most:
            raise StoreFirst(expr)
        if expr.staged_in is not None and len(self._path) > 1:
            raise StoreFirst(expr, expr.staged_in)
        if isinstance(expr, Lookup):
            return self._look_up(expr, index)
        if isinstance(expr, Chance) and not (
            self.spans(index) and is_in_order(index, expr.shape, self.space)
        ):
            raise StoreFirst(expr)
        if isinstance(expr, Position) and not all(
            type(n) is int for n in (index[0].offset, *dict(index[0].steps).values())
        ):
            raise StoreFirst(expr)  # A kernel computes only with constants.
        inner, axes = index, []
        if isinstance(expr, Compute) and expr.axes is not None:
            inner = self._along(expr, expr.axes, index)
            axes = sorted(axes_of([inner[axis] for axis in expr.axes]))
        operands = [self.visit(operand, _broadcast(inner, operand.shape)) for operand in expr.operands]
        own_cost = expr.cost if isinstance(expr, Compute) and operands else 0
        return Visit(expr, index, operands, axes=axes, cost=own_cost + sum(one.cost for one in operands))

    def _look_up(self, expr: Lookup, index: Index) -> Visit:
        source, *operands = expr.operands
        table = source.find()
        if table is None:
            raise StoreFirst(source if source.base.stored else source.base)
        indices = [self.visit(operand, _broadcast(index, operand.shape)) for operand in operands]
        return Visit(expr, index, indices, cost=LOOKUP_COST, table=Access.of_table(table, indices))

    def _along(self, expr: Compute, axes: Sequence[int], index: Index) -> Index:
        """The index of the operands, in which each of `axes` runs over all its extent."""
        if expr.is_outermost and any(isinstance(one, Compute) and one.axes for one in self._path[:-1]):
            raise StoreFirst(expr)
        extents = [expr.operands[0].shape[axis] for axis in axes]
        if all(expr.shape[axis] == extent for axis, extent in zip(axes, extents, strict=True)):
            own = [index[axis] for axis in axes]
            others = axes_of([one for axis, one in enumerate(index) if axis not in axes])
            if expr.is_ordered and len(axes_of(own)) > 1 and len(self._path) == 1:
                raise StoreFirst(expr.operands[0])  # It has split the axis, and a scan takes just one.
            is_scannable = len(axes_of(own)) <= 1 and is_in_order(own, extents, self.space)
            fits = is_scannable if expr.is_ordered else covers(own, extents, self.space)
            if fits and others.isdisjoint(axes_of(own)):
                return index
            raise StoreFirst(expr)
        free = sorted(set(range(len(self.space))) - axes_of(index))
        needed = [extent for extent in extents if extent != 1]
        if not free and self.may_grow and len(self.space) + len(needed) <= MAX_RANK:
            raise AddAxes(needed)
        for found in itertools.islice(embeddings(extents, self.space, free), MAX_TRIES):
            if len(axes_of(found)) == len(free) and (
                not expr.is_ordered or is_in_order(found, extents, self.space)
            ):
                reduced = dict(zip(axes, found, strict=True))
                return tuple(reduced.get(axis, one) for axis, one in enumerate(index))
        raise StoreFirst(expr)

    def _cut(self) -> None:
        """Names a part of a kernel that has grown too large: a finished half, or the rest of the path."""
        finished = [
            visit for visit in self.visits.values() if not visit.load and isinstance(visit.expr, Compute)
        ]
        sizes = {visit: sum(1 for _ in descend([visit])) for visit in finished[-8:]}
        largest = max(sizes, key=sizes.__getitem__, default=None)
        unfinished = [expr for expr in self._path[1:] if isinstance(expr, Compute)]
        if unfinished and (largest is None or 4 * sizes[largest] < len(self.visits)):
            raise StoreFirst(unfinished[len(unfinished) // 2])
        if largest is not None and self._path:
            raise StoreFirst(largest.expr)


def _broadcast(index: Index, shape: Sizes) -> Index:
    trailing = index[len(index) - len(shape) :]
    return tuple(Affine() if extent == 1 else one for one, extent in zip(trailing, shape, strict=True))


def descend(roots: Sequence[Visit]) -> Iterator[Visit]:
    """The visits, and all that they are computed from."""
    seen, pending = set(roots), list(roots)
    while pending:
        visit = pending.pop()
        yield visit
        fresh = [operand for operand in dict.fromkeys(visit.operands) if operand not in seen]
        seen.update(fresh)
        pending += fresh
