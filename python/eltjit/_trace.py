"""Runs a Python function once on stand-ins, to learn its expression and its results' types."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy

from eltjit import _functions as fn
from eltjit._arithmetic import convert, load, power, widen
from eltjit._arrays import NUMPY, Library, Shape
from eltjit._core import DType
from eltjit._functions import Axis, Operand, Term
from eltjit._layout import Layout
from eltjit._program import Program
from eltjit._types import FLOATS, NAMES, dtype_from, kind, working_type

COMPARISONS = frozenset({"eq", "ne", "lt", "le", "gt", "ge"})
ROUNDINGS = frozenset({"floor", "ceil", "trunc", "round"})
ON_BITS = frozenset({"bit_and", "bit_or", "bit_xor", "bit_not", "shift_left", "shift_right"})
NOT_ON_BOOLEANS = frozenset({"sub", "neg", "sign", "floor_div", "mod", "pow", "shift_left", "shift_right"})
# The others take integers to floats.
KEEP_INTEGERS = COMPARISONS | ROUNDINGS | ON_BITS | NOT_ON_BOOLEANS
KEEP_INTEGERS |= {"add", "mul", "fma", "abs", "min", "max", "clamp", "relu", "select"}
KEEP_AXES = frozenset({"softmax", "log_softmax", "layer_norm", "rms_norm"})


class Parameter(NamedTuple):
    """All that a trace knows of an argument."""

    dtype: DType
    rank: int
    priority: int  # As in Library.priority.


class Traced(Operand):
    """The stand-in for an argument of an @eltjit.jit function, or for what is computed from one."""

    __slots__ = ("_build", "_operands", "_priority", "_serial", "_spans", "_trace", "dtype")
    _serials = itertools.count()

    def __init__(
        self,
        trace: Trace,
        build: Callable[[Replay], Term],
        operands: Sequence[Traced],
        dtype: DType,
        spans: Sequence[frozenset[int]],
        is_number: bool,
    ) -> None:
        self._trace, self._build, self._operands, self.dtype = trace, build, operands, dtype
        # For each of its axes, the arguments whose extents there broadcast to its own.
        self._spans = tuple(spans)
        self._priority = 0 if is_number else trace.library.priority(len(spans))
        self._serial = next(self._serials)

    @property
    def ndim(self) -> int:
        return len(self._spans)

    def shape_for(self, shapes: Mapping[int, Shape]) -> Shape:
        """Its shape, from those of the arguments, which must broadcast."""
        return tuple(
            next((shapes[position][axis] for position in positions if shapes[position][axis] != 1), 1)
            for axis, positions in enumerate(self._spans, -self.ndim)
        )

    def _call(self, name: str, operands: Sequence[Term]) -> Traced:
        nodes = [self._trace.lift(operand) for operand in operands]
        typed = nodes[1:] if name == "select" else nodes
        dtype = self._trace.operation_type(name, typed)

        def build(replay: Replay) -> Term:
            if name in COMPARISONS and dtype in FLOATS:
                return fn.call(name, *(convert(replay.get(node, dtype), dtype) for node in nodes))
            if name in COMPARISONS:  # A number may lie outside the array's type.
                wide = DType.s64 if any(node._priority == 0 for node in nodes) else dtype
                return fn.call(name, *(replay.get(node, wide) for node in nodes))
            values = [replay.get(node, dtype) for node in typed]
            if name == "select":
                values.insert(0, replay.get(nodes[0], nodes[0].dtype))
            if name == "pow":
                exponent = operands[1]
                result = power(values[0], exponent if type(exponent) in (int, float) else values[1])
            else:
                result = values[0] if name in ROUNDINGS and dtype not in FLOATS else fn.call(name, *values)
            return result if dtype in FLOATS else convert(result, dtype)

        is_number = all(node._priority == 0 for node in nodes)
        result_type = DType.boolean if name in COMPARISONS else dtype
        return Traced(self._trace, build, nodes, result_type, _broadcast(nodes), is_number)

    def _along(self, name: str, axis: Axis, more: Sequence[Term]) -> Traced:
        axes = self._axes(axis)
        nodes = [self, *map(self._trace.lift, more)]
        if name in ("reduce_max", "reduce_min") or self.dtype in FLOATS:
            dtype = self.dtype
        else:
            dtype = DType.s64 if name == "reduce_sum" else self._trace.library.default_float()

        def build(replay: Replay) -> Term:
            x, *rest = (replay.get(node, dtype) for node in nodes)
            # Another operand may stretch the space where this one has extent 1.
            return fn.along(name, x, [axis for axis in axes if replay.spans(self, axis)], *rest)

        spans = _broadcast(nodes)
        for reduced in () if name in KEEP_AXES else axes:
            spans[reduced] = frozenset()
        return Traced(self._trace, build, nodes, dtype, spans, False)

    def _cast(self, dtype: DType) -> Traced:
        def build(replay: Replay) -> Term:
            return load(fn.cast(replay.get(self, self.dtype), dtype), dtype)

        return Traced(self._trace, build, [self], dtype, self._spans, False)

    def _axes(self, axis: Axis) -> list[int]:
        """Counted from the end, where they are the space's too."""
        given = range(self.ndim) if axis is None else axis if isinstance(axis, Sequence) else [axis]
        axes = []
        for one in map(operator.index, given):
            if not -self.ndim <= one < self.ndim:
                raise ValueError(f"axis {one} is out of range for a value of rank {self.ndim}")
            axes.append(one % self.ndim - self.ndim)
        if len(set(axes)) < len(axes):
            raise ValueError(f"axis {axis} names an axis twice")
        return axes


