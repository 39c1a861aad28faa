"""What a compiled graph assumes of its inputs, and Dynamo does not check."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from eltjit import _core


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
