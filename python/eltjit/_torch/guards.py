"""What a compiled graph assumes and Dynamo does not check, and the graphs that AOTAutograd gets wrong."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._prims_common import is_non_overlapping_and_dense_or_false as has_no_gaps
from torch.fx.experimental.symbolic_shapes import statically_known_true as is_known
from torch.utils._pytree import tree_leaves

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


def _example(node: Any) -> Any:
    found = node.meta.get("example_value") if isinstance(node, torch.fx.Node) else None
    return found if isinstance(found, torch.Tensor) and found.layout is torch.strided else None


def _is_in_place(node: Any) -> bool:
    name = getattr(node.target, "__name__", str(node.target))
    return bool(node.args) and (
        name in WRITING_OPERATORS or (name.endswith("_") and node.op == "call_method")
    )


def writes_through_a_broadcast(graph: Any) -> bool:
    """Whether one of Dynamo's graphs writes to part of an expanded tensor, which AOTAutograd gets wrong."""
    for node in filter(_is_in_place, graph.nodes):
        view: Any = node.args[0]
        while (tensor := _example(view)) is not None and tensor._is_view():
            if any(type(stride) is int and stride == 0 for stride in tensor.stride()):
                return True
            view = view.args[0] if view.args else None
    return False


def _may_overlap_in_part(first: Any, second: Any) -> bool:
    """As PyTorch asks it, which checks only tensors without gaps."""
    if not has_no_gaps(first) or not has_no_gaps(second):
        return False
    gap = second.storage_offset() - first.storage_offset()
    is_same = is_known(gap == 0) and is_known(first.numel() == second.numel())
    return not (is_same or is_known(gap >= first.numel()) or is_known(-gap >= second.numel()))


def writes_over_an_operand(graph: Any) -> bool:
    """Whether an operator writes to memory that it reads. Eager may refuse that; AOTAutograd never does."""
    for node in graph.nodes:
        out = _example(node.kwargs.get("out"))
        written = _example(node.args[0]) if out is None and _is_in_place(node) else out
        if written is not None and node.target is operator.setitem:
            has_nodes = any(isinstance(one, torch.fx.Node) for one in tree_leaves(node.args[1]))
            written = None if has_nodes else written[node.args[1]]
        if written is None:
            continue
        for read in map(_example, tree_leaves(node.args if out is not None else node.args[1:])):
            is_shared = read is not None and read.untyped_storage()._cdata == written.untyped_storage()._cdata
            if is_shared and (out is not None or _may_overlap_in_part(written, read)):
                return True
    return False


def misplaces_views(facts: Any, inputs: Sequence[Any]) -> bool:
    """Whether AOTAutograd would make a result again as the wrong view of another tensor."""
    for output in facts.output_info:
        kind, base = output.output_type.name, output.base_idx
        if kind == "alias_of_input" and facts.input_info[base].mutates_data and not has_no_gaps(inputs[base]):
            return True
        if kind == "alias_of_intermediate_base_is_user_output" and not output.requires_grad:
            return True
    return False
