"""Decides what is stored, and in which kernel.

A kernel starts from an expression that a call needs next. It takes in all that this is computed from, then
other wanted expressions that share its work. It also stores whatever would be costly to compute again.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from eltjit._graph.building import converted
from eltjit._graph.expressions import Buffer, Chance, Concatenation, Expr, Placement, Uninitialised
from eltjit._graph.graph import Call, Demand, Graph, leaves
from eltjit._graph.indexing import covers
from eltjit._graph.kernels import Compiler, Launch
from eltjit._graph.layout import MAX_TENSORS, dense_strides
from eltjit._graph.sizes import Size, Sizes, hint
from eltjit._graph.views import Overwritten, Scattered, View, place
from eltjit._graph.walk import Access, StoreFirst, Visit, Walk

# A load and one operator, such as a cast, are cheaper to repeat than to store.
CHEAP = 2


def schedule(graph: Graph, compiler: Compiler) -> list[Call | Launch]:
    """The calls in their order, each after the kernels that make its arguments; then those of the results."""
    fuser = _Fuser(compiler, graph.records_gradients)
    for call in graph.calls:
        fuser.meet(call.demands)
        fuser.add_call(call)
    last = [demand for _, demand in graph.write_backs]
    last += [demand for call in graph.epilogue for demand in call.demands]
    fuser.meet([*last, *(one for one in leaves(graph.result) if isinstance(one, Demand))])
    return fuser.steps


class _Fuser:
    def __init__(self, compiler: Compiler, records_gradients: bool) -> None:
        self.steps: list[Call | Launch] = []
        self._compiler = compiler
        self._records_gradients = records_gradients  # Then autograd may have saved any buffer.
        self._calls_made = 0

    def meet(self, demands: Sequence[Demand]) -> None:
        # The largest first, since the others may fit into its space.
        for demand in sorted(demands, key=lambda one: -_size(one.expr.base)):
            for expr, strides in (demand.first_choice(), (demand.expr, demand.strides)):
                if demand.expr.find(demand.strides) is None:
                    self._store(expr, strides)
            demand.placement = demand.expr.find(demand.strides)

    def add_call(self, call: Call) -> None:
        self.steps.append(call)
        self._calls_made += 1
        for demand in call.demands:
            assert demand.placement is not None
            demand.placement.buffer.is_pinned |= demand.escapes
            demand.expr.demands.remove(demand)

    def _store(self, expr: Expr, strides: Sizes | None) -> None:
        pending = [(expr, strides)]
        while pending:
            expr, strides = pending[-1]
            if expr.find(strides) is not None:
                pending.pop()
                continue
            try:
                if isinstance(expr, Uninitialised):
                    strides = dense_strides(expr.shape) if strides is None else strides
                    expr.stored.append(Buffer(expr.dtype, expr.shape, strides, is_shared=True).whole())
                elif isinstance(expr, Concatenation) and not expr.stored:
                    parts = [(part, None) for part in reversed(expr.operands) if not part.stored]
                    pending += parts
                    expr.stored += [] if parts else [expr.buffer.whole()]
                elif isinstance(expr, Overwritten) and not expr.stored:
                    self._overwrite(expr)
                else:
                    self._make_kernel(expr, strides)
            except StoreFirst as first:
                if first.expr is expr:
                    raise ValueError("an expression does not fit into a kernel") from None
                pending.append((first.expr, first.strides))

    def _overwrite(self, expr: Overwritten) -> None:
        whole, part = expr.operands
        if not whole.stored:
            raise StoreFirst(whole, expr.strides)
        walk, visit = Walk.from_root(part)
        home = next((one for one in whole.stored if self._may_take_over(one, expr)), None)
        if home is None or _is_read_later(whole, ignoring=expr):
            copy = converted(whole)
            self._store(copy, expr.strides)
            whole, home = copy, copy.stored[0]
            walk, visit = Walk.from_root(part)  # That kernel may have written over what this one was to read.
        target = place(expr.path, home)
        assert target is not None
        if isinstance(expr, Scattered):
            self._scatter(walk, visit, target, expr.adds)
        else:
            store = Access.of(target, visit.index)
            if not _reads_only_what_it_writes(walk, store):
                raise StoreFirst(part.operands[0])
            self.steps.append(self._compiler.launch(walk, [(visit, store)]))
            part.stored.append(target)
        home.buffer.is_shared = True
        whole.stored.remove(home)
        expr.stored.append(home)
        home.buffer.content = expr

    def _scatter(self, walk: Walk, points: Visit, target: Placement, adds: bool) -> None:
        # With the axes of a reduction in the space, each point would count several times.
        if not walk.spans(points.index) or any(load.buffer is target.buffer for load in walk.loads()):
            raise StoreFirst(next(one.base for one in points.expr.operands if not one.base.stored))
        store = Access.of_table(target, points.operands[1:])
        self.steps.append(self._compiler.launch(walk, [(points, store)], adds))

    def _may_take_over(self, home: Placement, expr: Overwritten) -> bool:
        buffer = home.buffer
        is_free = buffer is expr.replaces or (buffer.is_own and home.has_strides(expr.strides))
        return is_free and not (buffer.is_pinned or self._records_gradients) and bool(place(expr.path, home))

    def _make_kernel(self, root: Expr, strides: Sizes | None) -> None:
        walk, first = Walk.from_root(root)
        stores: list[tuple[Visit, Placement]] = []

        def store(visit: Visit, layouts: Sequence[Sizes | None]) -> None:
            # Settled layouts first, since one of them also serves a want of any.
            for layout in sorted(layouts, key=lambda one: one is None):
                if visit.expr.find(layout) is None and _has_room(walk, len(stores)):
                    stores.append((visit, _allocate(visit, layout, walk)))

        # Under autograd a kernel has one result, as an unused one's gradient of zeros could turn into NaN.
        if self._records_gradients:
            store(first, [strides])
        else:
            siblings = self._join_siblings(walk, root)
            store(first, [*root.missing(), strides])
            for visit in siblings:
                store(visit, visit.expr.missing())
            for visit in sorted(walk.visits.values(), key=lambda one: -one.expr.serial):
                if not visit.load and covers(visit.index, visit.expr.shape, walk.space):
                    store(visit, visit.expr.missing())
                    store(visit, [None] if _is_costly(visit) and _is_needed_later(visit.expr) else [])
        accesses = [(visit, self._settle(walk, visit, placement)) for visit, placement in stores]
        self.steps.append(self._compiler.launch(walk, accesses))

    def _join_siblings(self, walk: Walk, root: Expr) -> list[Visit]:
        joined: list[Visit] = []
        for sibling in self._siblings(walk):
            if sibling is not root and _has_room(walk, 2 * len(joined) + 2) and (visit := walk.join(sibling)):
                joined.append(visit)
        return joined

    def _siblings(self, walk: Walk) -> list[Expr]:
        """Wanted expressions that can be computed now, from something that spans the kernel's space."""
        found = {
            visit.expr.base if visit.load else visit.expr
            for visit in walk.visits.values()
            if walk.is_full(visit)
        }
        pending = list(found)
        while pending:
            for user in pending.pop().users:
                is_open = not user.stored and not isinstance(user, Concatenation | Overwritten)
                if user not in found and is_open and user.calls_needed <= self._calls_made:
                    found.add(user)
                    pending.append(user)
        return sorted((expr for expr in found if expr.missing()), key=lambda expr: expr.serial)

    def _settle(self, walk: Walk, visit: Visit, placement: Placement) -> Access:
        """Moves a store to the input that it replaces, if that input's old values are no longer needed."""
        expr, target = visit.expr, visit.expr.replaces
        if target is not None and target.content is not None and placement is expr.stored[0]:
            store = Access.of(target.whole(), visit.index)
            is_free = not target.is_pinned and not _is_read_later(target.content)
            if is_free and _reads_only_what_it_writes(walk, store):
                target.content.stored.remove(target.whole())
                target.content, expr.stored[0] = expr, target.whole()
                return store
        return Access.of(placement, visit.index)


