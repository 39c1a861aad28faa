"""Decides what is stored, and in which kernel.

A kernel starts from an expression that PyTorch needs next. It takes in all that this is computed from, then
other wanted expressions that share its work. It also stores whatever would be costly to compute again.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence

from eltjit._arithmetic import load, widen
from eltjit._core import Desc, DType
from eltjit._functions import Operand
from eltjit._layout import MAX_TENSORS, Size, Sizes, Slots, dense_strides
from eltjit._program import Kernel, Program, compile
from eltjit.torch._expressions import (
    Buffer,
    Call,
    Chance,
    Compute,
    Concatenation,
    Demand,
    Expr,
    Position,
    View,
)
from eltjit.torch._indexing import axes_of, covers
from eltjit.torch._walk import Access, StoreFirst, Visit, Walk, descend

# A load and one operator, such as a cast, are cheaper to repeat than to store.
CHEAP = 2


@dataclasses.dataclass(eq=False)
class Launch:
    """A call of a kernel."""

    kernel: Kernel
    rank: int
    loads: list[Access]
    stores: list[Access]
    has_placeholder: bool  # A last input, which is never read and only gives the space its extents.
    extents: list[Size]


def schedule(calls: Sequence[Call], hint: Callable[[Size], int]) -> list[Call | Launch]:
    """PyTorch's calls in their order, each after the kernels that make its arguments."""
    fuser = _Fuser(hint)
    for call in calls:
        # The largest first, since the others may fit into its space.
        for demand in sorted(call.demands, key=lambda one: -fuser.size(one.expr.base())):
            fuser.meet(demand)
        fuser.steps.append(call)
        fuser.calls_made += 1
    return fuser.steps


class _Fuser:
    def __init__(self, hint: Callable[[Size], int]) -> None:
        self.steps: list[Call | Launch] = []
        self.calls_made = 0
        self._hint = hint

    def size(self, expr: Expr) -> int:
        return sum(self._hint(extent).bit_length() for extent in expr.shape if extent != 1)

    def meet(self, demand: Demand) -> None:
        for expr, strides in (demand.first_choice(), (demand.expr, demand.strides)):
            if demand.expr.find(demand.strides) is None:
                self._store(expr, strides)
        demand.placement = demand.expr.find(demand.strides)

    def _store(self, expr: Expr, strides: Sizes | None) -> None:
        pending = [(expr, strides)]
        while pending:
            expr, strides = pending[-1]
            if expr.find(strides) is not None:
                pending.pop()
            elif isinstance(expr, Concatenation) and not expr.stored:
                parts = [(part, None) for part in reversed(expr.operands) if not part.stored]
                pending += parts
                if not parts:
                    expr.stored.append(expr.buffer.whole())
            else:
                try:
                    self._make_kernel(expr, strides)
                except StoreFirst as first:
                    if first.expr is expr:
                        raise ValueError("an expression does not fit into a kernel") from None
                    pending.append((first.expr, first.strides))

    def _make_kernel(self, root: Expr, strides: Sizes | None) -> None:
        walk, first = Walk.from_root(root)
        chosen = {root: first}
        for sibling in self._siblings(walk):
            if (
                sibling not in chosen
                and self._has_room(walk, 2 * len(chosen))
                and (visit := walk.join(sibling))
            ):
                chosen[sibling] = visit
        order = self._memory_order(walk)
        stores: list[tuple[Visit, Access]] = []

        def store(visit: Visit, layouts: Sequence[Sizes | None]) -> None:
            # Settled layouts first, since one of them also serves a want of any.
            for layout in sorted(layouts, key=lambda one: one is None):
                if visit.expr.find(layout) is None and self._has_room(walk, len(stores)):
                    stores.append((visit, _allocate(visit, layout, order)))

        for visit in walk.visits.values():
            if isinstance(visit.expr, Chance) and not visit.load:
                store(visit, visit.expr.missing() or [None])
        store(first, [*root.missing(), strides])
        for visit in chosen.values():
            store(visit, visit.expr.missing())
        for visit in sorted(walk.visits.values(), key=lambda one: -one.expr.serial):
            expr = visit.expr
            if not visit.load and covers(visit.index, expr.shape, walk.space):
                store(visit, expr.missing())
                if visit.cost > CHEAP and not isinstance(expr, View) and _is_needed_later(expr):
                    store(visit, [None])
        self.steps.append(_compile(walk, order, stores))

    def _has_room(self, walk: Walk, stores: int) -> bool:
        return len(walk.loads()) + stores + 1 < MAX_TENSORS

    def _siblings(self, walk: Walk) -> list[Expr]:
        """Wanted expressions that can be computed now, from something that spans the kernel's space."""
        found = {
            visit.expr.base() if visit.load else visit.expr
            for visit in walk.visits.values()
            if walk.is_full(visit)
        }
        pending = list(found)
        while pending:
            for user in pending.pop().users:
                is_open = not user.stored and not isinstance(user, Concatenation)
                if user not in found and is_open and user.calls_needed <= self.calls_made:
                    found.add(user)
                    pending.append(user)
        return sorted((expr for expr in found if expr.missing()), key=lambda expr: expr.serial)

    def _memory_order(self, walk: Walk) -> list[int]:
        """The axes of the space from the outermost, as the widest load has them."""
        candidates: list[dict[int, Size]] = [{}, *(dict(access.address.steps) for access in walk.loads())]
        steps = max(candidates, key=len)
        ordered = iter(sorted(steps, key=lambda axis: -self._hint(steps[axis])))
        return [next(ordered) if axis in steps else axis for axis in range(len(walk.space))]


