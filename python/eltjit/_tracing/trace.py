"""One run of a decorated function on stand-ins. A front end adds what is NumPy's or PyTorch's."""

from __future__ import annotations

import abc
import contextlib
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy

from eltjit import _core
from eltjit._core import DType
from eltjit._graph import building
from eltjit._graph.arithmetic import loaded, power
from eltjit._graph.arrays import Array, Storage
from eltjit._graph.expressions import Buffer, Compute, Expr, Source, Uninitialised, Unsupported, Variable
from eltjit._graph.graph import Call, Demand, Graph, Library, Verbatim, same
from eltjit._graph.layout import MAX_RANK
from eltjit._operators import NORMS, POSITIONS, SOFTMAXES, TRUTHS, Operation, performer
from eltjit._program import OPERATORS, Value, cast
from eltjit._tracing import trusted
from eltjit._tracing.numbers import Number, calculate, concrete, is_number, value_of
from eltjit._tracing.outcomes import Refusal, give_up, place_in_function
from eltjit._tracing.sandbox import Sandbox
from eltjit._tracing.watching import Origin, Watcher
from eltjit._types import FLOATS, INTEGERS, NAMES, SATURATING, range_of, working_type

NOT_ON_BOOLEANS = ("neg", "sign", "floor_div", "mod", "pow", "shift_left", "shift_right")


class NeedsPyTorch(BaseException):
    """The function turns out to work on tensors."""


