"""A function as a whole: its inputs, the calls left to NumPy or PyTorch, and what it leaves behind."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from eltjit._core import DType
from eltjit._graph.building import converted
from eltjit._graph.expressions import Buffer, Expr, Placement, Source, Variable
from eltjit._graph.layout import is_distinct
from eltjit._graph.sizes import Size, Sizes
from eltjit._graph.views import Overwritten, View
from eltjit._types import FLOATS, working_type


@dataclasses.dataclass(eq=False)
class Demand:
    """An expression as an argument of a call, in these strides or else in any."""

    expr: Expr
    strides: Sizes | None
    escapes: bool = False  # Whether anything but a reader of its values sees its memory.
    placement: Placement | None = None

    def __post_init__(self) -> None:
        expr, strides = self.first_choice()
        expr.wanted.append(strides)
        self.expr.demands.append(self)

    def first_choice(self) -> tuple[Expr, Sizes | None]:
        """What to store. Where the caller's library has a view, so has the routine."""
        base = self.expr.base
        if self.strides is None:
            return base, None
        if base is not self.expr and base.strides is not None and self.expr.strides is not None:
            pairs = zip(self.expr.shape, self.strides, self.expr.strides, strict=True)
            if all(extent == 1 or mine == usual for extent, mine, usual in pairs):
                return base, base.strides
        return self.expr, self.strides


def same(value: Any) -> Any:
    """As the function of a call, it gives a value another name, and costs nothing."""
    return value


class Verbatim(NamedTuple):
    """An argument that is passed as the very object, even if it is a list."""

    value: Any


def leaves(argument: Any) -> Iterator[Any]:
    """The things in an argument's lists, tuples and dicts."""
    if isinstance(argument, Placement | Verbatim) or not isinstance(argument, list | tuple | dict):
        yield argument
    else:
        for item in argument.values() if isinstance(argument, dict) else argument:
            yield from leaves(item)


@dataclasses.dataclass(eq=False)
class Call:
    """A call of any Python function. Its arguments may hold Demands, Placements, Variables and sizes."""

    function: Callable[..., Any]
    arguments: Sequence[Any]
    keywords: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    result: Variable = dataclasses.field(default_factory=Variable)
    name: str = ""  # For `explain`, if it does work on arrays.
    is_optional: bool = False  # Whether to leave it out if nothing reads its result.

    def __post_init__(self) -> None:
        found = [*leaves([*self.arguments, *self.keywords.values()])]
        self.demands = [one for one in found if isinstance(one, Demand)]
        self.variables = [one for one in found if isinstance(one, Variable)]
        self.variables += [one.buffer for one in found if isinstance(one, Placement)]


class Expectation(NamedTuple):
    """The routine suits only calls in which the variable has this value."""

    variable: Variable
    value: Any


class Library(NamedTuple):
    """What a routine needs of NumPy or PyTorch."""

    dtypes: Mapping[DType, Any]
    allocate: Callable[..., Any]  # shape, strides, dtype
    view: Callable[..., Any]  # base, shape, strides, offset from the base; for a call that only reads it
    lasting_view: Callable[..., Any]  # The same, for any use.
    copy: Callable[..., Any]  # target, value
    has_tensors: bool = False
    # Makes the step that runs a kernel under autograd.
    differentiable: Callable[..., Callable[..., Any]] | None = None


class Graph:
    def __init__(self, library: Library) -> None:
        self.library = library
        self.inputs: list[Variable] = []
        self.checks: list[Call | Expectation] = []  # These come first, and change nothing.
        self.calls: list[Call] = []
        self.write_backs: list[tuple[Buffer, Demand]] = []  # Inputs, and their new values.
        self.epilogue: list[Call] = []  # These follow the write-backs, and their arguments may share kernels.
        self.result: Any = None
        self.records_gradients = False
        self._numbers: dict[tuple[Variable | Size, DType], Source] = {}

    def add_input(self) -> Variable:
        self.inputs.append(Variable())
        return self.inputs[-1]

    def add_source(self, call: Call) -> Source:
        """Adds a call whose result is a Buffer."""
        assert isinstance(call.result, Buffer)
        self.calls.append(call)
        return Source(call.result, len(self.calls))

    def number(self, value: Variable | Size, dtype: DType) -> Source:
        """A Python number that comes at run time, as an operand for work in this type."""
        held = working_type(dtype)
        if dtype not in FLOATS:
            held = held if held is DType.s32 else DType.s64
        elif held is not dtype:
            held = DType.f64  # So that it is rounded once.
        if (value, held) not in self._numbers:
            self._numbers[value, held] = Source(
                Buffer(held, (), (), is_own=False, number=value), len(self.calls)
            )
        return self._numbers[value, held]

    def write_back(self, target: Source, value: Expr) -> None:
        """Gives an input its new value at the end, or earlier where nothing can tell."""
        buffer = target.buffer
        buffer.content = target
        if not isinstance(value, Overwritten) or _escapes(value):
            value = converted(value, target.dtype, target.shape)
        self.write_backs.append((buffer, Demand(value, None)))
        if not is_distinct(buffer.shape, buffer.strides):
            return
        while (
            value is not target
            and not _escapes(value)
            and (value.dtype, value.shape) == (target.dtype, target.shape)
        ):
            value.replaces = buffer
            if not isinstance(value, Overwritten):
                break
            value = value.operands[0]


def _escapes(expr: Expr) -> bool:
    views = (user for user in expr.users if isinstance(user, View))
    return any(demand.escapes for one in (expr, *views) for demand in one.demands)