def _broadcast(nodes: Sequence[Traced]) -> list[frozenset[int]]:
    columns = itertools.zip_longest(*(node._spans[::-1] for node in nodes), fillvalue=frozenset[int]())
    return [frozenset[int]().union(*column) for column in columns][::-1]


class Trace:
    """A function's expression, for one library and one set of ranks and types."""

    def __init__(
        self, function: Callable[..., Any], library: Library, parameters: Sequence[Parameter]
    ) -> None:
        self.library = library
        self.parameters = parameters
        self.arguments = [self._argument(position) for position in range(len(parameters))]
        returned = function(*self.arguments)
        self.gives_tuple = isinstance(returned, tuple | list)
        if returned is None or (self.gives_tuple and not returned):
            raise TypeError("an @eltjit.jit function must return a value, or a tuple of them")
        self.results = [self.lift(result) for result in (returned if self.gives_tuple else [returned])]

    def _argument(self, position: int) -> Traced:
        dtype, rank, priority = self.parameters[position]
        spans = [frozenset({position})] * rank
        return Traced(self, lambda replay: replay.read(position, dtype), [], dtype, spans, priority == 0)

    def arguments_read(self) -> list[int]:
        used = {node._serial for node in sources(self.results)}
        return [position for position, node in enumerate(self.arguments) if node._serial in used]

    def lift(self, term: Any) -> Traced:
        if isinstance(term, Traced):
            if term._trace is not self:
                raise ValueError("a traced value was kept from another call; pass it as an argument")
            return term
        is_typed = isinstance(term, numpy.generic) and self.library is NUMPY
        number: Any = term.item() if isinstance(term, numpy.generic) else term
        if not isinstance(number, int | float):
            hint = "; pass it as an argument" if hasattr(term, "shape") else ""
            raise TypeError(f"expected a traced value or a number, not {type(term).__name__}{hint}")
        constant: float = number
        dtype = dtype_from(term.dtype) if is_typed else number_type(number)
        return Traced(self, lambda _: constant, [], dtype, [], not is_typed)

    def settled_type(self, node: Traced) -> DType:
        """The type that it has as an array."""
        return self.library.default_float() if node._priority == 0 and node.dtype in FLOATS else node.dtype

    def operation_type(self, name: str, nodes: Sequence[Traced]) -> DType:
        are_numbers = all(node._priority == 0 for node in nodes)
        dtype: DType | None = None
        for priority in sorted({node._priority for node in nodes}, reverse=True):
            peers = [node for node in nodes if node._priority == priority]
            types = [node.dtype if are_numbers else self.settled_type(node) for node in peers]
            common = functools.reduce(self.library.promote, types)
            dtype = common if dtype is None or kind(common) > kind(dtype) else dtype
        assert dtype is not None
        if (name in ON_BITS and dtype in FLOATS) or (name in NOT_ON_BOOLEANS and dtype is DType.boolean):
            raise TypeError(f"{name} does not take {NAMES[dtype]}")
        if name in KEEP_INTEGERS or dtype in FLOATS:
            return dtype
        if are_numbers:
            return DType.f64
        return self.library.default_float() if name == "div" else self.library.floating(dtype)


def number_type(number: object) -> DType:
    return DType.boolean if isinstance(number, bool) else DType.s64 if isinstance(number, int) else DType.f64


def sources(results: Sequence[Traced]) -> list[Traced]:
    """The results and all that they are computed from, in the order of the trace."""
    found = {node._serial: node for node in results}
    pending = list(results)
    while pending:
        for operand in pending.pop()._operands:
            if operand._serial not in found:
                found[operand._serial] = operand
                pending.append(operand)
    return [found[serial] for serial in sorted(found)]


class Replay:
    """A trace as a Program, for given layouts: those of the arguments, and then of the results."""

    def __init__(self, trace: Trace, layouts: Sequence[Layout | None]) -> None:
        self.program = Program()
        self._trace, self._layouts = trace, layouts
        self._values: dict[int, Term] = {}
        self._inputs: dict[tuple[int, DType], Operand] = {}
        count = len(trace.arguments)
        self._positions = {node._serial: position for position, node in enumerate(trace.arguments)}
        written = [(count + at, node) for at, node in enumerate(trace.results) if layouts[count + at]]
        for node in sources([node for _, node in written]):
            if node._serial not in self._positions:
                self._values[node._serial] = node._build(self)
        outputs = []
        for position, node in written:
            layout = layouts[position]
            assert layout is not None
            value = self.get(node, node.dtype)
            if layout.dtype is not node.dtype:
                value = convert(convert(value, trace.settled_type(node)), layout.dtype)
            self.program.output(layout.desc(), value)
            outputs.append((position, layout.dtype))
        # For each of the kernel's arguments: its position among the layouts, and its type.
        self.tensors = [*self._inputs, *outputs]

    def get(self, node: Traced, dtype: DType) -> Operand:
        """A node's value in the working type of `dtype`."""
        if node._serial in self._positions:
            return widen(self.read(self._positions[node._serial], dtype), dtype)
        return widen(self._values[node._serial], dtype)

    def read(self, position: int, wanted: DType) -> Operand:
        layout = self._layouts[position]
        if layout is None:  # A number is passed as the float that is wanted, so f32 code needs no f64.
            layout = Layout(working_type(wanted) if wanted in FLOATS else DType.s64, ())
        key = (position, layout.dtype)
        if key not in self._inputs:
            self._inputs[key] = load(self.program.input(layout.desc()), layout.dtype)
        return self._inputs[key]

    def spans(self, node: Traced, axis: int) -> bool:
        layouts = (self._layouts[position] for position in node._spans[axis])
        return any(layout is not None and layout.dims[axis] != 1 for layout in layouts)
