"""Writes the Python function that runs a schedule. It frees each tensor after its last use, or reuses it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import sympy
import torch
from torch._C._dynamo.guards import _empty_strided_cpu, _reinterpret_tensor, assert_size_stride
from torch.utils._sympy.printers import PythonPrinter

from eltjit import _core
from eltjit._layout import is_dense, times
from eltjit._types import NAMES, SIZES
from eltjit.torch._expressions import Buffer, Call, Demand, Variable
from eltjit.torch._fuser import Launch
from eltjit.torch._indexing import product
from eltjit.torch._lowering import Lowering
from eltjit.torch._walk import Access

# The commonest calls, by bindings that are some microseconds quicker than `torch.ops`.
DIRECT = {
    getattr(torch.ops.aten, name).default: getattr(torch, name)
    for name in ("mm", "addmm", "bmm", "convolution", "embedding")
}


def conform(tensor: Any, shape: Sequence[int], strides: Sequence[int], dtype: Any) -> Any:
    """A copy in the strides that the kernels were made for. PyTorch does not always foresee its own."""
    if tensor.shape != shape or tensor.dtype is not dtype:
        raise RuntimeError(
            f"eltjit was promised a tensor of {dtype} and shape {shape}, "
            f"but got one of {tensor.dtype} and shape {tuple(tensor.shape)}"
        )
    copy = _empty_strided_cpu(shape, strides, dtype)
    distinct = tuple(slice(None if stride else 1) for stride in strides)
    copy[distinct] = tensor[distinct]
    return copy


def write_function(graph: Lowering, steps: Sequence[Call | Launch]) -> Any:
    writer = _Writer(graph, _needed(steps))
    exec(compile("\n    ".join(writer.lines), "<eltjit graph>", "exec"), writer.globals)
    function = writer.globals["run"]
    function._boxed_call = True  # It empties the list of its inputs, so that they can be freed early.
    return function


def _reads(step: Call | Launch) -> list[Variable]:
    if isinstance(step, Launch):
        return [access.buffer for access in step.loads]
    return [*step.variables, *(demand.placement.buffer for demand in step.demands if demand.placement)]


def _needed(steps: Sequence[Call | Launch]) -> list[Call | Launch]:
    read: set[Variable] = set()
    kept = []
    for step in reversed(steps):
        if isinstance(step, Launch) or not step.is_optional or step.result in read:
            read.update(_reads(step))
            kept.append(step)
    return kept[::-1]


def _is_whole(demand: Demand) -> bool:
    assert demand.placement is not None
    buffer, shape, strides, offset = demand.placement
    return (buffer.shape, buffer.strides, 0) == (shape, demand.strides or strides, offset)


class _Writer:
    def __init__(self, graph: Lowering, steps: Sequence[Call | Launch]) -> None:
        self.lines = ["def run(inputs):"]
        self.globals: dict[str, Any] = {
            "allocate": _empty_strided_cpu,
            "check": assert_size_stride,
            "conform": conform,
            "math": math,
            "set_threads": _core.set_threads,
            "torch": torch,
            "view": _reinterpret_tensor,
        }
        self._names: dict[Variable, str] = {}
        self._mutated = {target for target, _ in graph.write_backs}
        self._in_place: set[Variable] = set()
        self._last_use: dict[Variable, int] = {}
        self._addressed: set[Variable] = set()  # Those whose strides matter.
        self._survey(steps)

        self._begin(graph)
        for time, step in enumerate(steps[:-1]):
            if isinstance(step, Launch):
                self._launch(step, time)
            else:
                self._call(step)
            made = [step.result] if isinstance(step, Call) else [access.buffer for access in step.stores]
            self._free([*_reads(step), *made], time)
        assert isinstance(steps[-1], Call)
        self._end(graph, steps[-1])

    def _survey(self, steps: Sequence[Call | Launch]) -> None:
        for time, step in enumerate(steps):
            self._last_use.update(dict.fromkeys(_reads(step), time))
            if isinstance(step, Launch):
                self._addressed.update(_reads(step))
                self._last_use.update({access.buffer: time for access in step.stores})
                continue
            for demand in step.demands:
                if demand.placement and not _is_whole(demand):
                    self._addressed.add(demand.placement.buffer)
            for variable in _reads(step) if step.may_alias else ():
                variable.is_pinned = True

    def _begin(self, graph: Lowering) -> None:
        names = [self._name(variable) for variable in graph.inputs]
        self.lines += [
            f"[{', '.join(names)}] = inputs",
            "inputs.clear()",
            "set_threads(torch.get_num_threads())",
        ]
        self.lines += [
            f"{symbol} = {names[at]}{text}" for symbol, (at, text) in graph.symbols.origins.items()
        ]
        for variable in graph.inputs:
            self._check(variable, is_input=True)
        self._free(graph.inputs, -1)

    def _end(self, graph: Lowering, results: Call) -> None:
        for target, value in graph.write_backs:
            if target not in self._in_place:
                self.lines.append(f"{self._text(target)}.copy_({self._text(value)})")
        self.lines.append(f"return {self._text(list(results.arguments))}")

    def _call(self, call: Call) -> None:
        function = call.function
        if type(function) is torch._ops.OpOverload:
            function = DIRECT.get(function) or function._op
        arguments = [*map(self._text, call.arguments)]
        arguments += [f"**{self._text(call.keywords)}"] if call.keywords else []
        self.lines.append(f"{self._name(call.result)} = {self._text(function)}({', '.join(arguments)})")
        self._check(call.result, is_input=False)

    def _check(self, buffer: Variable, is_input: bool) -> None:
        if not isinstance(buffer, Buffer) or not (buffer in self._addressed or buffer in self._mutated):
            return
        name, layout, dtype = self._name(buffer), self._layout(buffer), self._dtype(buffer)
        if buffer in self._mutated:  # A copy would not do.
            self.lines.append(f"check({name}, {layout})")
            return
        repair = f"{name} = conform({name}, {layout}, {dtype})"
        self.lines += [f"try: check({name}, {layout})", f"except AssertionError: {repair}"]
        if not is_input:
            self.lines.append(f"if {name}.dtype is not {dtype}: {repair}")

    def _launch(self, launch: Launch, time: int) -> None:
        taken: set[Buffer] = set()
        for store in launch.stores:
            buffer = store.buffer
            if buffer in self._names:
                continue
            old = self._reusable(launch, store, time, taken)
            if old is None:
                made = f"allocate({self._layout(buffer)}, {self._dtype(buffer)})"
            else:
                taken.add(old)
                is_same = (old.shape, old.strides) == (buffer.shape, buffer.strides)
                made = self._name(old) if is_same else f"view({self._name(old)}, {self._layout(buffer)}, 0)"
                if old is buffer.replaces:
                    self._in_place.add(old)
            self.lines.append(f"{self._name(buffer)} = {made}")
        addresses = [*map(self._address, launch.loads), *["0"] * launch.has_placeholder]
        addresses += map(self._address, launch.stores)
        run = self._text(launch.kernel._handle.run_at)
        self.lines.append(f"{run}([{', '.join(addresses)}], {self._text(tuple(launch.extents))})")

    def _reusable(self, launch: Launch, store: Access, time: int, taken: set[Buffer]) -> Buffer | None:
        """A buffer to overwrite: nothing reads it later, nor at another point of this kernel."""
        new = store.buffer
        is_spanning = len(store.address.steps) == launch.rank
        if new.is_shared:
            return None
        for old in [new.replaces] if new.replaces else [access.buffer for access in launch.loads]:
            if old in taken or old.is_pinned or self._last_use.get(old, -1) > time:
                continue
            reads = [access.address for access in launch.loads if access.buffer is old]
            if reads and (not is_spanning or reads != [store.address]):
                continue
            is_alike = old.dtype is new.dtype and product(old.shape) == product(new.shape)
            if old is new.replaces or (old.is_own and is_alike and is_dense(old.shape, old.strides)):
                return old
        return None

    def _free(self, variables: Sequence[Variable], time: int) -> None:
        dead = [
            self._names[variable]
            for variable in dict.fromkeys(variables)
            if variable in self._names
            and self._last_use.get(variable, -1) <= time
            and variable not in self._mutated
        ]
        if dead:
            self.lines.append(f"{' = '.join(dead)} = None")

    def _name(self, variable: Variable) -> str:
        return self._names.setdefault(variable, f"v{len(self._names)}")

    def _layout(self, buffer: Buffer) -> str:
        return f"{self._text(buffer.shape)}, {self._text(buffer.strides)}"

    def _dtype(self, buffer: Buffer) -> str:
        return f"torch.{NAMES[buffer.dtype]}"

    def _address(self, access: Access) -> str:
        offset = times(access.address.offset, SIZES[access.buffer.dtype])
        return f"{self._name(access.buffer)}.data_ptr()" + (
            f" + ({self._text(offset)})" if offset != 0 else ""
        )

    def _text(self, value: Any) -> str:
        """Python's text for an argument."""
        if isinstance(value, Demand):
            assert value.placement is not None
            buffer, shape, strides, offset = value.placement
            if _is_whole(value):
                return self._name(buffer)
            return f"view({self._name(buffer)}, *{self._text((shape, value.strides or strides, offset))})"
        if isinstance(value, Variable):
            return self._name(value)
        if isinstance(value, sympy.Expr):
            return str(PythonPrinter().doprint(value))
        if isinstance(value, tuple | list):
            items = "".join(f"{self._text(item)}, " for item in value)
            return f"({items})" if isinstance(value, tuple) else f"[{items}]"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key!r}: {self._text(item)}" for key, item in value.items()) + "}"
        if isinstance(value, slice):
            return f"slice{self._text((value.start, value.stop, value.step))}"
        if value is None or type(value) in (bool, int, str):
            return repr(value)
        name = f"c{len(self.globals)}"
        self.globals[name] = value
        return name
