"""A trace of a decorated function of tensors.

It runs on fake tensors, and each ATen operator goes to the table.
"""

from __future__ import annotations

import contextlib
import functools
import logging
import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy
import torch
from torch._subclasses.fake_tensor import FakeTensor, FakeTensorMode
from torch.autograd import forward_ad
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from eltjit import _core
from eltjit._core import DType
from eltjit._graph import building
from eltjit._graph.arrays import Array, Storage
from eltjit._graph.expressions import Buffer, Expr, Source, Unsupported, Variable
from eltjit._graph.graph import Call, Demand, Verbatim, same
from eltjit._graph.layout import dense_strides, is_dense, memory_order
from eltjit._graph.views import view_of
from eltjit._torch import autograd, table
from eltjit._torch.memory import PYTORCH, TORCH_TYPES, TYPES, repair
from eltjit._torch.site import Context, Scalar, Site, eagerly
from eltjit._torch.symbols import Symbols
from eltjit._torch.traceable import (
    DIFFERENTIABLE,
    FACTS,
    MISJUDGED_ORDER,
    PASS_NUMBERS_ON,
    UNTRACEABLE,
    WATCHERS,
    is_trusted,
)
from eltjit._torch.views import VIEWS
from eltjit._tracing.numbers import Number, calculate, concrete, value_of
from eltjit._tracing.outcomes import give_up
from eltjit._tracing.sandbox import MISSING
from eltjit._tracing.trace import Trace
from eltjit._tracing.watching import Origin
from eltjit._types import FLOATS

aten = torch.ops.aten


@contextlib.contextmanager
def _without_logging() -> Iterator[None]:
    """Fake tensors log each error with its stack. The caller is to get eager's, and nothing else."""

    def is_of_another_thread(record: logging.LogRecord) -> bool:
        return record.thread != thread

    logger, thread = logging.getLogger(FakeTensor.__module__), threading.get_ident()
    logger.addFilter(is_of_another_thread)
    try:
        yield
    finally:
        logger.removeFilter(is_of_another_thread)


def _without_saving() -> contextlib.AbstractContextManager[Any]:
    """Keeps fake tensors from the caller's hooks on saved tensors, which `checkpoint` counts."""
    if not torch._C._autograd._saved_tensors_hooks_is_enabled():
        return contextlib.nullcontext()
    return torch.autograd.graph.saved_tensors_hooks(lambda _: None, lambda _: None)  # type: ignore[no-any-return]


class _Joined(torch.autograd.Function):  # type: ignore[misc]
    """Makes a fake result that requires a gradient if any operand does."""

    @staticmethod
    def forward(context: Any, make: Callable[[], Any], *operands: Any) -> Any:
        return make()


