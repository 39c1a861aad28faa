"""How a routine makes, views and checks tensors."""

from collections.abc import Sequence
from typing import Any

import torch
from torch._C._dynamo.guards import _empty_strided_cpu, _reinterpret_tensor

from eltjit._graph.graph import Library
from eltjit._types import NAMES

TORCH_TYPES = {dtype: getattr(torch, name) for dtype, name in NAMES.items()}
TYPES = {theirs: mine for mine, theirs in TORCH_TYPES.items()}


def lasting_view(base: Any, shape: Sequence[int], strides: Sequence[int], offset: int) -> Any:
    """It shares the base's version counter, so that autograd notices a write to either."""
    return base.as_strided(shape, strides, base.storage_offset() + offset)


def repair(tensor: Any, shape: Sequence[int], strides: Sequence[int], dtype: Any) -> Any:
    """A copy as the kernels were made for it. PyTorch does not always foresee its own strides and types."""
    if tensor is None:  # The gradient of a result that nothing has used.
        return _empty_strided_cpu(shape, strides, dtype).zero_()
    if tensor.shape != shape:
        raise RuntimeError(
            f"PyTorch foresaw a tensor of shape {shape}, but made one of {tuple(tensor.shape)}"
        )
    copy = _empty_strided_cpu(shape, strides, dtype)
    distinct = tuple(slice(None if stride else 1) for stride in strides)
    copy[distinct] = tensor[distinct]
    return copy


PYTORCH = Library(
    TORCH_TYPES, _empty_strided_cpu, _reinterpret_tensor, lasting_view, torch.Tensor.copy_, True
)