def _is_needed_later(expr: Expr) -> bool:
    """Whether a later kernel would have to compute it."""
    seen, pending = {expr}, [expr]
    while pending:
        one = pending.pop()
        if one.find() is None:
            if one.wanted:
                return True
            fresh = [user for user in one.users if user not in seen]
            seen.update(fresh)
            pending += fresh
    return False


def _allocate(visit: Visit, strides: Sizes | None, order: Sequence[int]) -> Access:
    expr = visit.expr
    if strides is None:
        depth = [min((order.index(axis) for axis, _ in one.steps), default=-1) for one in visit.index]
        strides = dense_strides(expr.shape, sorted(range(expr.rank), key=depth.__getitem__))
    placement = expr.target or Buffer(expr.dtype, expr.shape, strides, replaces=expr.replaces).whole()
    expr.stored.append(placement)
    return Access.of(placement, visit.index)


def _compile(walk: Walk, order: Sequence[int], stores: Sequence[tuple[Visit, Access]]) -> Launch:
    program, slots = Program(), Slots()
    space = [walk.space[axis] for axis in order]

    def describe(dtype: DType, steps: dict[int, Size]) -> Desc:
        shape = [extent if axis in steps else 1 for axis, extent in zip(order, space, strict=True)]
        return slots.layout(dtype, shape, [steps.get(axis, 1) for axis in order]).desc()

    live = set(descend([visit for visit, _ in stores]))
    inputs: dict[Access, Operand] = {}
    values: dict[Visit, Operand] = {}
    for visit in filter(live.__contains__, walk.visits.values()):
        if visit.load is None:
            values[visit] = _evaluate(program, visit, [values[one] for one in visit.operands], order)
            continue
        if visit.load not in inputs:
            dtype = visit.expr.dtype
            inputs[visit.load] = load(program.input(describe(dtype, dict(visit.load.address.steps))), dtype)
        values[visit] = inputs[visit.load]
    written = [access for _, access in stores]
    has_placeholder = len(axes_of([access.address for access in (*inputs, *written)])) < len(space)
    if has_placeholder:
        program.input(describe(DType.u8, dict.fromkeys(order, 0)))
    for visit, access in stores:
        program.output(describe(visit.expr.dtype, dict(access.address.steps)), values[visit])
    kernel = compile(program, accuracy="native")
    return Launch(kernel, len(space), list(inputs), written, has_placeholder, slots.values)


def _evaluate(program: Program, visit: Visit, operands: Sequence[Operand], order: Sequence[int]) -> Operand:
    expr = visit.expr
    if isinstance(expr, Compute):
        axes = [] if expr.axes is None else [[order.index(axis) for axis in visit.axes]]
        return expr.function(*operands, *axes)
    if isinstance(expr, Chance):
        return program.uniform(operands[0]) < expr.probability
    if isinstance(expr, Position):
        offset, steps = visit.index[0]
        return sum(
            (program.index(order.index(axis)) * step for axis, step in steps), widen(offset, DType.s64)
        )
    return operands[0]