class TorchTrace(Trace):
    def __init__(self, numbers_seen: dict[str, Any], alone: Callable[..., Any]) -> None:
        super().__init__(PYTORCH._replace(differentiable=autograd.as_step), numbers_seen, alone)
        self._context = Context(self.graph, Symbols())
        self._fakes = FakeTensorMode(allow_non_fake_inputs=True)
        self._arrays: dict[int, tuple[Any, Array]] = {}  # By the fake tensor's id.
        self._numbers: list[Any] = []  # The Python numbers of the call at hand, if some come at run time.
        self._dense_copies: dict[Storage, Source] = {}
        self._is_paused = False
        self._records_gradients = False

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        watcher = self.watcher
        for cause, is_active in WATCHERS.items():
            if watcher.ask(is_active):
                give_up(cause)
        if watcher.ask(vars(forward_ad).get, "_current_level") >= 0:
            give_up("forward-mode derivatives are being taken")
        if watcher.ask(torch.is_autocast_enabled, "cpu"):
            watcher.ask(torch.get_autocast_dtype, "cpu")
        watcher.ask(torch.get_default_dtype)
        self._records_gradients = watcher.ask(torch.is_grad_enabled)
        with _without_logging(), _without_saving(), self._fakes, _Operators(self), _Functions(self):
            yield

    @contextlib.contextmanager
    def _paused(self) -> Iterator[None]:
        before, self._is_paused = self._is_paused, True
        try:
            with torch._C.DisableTorchFunction():
                yield
        finally:
            self._is_paused = before

    def stand_in(self, value: Any, origin: Origin, is_argument: bool) -> Any:
        if isinstance(value, numpy.ndarray):
            give_up("there is a NumPy array among PyTorch tensors")
        if not isinstance(value, torch.Tensor):
            if not is_trusted(value):
                return MISSING
            self.watcher.expect(origin, value)
            return value
        with self._paused():
            self.watch_array(value, origin)
            buffer = Buffer(*self._context.describe(value), is_own=False)
            if type(value) not in (torch.Tensor, torch.nn.Parameter) or not _core.is_in_memory(value):
                give_up(f"a {type(value).__name__} is not plain memory")
            buffer.needs_gradient = value.requires_grad and self._records_gradients
            self.graph.records_gradients |= buffer.needs_gradient
            fake = torch.empty_strided(
                value.shape, value.stride(), dtype=value.dtype, requires_grad=value.requires_grad
            )
            array = self.add_input(value, origin, buffer, is_argument)
            if buffer.needs_gradient and not is_dense(buffer.shape, buffer.strides):
                # A gradient is laid out as its tensor is, which therefore must have no gaps and no overlap.
                dense = Buffer(
                    buffer.dtype, buffer.shape, dense_strides(buffer.shape), False, needs_gradient=True
                )
                self._dense_copies[array.storage] = self.graph.add_source(
                    Call(torch.Tensor.contiguous, [origin], result=dense)
                )
        return self._bind(fake, array)

    def _bind(self, fake: Any, array: Array) -> Any:
        self._arrays[id(fake)] = fake, array
        return fake

    def array_of(self, value: Any) -> Array | None:
        return self._arrays[id(value)][1] if id(value) in self._arrays else None

    def read(self, value: Any) -> Expr:
        """Under `no_grad`, or of a detached tensor, it is a value through which no gradient passes."""
        expr = super().read(value)
        if (array := self.array_of(value)) and array.storage in self._dense_copies and 0 not in array.shape:
            expr = view_of(self._dense_copies[array.storage], array.path)
        with self._paused():
            if not expr.needs_gradient or (torch.is_grad_enabled() and value.requires_grad):
                return expr
        return self._adopt(
            self._call(torch.Tensor.detach, [Demand(expr, None, escapes=True)]),
            expr.dtype,
            expr.shape,
            dense_strides(expr.shape),
            False,
        )

    def common_type(self, operands: Sequence[Any]) -> DType:
        with eagerly():
            given = [
                torch.ones([1] * min(one.dim(), 1), dtype=one.dtype)
                if isinstance(one, FakeTensor)
                else value_of(one)
                for one in operands
            ]
            # Numbers come last, since they count least.
            given.sort(key=lambda one: -one.dim() if isinstance(one, torch.Tensor) else 1)
            first = given[0]
            for other in given[1:]:
                dtype = torch.result_type(first, other)
                first = torch.ones(getattr(first, "shape", ()), dtype=dtype)
            return TYPES[torch.result_type(first, first)]

    def real_type(self, dtype: DType, is_mean: bool) -> DType:
        return TYPES[torch.get_default_dtype()]

    def new_stand_in(self, expr: Expr, operands: Sequence[Any]) -> Any:
        tensors = [one for one in operands if isinstance(one, FakeTensor)]
        with self._paused():
            widest = max(tensors, key=lambda one: sum(extent != 1 for extent in one.shape))
            strides = dense_strides(
                expr.shape, memory_order(widest.stride()) if widest.dim() == expr.rank else None
            )
            make = functools.partial(torch.empty_strided, expr.shape, strides, dtype=TORCH_TYPES[expr.dtype])
            fake = _Joined.apply(make, *tensors)
            needed = [one for one in tensors if fake.requires_grad and one.requires_grad]
            is_empty = any(one.numel() == 0 for one in (fake, *needed))
        if needed and is_empty:
            # No kernel has a gradient to give, but autograd must still reach the operands.
            constant = building.converted(expr)
            constant.needs_gradient = False
            made = self._call(
                _plus_nothing, [Demand(constant, strides), *(Demand(self.read(one), None) for one in needed)]
            )
            expr = self._adopt(made, expr.dtype, expr.shape, strides, True)
        return self._bind(fake, Array.of(expr, strides))

    def assign(self, out: Any, result: Any) -> None:
        out.copy_(result) if isinstance(result, FakeTensor) else out.fill_(result)

    def mark_written(self, target: Buffer) -> None:
        self.then(torch._C._increment_version, (target,))

    def as_result(self, value: Any, reference: Any) -> Any:
        with self._paused():
            is_detached = self.graph.records_gradients and not value.requires_grad
        return self.then(torch.Tensor.detach, reference) if is_detached else reference

    def _call(
        self, function: Any, arguments: Sequence[Any], keywords: Any = None, name: str = ""
    ) -> Variable:
        self.graph.calls.append(Call(function, arguments, keywords or {}, name=name))
        return self.graph.calls[-1].result

    def _adopt(self, made: Variable, dtype: DType, shape: Any, strides: Any, needs_gradient: bool) -> Source:
        buffer = Buffer(
            dtype, shape, strides, is_own=False, needs_gradient=needs_gradient and dtype in FLOATS
        )
        return self.graph.add_source(
            Call(
                _core.conform,
                [made, shape, strides, TORCH_TYPES[dtype], repair],
                result=buffer,
                is_optional=True,
            )
        )

    def call_function(self, function: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
        """Takes each call of PyTorch's Python interface."""
        name = getattr(function, "__name__", "")
        fact = getattr(getattr(function, "__self__", None), "__name__", "") if name == "__get__" else None
        if name in UNTRACEABLE or (fact is not None and fact not in FACTS):
            give_up(f"a tensor's {fact or name} is used")
        if name in ("item", "tolist", "__bool__", "__int__", "__float__", "__index__"):
            self.needs_values(
                [self.read(arguments[0])], "a Python number or `if`", "use torch.where or eltjit.select"
            )
        numbers = [one for one in (*arguments, *keywords.values()) if type(value_of(one)) in (int, float)]
        if (
            name.strip("_") not in PASS_NUMBERS_ON
            or "alpha" in keywords
            or not any(type(one) is Number for one in numbers)
        ):
            return function(*concrete(tuple(arguments)), **concrete(keywords))
        self._numbers = numbers
        given = [one if any(one is number for number in numbers) else concrete(one) for one in arguments]
        result = function(
            *map(value_of, given),
            **{
                key: value_of(one) if any(one is number for number in numbers) else concrete(one)
                for key, one in keywords.items()
            },
        )
        concrete(self._numbers)  # If no operator took them.
        self._numbers = []
        return result

    def _with_run_time_numbers(self, arguments: Sequence[Any]) -> list[Any]:
        positions = [position for position, one in enumerate(arguments) if type(one) in (int, float)]
        given = list(arguments)
        if self._numbers and [repr(given[at]) for at in positions] == [
            repr(value_of(one)) for one in self._numbers
        ]:
            for position, number in zip(positions, self._numbers, strict=True):
                if type(number) is Number and calculate(_is_ordinary, number):
                    given[position] = Scalar(
                        number.variable, number.value, functools.partial(self.fits, number)
                    )
                else:
                    concrete(number)
            self._numbers = []
        return given

    def call_operator(self, operator_: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        """Takes each ATen operator."""
        name = table.name_of(operator_)
        if self._is_paused or operator_.namespace == "prim" or name.startswith(("sym_", "is_")):
            return operator_(*arguments, **keywords)
        if torch.is_grad_enabled() and not self._records_gradients:
            give_up("the function turns gradients on")
        if name == "lift_fresh":
            return self._constant(arguments[0])
        tensors = [one for one in tree_leaves((arguments, keywords)) if isinstance(one, torch.Tensor)]
        if {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operator_.tags) and not (
            name == "index" and all(one.dtype in (torch.int32, torch.int64) for one in tensors[1:])
        ):
            self.needs_values(
                [*map(self.read, tensors)], f"the result of {name}", "use torch.where to keep the shape"
            )
        if name == "native_batch_norm" and arguments[3] is not None and arguments[5]:
            give_up("batch norm changes its running statistics")
        if operator_._schema.is_mutable:
            return self._mutate(operator_, arguments, keywords)
        example = operator_(*arguments, **keywords)
        with self._paused():
            if operator_.__name__.startswith(MISJUDGED_ORDER) and not all(
                one.is_contiguous() for one in tensors
            ):
                give_up(f"PyTorch does not foresee the strides of {name}")
            if name in VIEWS:
                arrays = self._views(Site(self._context, operator_, example), arguments, keywords)
            else:
                arrays = [
                    Array.of(expr) for expr in self._expressions(operator_, arguments, keywords, example)
                ]
        for fake, array in zip(tree_leaves(example), arrays, strict=True):
            self._bind(fake, array)
        return example

    def _constant(self, tensor: Any) -> Any:
        real = getattr(tensor, "constant", None) if isinstance(tensor, FakeTensor) else tensor
        if real is None:
            give_up("a tensor is made from data")
        buffer = Buffer(*self._context.describe(real), is_own=False)
        self.graph.checks.append(Call(same, [Verbatim(real)], result=buffer))
        with self._paused():
            fake = torch.empty_strided(real.shape, real.stride(), dtype=real.dtype)
        return self._bind(fake, Array.of(building.converted(Source(buffer)), buffer.strides))

    def _views(self, site: Site, arguments: Sequence[Any], keywords: dict[str, Any]) -> list[Array]:
        source = self._arrays[id(arguments[0])][1]
        steps = table.steps_of(site, [source.read(), *arguments[1:]], keywords)
        arrays = [source.viewed(step) for step in (steps if isinstance(steps, list) else [steps])]
        if None in arrays or (source.read().needs_gradient and any(0 in one.shape for one in arrays if one)):
            raise Unsupported
        return [array for array in arrays if array]

    def _expressions(
        self, operator_: Any, arguments: Sequence[Any], keywords: dict[str, Any], example: Any
    ) -> list[Expr]:
        name = table.name_of(operator_)
        given = tree_map(
            lambda one: self.read(one) if isinstance(one, torch.Tensor) else one,
            (self._with_run_time_numbers(arguments), keywords),
        )
        operands = [one for one in tree_leaves(given) if isinstance(one, Expr)]
        needs_gradient = any(one.needs_gradient for one in operands)
        with contextlib.suppress(Unsupported):
            is_real = any(one.dtype.is_floating_point for one in tree_leaves(example))
            is_plain = (
                name in DIFFERENTIABLE
                and not keywords.get("rounding_mode")
                and not any(0 in one.shape for one in operands)
            )
            if not needs_gradient or not is_real or is_plain or name.endswith("_like"):
                return tree_leaves(table.translate(Site(self._context, operator_, example), *given))  # type: ignore[no-any-return]
        if (
            not name
            or operator_.is_view
            or name.startswith("as_strided")
            or any(one.alias_info for one in operator_._schema.returns)
        ):
            give_up(f"{operator_} may share memory in a way that eltjit cannot follow")

        def argument(one: Any) -> Any:
            return (
                Demand(one, one.strides, name not in table.FRESH)
                if isinstance(one, Expr)
                else one.source
                if isinstance(one, Scalar)
                else one
            )

        made = self._call(operator_, tree_map(argument, given[0]), tree_map(argument, given[1]), name)
        parts = (
            [made]
            if isinstance(example, torch.Tensor)
            else [self._call(operator.getitem, [made, at]) for at in range(len(example))]
        )
        return [
            self._adopt(part, *self._context.describe(one), needs_gradient)
            for part, one in zip(parts, tree_leaves(example), strict=True)
        ]

    def _mutate(self, operator_: Any, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        """An in-place operator is its functional form, and a write."""
        functional, target = _functional_form(operator_), self.array_of(arguments[0])
        if functional is None or target is None or torch.Tag.inplace_view in operator_.tags:
            give_up(f"eltjit cannot follow {operator_}")
        if self.graph.records_gradients:
            give_up("a tensor is changed in place while gradients are recorded")
        others = (self.array_of(one) for one in tree_leaves(arguments[1:]))
        if any(other and other.storage is target.storage and other != target for other in others):
            give_up("an in-place operator reads another view of the tensor that it writes")
        operator_(*arguments, **keywords)
        if (
            operator_ is aten.copy_.default and self.array_of(arguments[1]) == target
        ):  # As after `x[1:] += y`.
            return arguments[0]
        example = functional(*arguments, **keywords)
        with self._paused():
            if example.shape != arguments[0].shape or not torch.can_cast(example.dtype, arguments[0].dtype):
                raise Unsupported
            if not is_dense(example.shape, example.stride()) or example.storage_offset():
                example = torch.empty(example.shape, dtype=example.dtype)
            target.write(*self._expressions(functional, arguments, keywords, example))
        return arguments[0]


@functools.cache
def _functional_form(in_place: Any) -> Any:
    def parameters(overload: Any) -> list[tuple[str, str]]:
        return [(one.name, str(one.type)) for one in overload._schema.arguments]

    name = table.name_of(in_place)
    packet = getattr(
        aten, name.replace("__i", "__") if name.startswith("__i") else name.removesuffix("_"), None
    )
    forms = (getattr(packet, overload) for overload in (packet.overloads() if packet else ()))
    return next(
        (one for one in forms if not one._schema.is_mutable and parameters(one) == parameters(in_place)), None
    )


def _is_ordinary(number: float) -> bool:
    """PyTorch refuses, or treats in ways of its own, what f16 or s64 cannot hold."""
    return -(2**63) <= number < 2**63 if isinstance(number, int) else abs(number) <= 65504


def _plus_nothing(result: Any, *operands: Any) -> Any:
    return result + sum(one.reshape(-1)[:0].sum() for one in operands).to(result.dtype)


class _Functions(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, trace: TorchTrace) -> None:
        super().__init__()
        self._trace = trace

    def __torch_function__(self, function: Any, kinds: Any, arguments: Any = (), keywords: Any = None) -> Any:
        return self._trace.call_function(function, arguments, keywords or {})


class _Operators(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, trace: TorchTrace) -> None:
        super().__init__()
        self._trace = trace

    def __torch_dispatch__(
        self, operator_: Any, kinds: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        return self._trace.call_operator(operator_, arguments, keywords or {})
