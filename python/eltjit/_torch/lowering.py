"""From one of AOTAutograd's graphs to lazy expressions, and the calls that stay PyTorch's."""

from __future__ import annotations

import contextlib
import operator
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch.fx.node import map_arg

from eltjit import _core
from eltjit._graph.expressions import Buffer, Expr, Source, Unsupported, Variable
from eltjit._graph.graph import Call, Demand, Graph, Verbatim, same
from eltjit._graph.layout import dense_strides
from eltjit._graph.sizes import Sizes
from eltjit._torch import table
from eltjit._torch.libraries import CONVOLUTIONS, repays_turning, replacement_for
from eltjit._torch.memory import PYTORCH, TORCH_TYPES, repair
from eltjit._torch.site import Context, Scalar, Site
from eltjit._torch.symbols import Symbols
from eltjit._torch.views import CHANNELS_LAST, VIEWS

aten = torch.ops.aten
# A number of each kind, for the trials of an operator that takes one at run time.
EXAMPLES = {torch.SymFloat: 1.0, float: 1.0, torch.SymInt: 1}
# These stay PyTorch's, and give channels-last images for channels-last images.
FOLLOW_LAYOUT = {
    *CONVOLUTIONS,
    *("max_pool2d_with_indices", "max_pool2d_with_indices_backward", "avg_pool2d", "avg_pool2d_backward"),
    *("_adaptive_avg_pool2d", "_adaptive_avg_pool2d_backward", "constant_pad_nd"),
}
# The commonest calls, by bindings that are some microseconds quicker than `torch.ops`.
DIRECT = {
    getattr(aten, name).default: getattr(torch, name)
    for name in ("mm", "addmm", "bmm", "convolution", "embedding")
}


def _name(node: Any) -> str:
    return table.name_of(node.target)


def counted_operators(nodes: Iterable[Any]) -> list[str]:
    """The names of the operators that do work on tensors."""
    return [
        str(node.target)
        for node in nodes
        if isinstance(node.target, torch._ops.OperatorBase)
        and not getattr(node.target, "is_view", False)
        and not _name(node).startswith(("_assert", "sym_", "_unsafe_view"))
    ]


def sees_storage(graph: Any) -> bool:
    """Whether an operator addresses a tensor's storage from its start, and not from the tensor's."""
    return any(
        _name(node).startswith("as_strided")
        and (len(node.args) > 3 or "storage_offset" in node.kwargs or _name(node) != "as_strided")
        for node in graph.nodes
    )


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
    """Whether its result may share memory with its arguments."""
    if node.target is operator.getitem:
        return _may_alias(node.args[0])
    return _name(node) not in table.FRESH and _name(node).removeprefix("_foreach_") not in table.TABLE


def _escapes(node: Any) -> bool:
    """Whether anything but a reader of its values sees its memory."""
    pending = list(node.users)
    while pending:
        user = pending.pop()
        if _name(user) in VIEWS.keys() - {"as_strided"} or user.target is operator.getitem:
            pending += user.users
        elif _may_alias(user) or _name(user).endswith("_scatter"):
            return True
    return False


def _is_detached(node: Any) -> bool:
    """Whether it is a view of what `detach` gave."""
    while _name(node) not in ("detach", "alias") and (
        _name(node) in VIEWS or node.target is operator.getitem
    ):
        node = node.args[0]
    return _name(node) in ("detach", "alias")


def _is_image(node: Any) -> bool:
    example = node.meta.get("val")
    return isinstance(example, torch.Tensor) and example.dim() == 4 and example.device.type == "cpu"


