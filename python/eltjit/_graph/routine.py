"""Writes a schedule out as the steps of a native routine.

It frees each array after its last use, or reuses it.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

from eltjit import _core
from eltjit._core import Action
from eltjit._graph.expressions import Buffer, Placement, Variable
from eltjit._graph.graph import Call, Demand, Expectation, Graph, Verbatim, same
from eltjit._graph.kernels import Launch
from eltjit._graph.layout import is_dense
from eltjit._graph.sizes import Polynomial, Size, Symbol, product
from eltjit._graph.walk import Access

# Its action, its operands and the slot of its result.
Step = tuple[Action, list[int], int]
# Takes a launch and the function that runs it, and gives the function to call instead.
Wrapper = Callable[[Launch, Callable[..., None]], Callable[..., None]]


def write_routine(
    graph: Graph, schedule: Sequence[Call | Launch], wrap: Wrapper | None = None
) -> _core.Routine:
    return _Writer(graph, schedule, wrap).routine()


def _reads(step: Call | Launch) -> list[Variable]:
    if isinstance(step, Call):
        return [*step.variables, *(demand.placement.buffer for demand in step.demands if demand.placement)]
    buffers = [access.buffer for access in step.loads if access]
    return [buffer.number if isinstance(buffer.number, Variable) else buffer for buffer in buffers]


class _Writer:
    def __init__(self, graph: Graph, schedule: Sequence[Call | Launch], wrap: Wrapper | None) -> None:
        self._graph, self._library, self._wrap = graph, graph.library, wrap
        self._slots = {variable: slot for slot, variable in enumerate(graph.inputs)}
        self._slot_count = len(graph.inputs)
        self._constants: list[Any] = []
        self._constant_numbers: dict[int, int] = {}
        self._sizes: dict[Any, int] = {}
        self._checks: list[Step] = []  # With the arithmetic of sizes, which needs only the inputs.
        self._steps: list[Step] = []
        self._emitted = self._checks

        ending = Call(
            same,
            [graph.result, [(call.arguments, call.keywords) for call in graph.epilogue], graph.write_backs],
        )
        self._last_use = dict.fromkeys(_reads(ending), len(schedule))
        self._schedule: list[tuple[int, Call | Launch]] = []
        for time, step in reversed([*enumerate(schedule)]):
            if isinstance(step, Launch) or not step.is_optional or step.result in self._last_use:
                self._schedule.append((time, step))
                for variable in _reads(step):
                    self._last_use.setdefault(variable, time)
        self._schedule.reverse()

    def routine(self) -> _core.Routine:
        graph = self._graph
        for check in graph.checks:
            if isinstance(check, Expectation):
                self._emit(Action.expect, [self._slots[check.variable], self._constant(check.value)])
            else:
                self._call(check)
        self._emitted = self._steps
        for time, step in self._schedule:
            self._call(step) if isinstance(step, Call) else self._launch(step, time)
        for target, demand in graph.write_backs:
            if demand.placement != target.whole():
                self._apply(self._library.copy, target, demand)
        for call in graph.epilogue:
            self._call(call)
        result = self._operand(graph.result)

        steps, needed = [], {result}
        for action, operands, made in reversed(self._checks + self._steps):
            freed = {slot for slot in (*operands, made) if slot >= 0 and slot not in needed}
            needed |= freed
            steps.append((action, operands, made, sorted(freed)))
        return _core.Routine(steps[::-1], len(self._checks), self._constants, self._slot_count, result)

    def _emit(self, action: Action, operands: list[int]) -> int:
        self._emitted.append((action, operands, self._slot_count))
        self._slot_count += 1
        return self._slot_count - 1

    def _apply(self, function: Callable[..., Any], *arguments: Any) -> int:
        return self._emit(Action.call, [self._constant(function), *map(self._operand, arguments)])

    def _call(self, call: Call) -> None:
        if call.function is same:
            self._slots[call.result] = self._operand(call.arguments[0])
        elif call.keywords:
            operands = [*map(self._operand, (*call.arguments, *call.keywords.values()))]
            operands = [self._constant(call.function), *operands, self._constant(tuple(call.keywords))]
            self._slots[call.result] = self._emit(Action.call_by_names, operands)
        else:
            self._slots[call.result] = self._apply(call.function, *call.arguments)

    def _launch(self, launch: Launch, time: int) -> None:
        loads = [access and access.buffer for access in launch.loads]
        result = launch.stores[0].buffer
        if result.needs_gradient and self._library.differentiable:
            self._slots[result] = self._apply(self._library.differentiable(launch), *loads)
            return
        taken: set[Buffer] = set()
        for store in launch.stores:
            if store.buffer not in self._slots and (old := self._reusable(launch, store, time, taken)):
                taken.add(old)
                self._slots[store.buffer] = self._view(
                    Placement(old, store.buffer.shape, store.buffer.strides), False
                )
        accesses = [*launch.loads, *launch.stores]
        native = launch.native(self._library.has_tensors)
        offsets = [offset for offset in launch.offsets(accesses) if not isinstance(offset, int)]
        run = self._wrap(launch, native.run) if self._wrap else native.run
        self._apply(run, *loads, *(store.buffer for store in launch.stores), *offsets, *launch.extents)

    def _reusable(self, launch: Launch, store: Access, time: int, taken: set[Buffer]) -> Buffer | None:
        """A buffer to overwrite: nothing reads it later, nor at another point of this kernel."""
        new = store.buffer
        if new.is_shared or self._graph.records_gradients or len(store.address.steps) < len(launch.space):
            return None
        for old in (access.buffer for access in launch.loads if access):
            if old in taken or old.is_pinned or not old.is_own or self._last_use[old] > time:
                continue
            reads = [access for access in launch.loads if access and access.buffer is old]
            is_alike = old.dtype is new.dtype and product(old.shape) == product(new.shape)
            if reads == [store._replace(buffer=old)] and is_alike and is_dense(old.shape, old.strides):
                return old
        return None

    def _constant(self, value: Any) -> int:
        if id(value) not in self._constant_numbers:
            self._constant_numbers[id(value)] = ~len(self._constants)
            self._constants.append(value)
        return self._constant_numbers[id(value)]

    def _view(self, placement: Placement, lasts: bool) -> int:
        buffer, shape, strides, offset = placement
        if placement == buffer.whole():
            return self._operand(buffer)
        lasts = lasts or self._graph.records_gradients
        return self._apply(
            self._library.lasting_view if lasts else self._library.view, buffer, shape, strides, offset
        )

    def _operand(self, value: Any) -> int:
        """The slot or the constant for an argument, after the steps that make it."""
        if isinstance(value, Demand):
            assert value.placement is not None
            placement = value.placement._replace(strides=value.strides or value.placement.strides)
            return self._view(placement, value.escapes)
        if isinstance(value, Placement):
            return self._view(value, True)
        if isinstance(value, Buffer) and value not in self._slots:
            if value.number is not None:
                return self._operand(value.number)
            dtype = self._library.dtypes[value.dtype]
            self._slots[value] = self._apply(self._library.allocate, value.shape, value.strides, dtype)
        if isinstance(value, Variable):
            return self._slots[value]
        if isinstance(value, Verbatim):
            return self._constant(value.value)
        if isinstance(value, Polynomial):
            return self._size(value)
        if isinstance(value, slice):
            return self._apply(slice, value.start, value.stop, value.step)
        if isinstance(value, dict):
            return self._apply(dict, [*value.items()])
        if isinstance(value, list):
            return self._emit(Action.make_list, [*map(self._operand, value)])
        if isinstance(value, tuple):
            if all(isinstance(one, int | Polynomial) for one in value):
                return self._size(value)
            return self._emit(Action.make_tuple, [*map(self._operand, value)])
        return self._constant(value)

    def _size(self, size: Size | Symbol | tuple[Any, ...]) -> int:
        """Each is worked out once, before any input is freed."""
        if isinstance(size, int) or (isinstance(size, tuple) and all(isinstance(one, int) for one in size)):
            return self._constant(size)
        if size not in self._sizes:
            emitted, self._emitted = self._emitted, self._checks
            if isinstance(size, tuple):
                slot = self._emit(Action.make_tuple, [*map(self._operand, size)])
            elif isinstance(size, Symbol):
                slot = self._apply(size.function, *size.operands)
            else:
                terms = [
                    self._fold(
                        operator.mul,
                        [*map(self._size, monomial), *[self._size(factor)] * (factor != 1 or not monomial)],
                    )
                    for monomial, factor in size.terms.items()
                ]
                slot = self._fold(operator.add, terms)
            self._sizes[size], self._emitted = slot, emitted
        return self._sizes[size]

    def _fold(self, function: Callable[..., Any], operands: Sequence[int]) -> int:
        result = operands[0]
        for operand in operands[1:]:
            result = self._emit(Action.call, [self._constant(function), result, operand])
        return result