class Trace(abc.ABC):
    def __init__(self, library: Library, numbers_seen: dict[str, Any], alone: Callable[..., Any]) -> None:
        self.graph = Graph(library)
        self.watcher = Watcher(self.graph)
        self._sandbox = Sandbox(self.watcher, self, numbers_seen)
        self._alone = alone  # Does one of the library's operators on real arrays or numbers.
        self._inputs: list[tuple[Storage, Origin, Any]] = []
        self._arguments: set[Expr] = set()
        self._exported: dict[int, Any] = {}

    # What a front end adds.

    @abc.abstractmethod
    def stand_in(self, value: Any, origin: Origin, is_argument: bool) -> Any:
        """See `sandbox.Front`."""

    @abc.abstractmethod
    def array_of(self, value: Any) -> Array | None:
        """For a stand-in, or for a real array that the function has made."""

    @abc.abstractmethod
    def common_type(self, operands: Sequence[Any]) -> DType:
        """The library's promotion."""

    @abc.abstractmethod
    def real_type(self, dtype: DType, is_mean: bool) -> DType:
        """That of a function such as tanh, or of the mean, of integers or booleans."""

    @abc.abstractmethod
    def new_stand_in(self, expr: Expr, operands: Sequence[Any]) -> Any:
        """For the result of one of eltjit's operators."""

    @abc.abstractmethod
    def assign(self, out: Any, result: Any) -> None:
        """What `out=` does."""

    def read(self, value: Any) -> Expr:
        array = self.array_of(value)
        if array is None:
            raise TypeError(f"expected an array or a number, not {value.__class__.__name__}")
        return array.read()

    def as_result(self, value: Any, reference: Any) -> Any:
        """The result for a stand-in, from the array that holds its elements."""
        return reference

    def mark_written(self, target: Buffer) -> None:  # noqa: B027
        """Follows the write-back of an input."""

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        yield

    # What they share.

    def run(self, function: Any, arguments: Sequence[Any], keywords: dict[str, Any], deliver: Any) -> None:
        """Fills the graph. `deliver(result, out, assign)` takes the keyword `out` in the function's place."""
        names = [*(f"argument {position}" for position in range(len(arguments))), *keywords]
        origins = [self.graph.add_input() for _ in names]
        token = performer.set(self.perform)
        try:
            with self.running():
                given = [
                    self._sandbox.wrap(value, origin, name, is_argument=True)
                    for value, origin, name in zip(
                        [*arguments, *keywords.values()], origins, names, strict=True
                    )
                ]
                named = dict(zip(keywords, given[len(arguments) :], strict=True))
                out = named.pop("out", None) if deliver else None
                result = self._sandbox.wrap(function, Verbatim(function), "the function")(
                    *given[: len(arguments)], **named
                )
                self._finish(result if out is None else deliver(result, out, self.assign))
        finally:
            performer.reset(token)

    def watch_array(self, value: Any, origin: Origin) -> None:
        if origin not in self.graph.inputs:  # The dispatcher's key has the signatures of those.
            self.watcher.expect_of(_core.signature, origin, value)

    def add_input(self, value: Any, origin: Origin, buffer: Buffer, is_argument: bool) -> Array:
        if len(buffer.shape) > MAX_RANK:
            give_up(f"an array has rank {len(buffer.shape)}, but the most is {MAX_RANK}")
        self.graph.checks.append(Call(same, [origin], result=buffer))
        source = Source(buffer)
        array = Array.of_input(source)
        self._inputs.append((array.storage, origin, value))
        if is_argument:
            self._arguments.add(source)
        return array

    def fits(self, number: Any, dtype: DType) -> bool:
        """Whether an integer type holds the number, in this call and in all that the routine takes."""
        if dtype not in INTEGERS or type(value_of(number)) is not int:
            return True
        return bool(calculate(operator.contains, _ranges(dtype), number))

    def number(self, number: Any, dtype: DType) -> Any:
        """A number as an operand for work in this type."""
        if type(number) is Number and dtype is not DType.boolean and self.fits(number, DType.s64):
            is_real = isinstance(number.value, float | numpy.floating)
            if dtype in FLOATS or not is_real:
                return self.graph.number(number.variable, dtype)
        number = concrete(number)
        return number.item() if isinstance(number, numpy.generic) else number

    def needs_values(self, operands: Sequence[Expr], use: str, advice: str) -> NoReturn:
        """For what depends on an array's values in Python. Of any but the arguments', it is no surprise."""
        seen, pending = set(operands), list(operands)
        made = {call.result: call for call in self.graph.calls}
        while pending:
            expr = pending.pop()
            if expr in self._arguments:
                raise Refusal(
                    f"{use} depends on an array's values, which a trace does not know, "
                    f"at {place_in_function()}; {advice}"
                )
            call = made.get(expr.buffer) if isinstance(expr, Source) else None
            fresh = {*expr.operands, *(demand.expr for demand in (call.demands if call else ()))} - seen
            seen |= fresh
            pending += fresh
        give_up(f"{use} depends on an array's values")

    def perform(self, operation: Operation, operands: Sequence[Any]) -> Any:
        """One of eltjit's own operators."""
        operation = operation._replace(axis=concrete(operation.axis))
        if all(_is_scalar(one) for one in operands):
            return calculate(functools.partial(self._alone, operation), *operands)
        name = operation.name
        first = operands[1:] if name == "select" else operands[:1] if operation.is_along_axes else operands
        common = self.common_type(first)
        dtype = common if name in POSITIONS else self._result_type(operation, common)
        types = [DType.boolean, dtype, dtype] if name == "select" else [dtype] * len(operands)
        for operand, wanted in zip(operands, types, strict=True):
            if not self.fits(operand, wanted):
                raise OverflowError(
                    f"eltjit.{name}: {value_of(operand)} is out of bounds for {NAMES[wanted]}"
                )
        terms = [
            self.number(one, wanted) if _is_scalar(one) else self.read(one)
            for one, wanted in zip(operands, types, strict=True)
        ]
        return self.new_stand_in(_expression(operation, terms, types, dtype), operands)

    def _result_type(self, operation: Operation, dtype: DType) -> DType:
        name = operation.name
        if operation.dtype is not None:
            return operation.dtype
        if operation.is_along_axes:
            if name in TRUTHS:
                return DType.boolean
            if dtype in FLOATS or name in ("reduce_max", "reduce_min"):
                return dtype
            return (
                DType.s64 if name in ("reduce_sum", "reduce_prod", "cumsum") else self.real_type(dtype, True)
            )
        typing = OPERATORS[name].typing
        if (typing in ("logical", "shift") and dtype in FLOATS) or (
            name in NOT_ON_BOOLEANS and dtype is DType.boolean
        ):
            raise TypeError(f"{name} does not take {NAMES[dtype]}")
        return (
            self.real_type(dtype, False)
            if typing == "floating" and name != "pow" and dtype not in FLOATS
            else dtype
        )

    def _finish(self, result: Any) -> None:
        graph = self.graph
        graph.result = self._export(result)
        for function, holder, key, value in self._sandbox.effects():
            graph.epilogue.append(Call(function, [holder, Verbatim(key), self._export(value)]))
        written = [one for one in self._inputs if one[0].is_mutated_input()]
        for storage, _, _ in written:
            assert storage.origin is not None
            graph.write_back(storage.origin, storage.value)
            self.mark_written(storage.origin.buffer)
        if written and len(self._inputs) > 1:
            ordered = [*written, *(one for one in self._inputs if not one[0].is_mutated_input())]
            are_apart = _core.are_apart(len(written), *(value for _, _, value in ordered))
            self.watcher.expect(
                self.watcher.fetch(_core.are_apart, len(written), *(origin for _, origin, _ in ordered)),
                are_apart,
            )
            if not are_apart:
                give_up("an array that is written may overlap another")

    def _export(self, value: Any) -> Any:
        """How the routine makes an object of the trace."""
        if id(value) not in self._exported:
            self._exported[id(value)] = value, self._sandbox.origin_of(value) or self._rebuild(value)
        return self._exported[id(value)][1]

    def _rebuild(self, value: Any) -> Any:
        kind = type(value)
        if kind is Number:
            return value.variable
        if is_number(value) or (kind is value.__class__ and trusted.is_trusted(value)):
            return Verbatim(value)
        if array := self.array_of(value):
            # A view of an input shows what the write-back leaves there.
            is_in_input = array.storage.origin is not None
            expr = None if is_in_input else array.read()
            reference = array.layout() if expr is None else Demand(expr, expr.strides, escapes=True)
            return self.then(same, self.as_result(value, reference))
        if kind in (tuple, list):
            return self.then(same, kind(map(self._export, value)))
        if kind is dict:
            return self.then(dict, [(self._export(key), self._export(item)) for key, item in value.items()])
        if isinstance(value, tuple):
            return self.then(getattr(kind, "_make", kind), [*map(self._export, value)])
        return give_up(f"the function leaves a {kind.__name__} behind")

    def then(self, function: Callable[..., Any], *arguments: Any) -> Variable:
        """A call at the end of the routine."""
        self.graph.epilogue.append(Call(function, arguments))
        return self.graph.epilogue[-1].result