class Lowering:
    def __init__(
        self,
        module: Any,
        visible_outputs: int | None = None,
        input_strides: Mapping[str, Sizes] | None = None,
        freezes: bool = False,
    ) -> None:
        nodes = list(module.graph.nodes)
        # One convolution does not repay two changes of layout.
        is_channels_last = sum(_name(node) in CONVOLUTIONS and _is_image(node.args[0]) for node in nodes) > 1
        self.graph = Graph(PYTORCH)
        self.eager_nodes: list[Any] = []
        self._context = Context(self.graph, Symbols(), is_channels_last, sees_storage(module.graph))
        self._values: dict[Any, Any] = {}  # An Expr, a list of them, a size, or a Variable.
        self._originals: dict[Expr, Variable] = {}  # Of each Source, as PyTorch gave it.
        self._replaced: set[Any] = set()  # Calls that go to another of PyTorch's libraries.
        self._saved: dict[str, Demand] = {}
        write_backs = list(filter(_is_write_back, nodes))
        self._add_inputs(
            [node for node in nodes if node.op == "placeholder"], input_strides or {}, write_backs
        )
        for node in nodes:
            if node.op == "get_attr":
                self._add_call(node, same, [Verbatim(operator.attrgetter(node.target)(module))], {})
            elif node.op == "call_function" and not _is_write_back(node):
                try:
                    self._values[node] = self._lower(node)
                except Unsupported:
                    self.eager_nodes.append(node)
                    function, arguments = replacement_for(node, freezes) or (node.target, node.args)
                    self._replaced |= {node} if function is not node.target else set()
                    self._add_call(node, function, arguments, node.kwargs)
        self._add_results(nodes[-1].args[0], write_backs, visible_outputs)

    def saved_strides(self) -> dict[str, Sizes]:
        """Once scheduled: the layouts of the tensors that are kept for the backward graph."""
        return {name: demand.placement.strides for name, demand in self._saved.items() if demand.placement}

    def _adopt(
        self, node: Any, variable: Variable, strides: Sizes | None, is_own: bool, is_mutated: bool = False
    ) -> None:
        """Records a node's result, which should lie in these strides or else in eager's."""
        try:
            dtype, shape, eager_strides = self._context.describe(node.meta.get("val"))
        except Unsupported:
            self._values[node] = variable
            return
        buffer = Buffer(dtype, shape, strides or eager_strides, is_own)
        call = Call(same, [variable], result=buffer)
        if not is_mutated:  # Dynamo guards the strides of inputs, and a copy would not do for these.
            call = Call(
                _core.conform,
                [variable, shape, buffer.strides, TORCH_TYPES[dtype], repair],
                result=buffer,
                is_optional=True,
            )
        source = self._values[node] = self.graph.add_source(call)
        source.strides = eager_strides
        if strides is None and not is_own and not is_mutated:
            self._originals[source] = variable

    def _add_inputs(self, nodes: list[Any], strides: Mapping[str, Sizes], write_backs: list[Any]) -> None:
        variables = [self.graph.add_input() for _ in nodes]
        for variable, node in zip(variables, nodes, strict=True):
            if node.name not in strides:
                self._context.symbols.bind(variable, node.meta.get("val"))
        mutated = {node.args[0] for node in write_backs}
        for variable, node in zip(variables, nodes, strict=True):
            self._adopt(node, variable, strides.get(node.name), is_own=False, is_mutated=node in mutated)
            with contextlib.suppress(Unsupported):
                if isinstance(node.meta.get("val"), torch.SymInt):
                    self._values[node] = self._context.symbols.size(node.meta["val"])

    def _lower(self, node: Any) -> Any:
        example, name = node.meta.get("val"), _name(node)
        if isinstance(example, torch.SymInt) or (type(example) is int and name.startswith("sym_")):
            return self._context.symbols.size(example)
        if node.target is operator.getitem and isinstance(self._values[node.args[0]], list):
            return self._values[node.args[0]][node.args[1]]
        if name == "_assert_tensor_metadata":
            return None
        if not name:
            raise Unsupported
        arguments, keywords = map_arg((node.args, node.kwargs), self._operand)
        site = Site(
            self._context, node.target, example, name in VIEWS or _escapes(node), [*map(_name, node.users)]
        )
        if isinstance(example, tuple | list) and all(user.target is operator.getitem for user in node.users):
            site.unused = set(range(len(example))) - {user.args[1] for user in node.users if user.users}
        if name == "clone" and not site.escapes and arguments[0].strides == site.strides:
            return arguments[0]
        return table.translate(site, arguments, dict(keywords))

    def _operand(self, node: Any) -> Any:
        value = self._values[node]
        if not isinstance(value, Variable):
            return value
        if type(node.meta.get("val")) not in EXAMPLES:
            raise Unsupported
        return Scalar(value, EXAMPLES[type(node.meta["val"])])

    def _argument(self, node: Any, strides: Sizes | None, escapes: bool) -> Any:
        value = self._values[node]
        if not isinstance(value, Expr):
            return value
        if value in self._originals and strides == value.strides:
            return self._originals[value]
        return Demand(value, strides, escapes)

    def _eager_strides(self, node: Any) -> Sizes | None:
        return self._context.describe(node.meta["val"])[2] if isinstance(self._values[node], Expr) else None

    def _add_call(self, node: Any, function: Any, arguments: Any, keywords: Any) -> None:
        maker = node.args[0] if node.target is operator.getitem else node
        name, may_alias = _name(maker), _may_alias(node)
        is_turned = self._context.is_channels_last and name in FOLLOW_LAYOUT and _is_image(maker.args[0])
        is_turned = is_turned and isinstance(self._values[maker.args[0]], Expr)
        kept = None
        if name in CONVOLUTIONS:
            weight = maker.args[CONVOLUTIONS[name]]
            kept = weight if maker in self._replaced else None  # It is packed.
            is_turned = kept is not None or (is_turned and repays_turning(maker.args[0], weight))

        def argument(given: Any) -> Any:
            value = self._values[given]
            if is_turned and isinstance(value, Expr) and value.rank == 4 and given is not kept:
                return Demand(value, dense_strides(value.shape, CHANNELS_LAST), may_alias)
            return self._argument(given, self._eager_strides(given), may_alias)

        if type(function) is torch._ops.OpOverload:
            function = DIRECT.get(function) or function._op
        arguments, keywords = map_arg((arguments, keywords), argument)
        call = Call(
            function,
            arguments,
            dict(keywords),
            is_optional=node.op == "get_attr" or name == "lift_fresh_copy",
        )
        self.graph.calls.append(call)
        strides = None
        with contextlib.suppress(Unsupported):
            if is_turned and _is_image(node):
                strides = dense_strides(self._context.describe(node.meta["val"])[1], CHANNELS_LAST)
        self._adopt(node, call.result, strides, is_own=not may_alias)

    def _add_results(self, outputs: Any, write_backs: list[Any], visible: int | None) -> None:
        hidden = set(outputs[visible:]) - set(outputs[:visible]) if visible is not None else set()
        results = {}
        for node in outputs:
            if isinstance(node, torch.fx.Node) and node not in results:
                given = node.args[0] if node in write_backs else node
                value = self._values[given]
                if node in write_backs:
                    results[node] = value.buffer if isinstance(value, Source) else value
                elif (
                    node in hidden
                    and self._context.is_channels_last
                    and _is_image(node)
                    and isinstance(value, Expr)
                ):
                    results[node] = self._saved[node.name] = Demand(value, None, escapes=True)
                else:
                    results[node] = self._argument(node, self._eager_strides(node), escapes=True)
                # Autograd tells results apart by identity, so a view must never be its very base.
                is_whole = (
                    _name(node) in VIEWS and isinstance(value, Expr) and value.shape == value.base.shape
                )
                if is_whole or (isinstance(value, Expr) and _is_detached(node)):
                    self.graph.epilogue.append(Call(torch.Tensor.detach, [results[node]]))
                    results[node] = self.graph.epilogue[-1].result
        self.graph.result = [*map_arg(list(outputs), results.__getitem__)]
        for node in write_backs:
            target, value = (self._values[one] for one in node.args[:2])
            if isinstance(target, Source) and isinstance(value, Expr) and 0 not in target.shape:
                with contextlib.suppress(Unsupported):
                    self.graph.write_back(target, value)
                    continue
            new = self._argument(node.args[1], self._eager_strides(node.args[1]), escapes=False)
            self.graph.epilogue.append(
                Call(torch.Tensor.copy_, [target.buffer if isinstance(target, Source) else target, new])
            )
