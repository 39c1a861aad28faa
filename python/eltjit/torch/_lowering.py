"""From a graph of ATen operators to lazy expressions, and the calls that stay PyTorch's."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch.fx.node import map_arg

from eltjit._core import DType
from eltjit._layout import MAX_RANK, Sizes, dense_strides, is_dense
from eltjit._types import NAMED, NAMES
from eltjit.torch._building import Site, converted
from eltjit.torch._expressions import Buffer, Call, Demand, Expr, Source, Unsupported, Variable, View
from eltjit.torch._operators import CHANNELS_LAST, CONVOLUTIONS, FOLLOW_LAYOUT, VIEWS, lowering_of
from eltjit.torch._symbols import Symbols

aten = torch.ops.aten
# PyTorch's conversions to fp8 do not saturate as the library's do.
TYPES = {getattr(torch, name): dtype for name, dtype in NAMED.items() if not name.startswith("float8")}
NUMBERS = {torch.SymFloat: DType.f64, float: DType.f64, torch.SymBool: DType.boolean, torch.SymInt: DType.s64}


def name_of_operator(node: Any) -> str:
    """Such as "add", for an operator of ATen's or of PyTorch's primitives."""
    is_known = getattr(node.target, "namespace", None) in ("aten", "prims")
    return str(node.target.overloadpacket.__name__) if is_known else ""


def counted_operators(nodes: Iterable[Any]) -> list[str]:
    """The names of the operators that do work on tensors."""
    return [
        str(node.target)
        for node in nodes
        if isinstance(node.target, torch._ops.OperatorBase)
        and not getattr(node.target, "is_view", False)
        and not name_of_operator(node).startswith(("_assert", "sym_", "_unsafe_view"))
    ]


def _is_write_back(node: Any) -> bool:
    return node.target is aten.copy_.default and node.args[0].op == "placeholder"


def is_functional(graph: Any) -> bool:
    """Whether nothing is mutated but inputs, at the end. Only then may work be put off."""
    for node in graph.nodes:
        if _is_write_back(node):
            if any(user.op != "output" for user in node.users):
                return False
        elif isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable:
            return False
    return True


def _may_alias(node: Any) -> bool:
    """Whether its result may share memory with anything else."""
    if node.target is operator.getitem:
        return _may_alias(node.args[0])
    name = name_of_operator(node)
    return not name or "unsafe" in name or any(one.alias_info for one in node.target._schema.returns)


def _escapes(node: Any) -> bool:
    """Whether anything but a reader of its values sees its memory."""
    for user in node.users:
        if name_of_operator(user) in VIEWS.keys() - {"as_strided"} or user.target is operator.getitem:
            if _escapes(user):
                return True
        elif _may_alias(user):
            return True
    return False


class Lowering:
    """One graph. Its last call gives the results."""

    def __init__(
        self,
        module: Any,
        visible_outputs: int | None = None,
        input_strides: Mapping[str, Sizes] | None = None,
    ) -> None:
        self.symbols = Symbols()
        self.inputs: list[Variable] = []
        self.calls: list[Call] = []
        self.write_backs: list[tuple[Variable, Demand | Variable]] = []  # Inputs, and their new values.
        self.eager_nodes: list[Any] = []
        self._values: dict[Any, Any] = {}  # An Expr, a list of them, a size, or a Variable.
        self._numbers: dict[Any, Source] = {}
        self._saved: dict[str, Demand] = {}
        nodes = list(module.graph.nodes)
        # One convolution does not repay two changes of layout.
        convolutions = [node for node in nodes if name_of_operator(node) in CONVOLUTIONS]
        self.is_channels_last = sum(self._is_image(node.args[0]) for node in convolutions) > 1

        self._add_inputs([node for node in nodes if node.op == "placeholder"], input_strides or {})
        for node in nodes:
            if node.op == "get_attr":
                self._add_call(node, operator.attrgetter(node.target), [module], {})
            elif node.op == "call_function" and not _is_write_back(node):
                try:
                    self._values[node] = self._lower(node)
                except Unsupported:
                    self.eager_nodes.append(node)
                    self._add_call(node, node.target, node.args, node.kwargs)
        self._add_results(nodes[-1].args[0], list(filter(_is_write_back, nodes)), visible_outputs)

    def saved_strides(self) -> dict[str, Sizes]:
        """Once scheduled: the layouts of the tensors that are kept for the backward graph."""
        return {name: demand.placement.strides for name, demand in self._saved.items() if demand.placement}

    def describe(self, example: Any) -> tuple[DType, Sizes, Sizes]:
        """The type, shape and strides of a tensor that a kernel can read."""
        if not isinstance(example, torch.Tensor) or example.dtype not in TYPES or example.is_nested:
            raise Unsupported
        if example.device.type != "cpu" or example.layout is not torch.strided:
            raise Unsupported
        if example.is_neg() or example._is_zerotensor() or example.dim() > MAX_RANK:
            raise Unsupported
        return TYPES[example.dtype], self.symbols.sizes(example.shape), self.symbols.sizes(example.stride())

    def make(self, function: Any, arguments: list[Any], dtype: DType, shape: Sizes = ()) -> Source:
        """A small tensor that PyTorch makes, if a kernel reads it."""
        buffer = Buffer(dtype, shape, dense_strides(shape))
        options = {"dtype": getattr(torch, NAMES[dtype]), "device": torch.device("cpu")}
        variables = [one for one in arguments if isinstance(one, Variable)]
        self.calls.append(Call(function, arguments, options, buffer, variables=variables, is_optional=True))
        source = Source(buffer, len(self.calls))
        source.strides = buffer.strides
        return source

    def number(self, value: Any, dtype: DType = DType.s64) -> Source:
        """A number that is known only at run time, as a kernel's input."""
        if value not in self._numbers:
            self._numbers[value] = self.make(torch.scalar_tensor, [value], dtype)
            self._numbers[value].is_number = True
        return self._numbers[value]

    def _is_image(self, node: Any) -> bool:
        example = node.meta.get("val")
        return isinstance(example, torch.Tensor) and example.dim() == 4 and example.device.type == "cpu"

    def _source(self, node: Any, strides: Sizes | None, is_own: bool) -> Variable:
        """Records a node's result, which lies in these strides or else in eager's."""
        try:
            dtype, shape, eager_strides = self.describe(node.meta.get("val"))
        except Unsupported:
            variable = self._values[node] = Variable()
            return variable
        buffer = Buffer(dtype, shape, strides or eager_strides, is_own)
        self._values[node] = Source(buffer, len(self.calls) + (node.op != "placeholder"))
        self._values[node].strides = eager_strides
        return buffer

    def _add_inputs(self, nodes: list[Any], strides: Mapping[str, Sizes]) -> None:
        for position, node in enumerate(nodes):
            if node.name not in strides:
                self.symbols.bind(position, node.meta.get("val"))
        for node in nodes:
            self.inputs.append(self._source(node, strides.get(node.name), is_own=False))
            with contextlib.suppress(Unsupported):
                if isinstance(node.meta.get("val"), torch.SymInt):
                    self._values[node] = self.symbols.size(node.meta["val"])

    def _lower(self, node: Any) -> Any:
        example = node.meta.get("val")
        if isinstance(example, torch.SymInt) or (
            type(example) is int and name_of_operator(node).startswith("sym_")
        ):
            return self.symbols.size(example)
        if node.target is operator.getitem and isinstance(self._values[node.args[0]], list):
            return self._values[node.args[0]][node.args[1]]
        name = name_of_operator(node)
        if name == "_assert_tensor_metadata":
            return None
        arguments, keywords = map_arg((node.args, node.kwargs), self._operand)
        if name == "clone" and self._clone_is_idle(node, arguments[0]):
            return arguments[0]
        site = Site(self, example, _escapes(node), [name_of_operator(user) for user in node.users])
        try:
            results = lowering_of(name)(site, *arguments, **keywords)
        except (
            ArithmeticError,
            AttributeError,
            TypeError,
            ValueError,
        ) as error:  # The entry lacks this form.
            raise Unsupported from error
        if isinstance(example, tuple | list) != isinstance(results, list):
            raise Unsupported
        if isinstance(results, list):
            return [self._settle(*pair, name) for pair in zip(results, example, strict=True)]
        return self._settle(results, example, name)

    def _operand(self, node: Any) -> Any:
        value = self._values[node]
        if isinstance(value, Variable):
            if type(node.meta.get("val")) not in NUMBERS:
                raise Unsupported
            return self.number(value, NUMBERS[type(node.meta["val"])])
        return value

    def _clone_is_idle(self, node: Any, source: Expr) -> bool:
        return source.strides == self.describe(node.meta["val"])[2] and not _escapes(node)

    def _settle(self, expr: Expr, example: Any, name: str) -> Expr:
        """An expression as an operator's result, with eager's type and strides."""
        dtype, shape, strides = self.describe(example)
        if expr.shape != shape:
            raise Unsupported
        if name not in VIEWS:
            if not is_dense(shape, strides):
                raise Unsupported
            if isinstance(expr, View) or expr.dtype is not dtype:
                expr = converted(expr, dtype)
        if expr.dtype is not dtype:
            raise Unsupported
        expr.strides = strides
        return expr

    def _call(self, function: Any, arguments: Any, keywords: Any, strides_of: Any) -> Call:
        """A call with no result yet. `strides_of(node, expr)` is the layout that an argument must have."""
        demands: list[Demand] = []
        variables: list[Variable] = []

        def argument(node: Any) -> Any:
            value = self._values[node]
            if isinstance(value, Expr):
                demands.append(Demand(value, strides_of(node, value)))
                return demands[-1]
            if isinstance(value, Variable):
                variables.append(value)
            return value

        arguments, keywords = map_arg((arguments, keywords), argument)
        return Call(function, arguments, dict(keywords), Variable(), demands, variables)

    def _add_call(self, node: Any, function: Any, arguments: Any, keywords: Any) -> None:
        maker = node.args[0] if node.target is operator.getitem else node
        name = name_of_operator(maker)
        is_turned = self.is_channels_last and name in FOLLOW_LAYOUT and self._is_image(maker.args[0])
        # A convolution lays out its weight as it needs.
        weight = maker.args[CONVOLUTIONS[name]] if name in CONVOLUTIONS else None

        def strides_of(argument: Any, expr: Expr) -> Sizes | None:
            if is_turned and expr.rank == 4 and argument is not weight:
                return dense_strides(expr.shape, CHANNELS_LAST)
            return expr.strides

        is_turned = is_turned and isinstance(self._values[maker.args[0]], Expr)
        call = self._call(function, arguments, keywords, strides_of)
        call.may_alias = _may_alias(node)
        call.is_optional = node.op == "get_attr" or name == "lift_fresh_copy"
        strides = None
        with contextlib.suppress(Unsupported):
            if is_turned and self._is_image(node):
                strides = dense_strides(self.describe(node.meta["val"])[1], CHANNELS_LAST)
        call.result = self._source(node, strides, is_own=not call.may_alias)
        self.calls.append(call)

    def _add_results(self, outputs: Any, write_backs: list[Any], visible: int | None) -> None:
        """One call that needs all the results, so that they may share kernels; then the mutations."""
        copies = self.write_backs
        for node in write_backs:
            target, value = (self._values[one] for one in node.args[:2])
            self._values[node] = target
            if isinstance(target, Source) and isinstance(value, Expr) and 0 not in target.shape:
                assert target.strides is not None
                fresh = converted(value, target.dtype, target.shape)
                if is_dense(target.shape, target.strides):
                    fresh.replaces = target.stored[0].buffer
                value = Demand(fresh, target.strides if fresh.replaces else None)
            elif isinstance(value, Expr):
                value = Demand(value, value.strides)
            copies.append((target.stored[0].buffer if isinstance(target, Source) else target, value))

        hidden = set(outputs[visible:]) - set(outputs[:visible]) if visible is not None else set()
        free = {
            node for node in hidden if node is not None and self.is_channels_last and self._is_image(node)
        }
        call = self._call(None, outputs, {}, lambda node, expr: None if node in free else expr.strides)
        self._saved = {
            node.name: demand
            for node, demand in zip(outputs, call.arguments, strict=True)
            if node in free and isinstance(demand, Demand)
        }
        call.demands = [*(value for _, value in copies if isinstance(value, Demand)), *call.demands]
        call.variables = [*call.variables, *(value for _, value in copies if isinstance(value, Variable))]
        self.calls.append(call)
