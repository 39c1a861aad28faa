"""What a compiled graph assumes of its inputs, and Dynamo does not check."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from eltjit import _core

WRITING_OPERATORS = (
    "setitem iadd isub imul itruediv ifloordiv imod ipow iand ior ixor ilshift irshift".split()
)


def guarded(
    compiled: Callable[..., Any],
    eager: Callable[..., Any],
    examples: Sequence[Any],
    written: Sequence[int],
    sees_storage: bool,
) -> Callable[..., Any]:
    """Runs `eager` in a call where an input that is written overlaps another, or a storage offset has
    changed.
    """
    tensors = [position for position, one in enumerate(examples) if isinstance(one, torch.Tensor)]
    ordered = [*written, *(position for position in tensors if position not in written)] if written else []
    offsets = {
        at: examples[at].storage_offset()
        for at in tensors
        if sees_storage and examples[at].layout is torch.strided
    }
    if len(ordered) < 2 and not offsets:
        return compiled

    def run(*inputs: Any) -> Any:
        is_as_compiled = _core.are_apart(len(written), *map(inputs.__getitem__, ordered))
        is_as_compiled &= all(
            inputs[position].storage_offset() == offset for position, offset in offsets.items()
        )
        return compiled(*inputs) if is_as_compiled else eager(*inputs)

    return run


def writes_through_a_broadcast(graph: Any) -> bool:
    """Whether one of Dynamo's graphs writes to part of an expanded tensor, which AOTAutograd gets wrong."""

    def example(node: Any) -> Any:
        found = node.meta.get("example_value") if isinstance(node, torch.fx.Node) else None
        return found if isinstance(found, torch.Tensor) and found.layout is torch.strided else None

    for node in graph.nodes:
        name = getattr(node.target, "__name__", str(node.target))
        is_write = name in WRITING_OPERATORS or (name.endswith("_") and node.op == "call_method")
        view: Any = node.args[0] if is_write and node.args else None
        while (tensor := example(view)) is not None and tensor._is_view():
            if any(type(stride) is int and stride == 0 for stride in tensor.stride()):
                return True
            view = view.args[0] if view.args else None
    return False