def _size(expr: Expr) -> int:
    return sum(hint(extent).bit_length() for extent in expr.shape if extent != 1)


def _is_costly(visit: Visit) -> bool:
    return isinstance(visit.expr, Chance) or (visit.cost > CHEAP and not isinstance(visit.expr, View))


def _has_room(walk: Walk, stores: int) -> bool:
    return len(walk.loads()) + stores + 1 < MAX_TENSORS


def _reads_only_what_it_writes(walk: Walk, store: Access) -> bool:
    """Whether a kernel may store over a buffer that it reads."""
    reads = [load for load in walk.loads() if load.buffer is store.buffer]
    return not reads or (reads == [store] and walk.spans([store.address]))


def _reaches(expr: Expr, is_end: Callable[[Expr], bool], passes: Callable[[Expr], bool]) -> bool:
    seen, pending = {expr}, [expr]
    while pending:
        one = pending.pop()
        if is_end(one):
            return True
        fresh = [user for user in one.users if user not in seen and passes(user)]
        seen.update(fresh)
        pending += fresh
    return False


def _is_needed_later(expr: Expr) -> bool:
    """Whether a later kernel would have to compute it."""
    return expr.find() is None and _reaches(
        expr, lambda one: bool(one.wanted), lambda one: one.find() is None
    )


def _is_read_later(expr: Expr, ignoring: Expr | None = None) -> bool:
    """Whether a later kernel or call would load it."""
    return _reaches(
        expr,
        lambda one: bool(one.demands),
        lambda one: one is not ignoring and (isinstance(one, View) or not one.stored),
    )


def _allocate(visit: Visit, strides: Sizes | None, walk: Walk) -> Placement:
    expr = visit.expr
    if strides is None:
        # Its axes lie in memory as those of the widest load do.
        candidates: list[dict[int, Size]] = [{}, *(dict(access.address.steps) for access in walk.loads())]
        steps = max(candidates, key=len)
        ordered = iter(sorted(steps, key=lambda axis: -abs(hint(steps[axis]))))
        order = [next(ordered) if axis in steps else axis for axis in range(len(walk.space))]
        depth = [min((order.index(axis) for axis, _ in one.steps), default=-1) for one in visit.index]
        strides = dense_strides(expr.shape, sorted(range(expr.rank), key=depth.__getitem__))
    buffer = Buffer(expr.dtype, expr.shape, strides, needs_gradient=expr.needs_gradient)
    expr.stored.append(expr.target or buffer.whole())
    return expr.stored[-1]