_ranges = functools.cache(range_of)


def _is_scalar(value: Any) -> bool:
    return type(value) in (Number, bool, numpy.bool_) or is_number(value)


def _expression(operation: Operation, terms: Sequence[Any], types: Sequence[DType], dtype: DType) -> Expr:
    name, x = operation.name, terms[0]
    if operation.dtype is not None:
        return _rounded_by_library(x, dtype)
    # A result of fp8 is rounded by the library's own rule.
    result = working_type(dtype) if dtype in SATURATING else dtype
    work = [result if one is dtype else one for one in types]
    if operation.is_along_axes:
        axes = _axes(operation, x.rank)
        shape = (
            None if name in (*SOFTMAXES, *NORMS) else [1 if a in axes else n for a, n in enumerate(x.shape)]
        )
        if any(isinstance(one, Expr) and one.rank > x.rank for one in terms):
            raise Unsupported

        def function(*values: Any) -> Value:
            return operation._replace(axis=values[-1]).on_values(*values[:-1])

        if name in POSITIONS:
            return building.position_of(function, x, axes)
        if name == "cumsum":
            expr = building.running_sums(x, axes[0] if axes else 0, result)
        else:
            expr = building.compute(function, terms, result, shape, work=work, axes=axes)
    elif dtype not in FLOATS and OPERATORS[name].typing == "rounding":
        expr = building.converted(x)
    else:
        expr = building.compute(power if name == "pow" else operation.on_values, terms, result, work=work)
    return expr if result is dtype else _rounded_by_library(expr, dtype)


def _rounded_by_library(x: Expr, dtype: DType) -> Expr:
    if 0 in x.shape:
        return Uninitialised(dtype, x.shape)
    return Compute(lambda value: loaded(cast(value, dtype), dtype), [x], dtype, x.shape)


def _axes(operation: Operation, rank: int) -> list[int]:
    axis = operation.axis
    given = range(rank) if axis is None else axis if isinstance(axis, Sequence) else [axis]
    axes = []
    for one in map(operator.index, given):
        if not -rank <= one < rank:
            raise ValueError(f"axis {one} is out of range for a value of rank {rank}")
        axes.append(one % rank)
    if len(set(axes)) < len(axes):
        raise ValueError(f"axis {axis} names an axis twice")
    return sorted(axes)
