"""Larger products and dense convolutions stay PyTorch's. These rules say in which library and layout.

docs/python.md has the measurements behind them.
"""

from __future__ import annotations

import functools
import math
import pathlib
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.weak import WeakTensorKeyDictionary

aten, onednn = torch.ops.aten, torch.ops.mkldnn
# With the position of the weight.
CONVOLUTIONS = {"convolution": 1, "convolution_backward": 2}
# Up to so many rows, a product spends much of its time on packing the weight.
FEW_ROWS = 32
NO_ACTIVATION: tuple[Any, ...] = ("none", [], "")

# A function, and its arguments as nodes of the graph.
Replacement = tuple[Callable[..., Any], Sequence[Any]]


def _hint(size: Any) -> int:
    """Its value in the call that is being compiled, or 0 if data decides it."""
    return size if isinstance(size, int) else size.node.hint or 0


def _elements(node: Any) -> int:
    return math.prod(map(_hint, node.meta["val"].shape))


def repays_turning(image: Any, weight: Any) -> bool:
    """Whether a convolution gains more from a channels-last image than turning its weight costs."""
    example = weight.meta["val"]
    return example.is_contiguous(memory_format=torch.channels_last) or 4 * _elements(image) >= _elements(
        weight
    )


@functools.cache
def _has_quicker_onednn() -> bool:
    """MKL does not use AVX-512 on AMD's CPUs."""
    is_amd = "AuthenticAMD" in pathlib.Path("/proc/cpuinfo").read_text()
    return is_amd and torch.backends.cpu.get_cpu_capability() == "AVX512"


def _suits_onednn(*nodes: Any) -> bool:
    tensors = [node.meta["val"] for node in nodes if node is not None]
    is_plain = all(one.dtype is torch.float32 and one.device.type == "cpu" for one in tensors)
    is_filled = all(_elements(node) > 0 for node in nodes if node is not None)
    return is_plain and is_filled and torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled


@functools.cache
def _packed_weights() -> Any:
    """For each parameter that lives, its packed forms. A fused optimizer writes without counting versions."""
    packed = WeakTensorKeyDictionary()
    register_optimizer_step_post_hook(lambda *_: packed.clear())
    return packed


def _packed(weight: Any, form: Hashable, pack: Callable[[], Any]) -> Any:
    """None for a tensor whose changes could not be seen."""
    if type(weight) is not torch.nn.Parameter or weight.is_inference():
        return None
    state = weight._version, weight.data_ptr(), weight.shape, weight.stride()
    known = _packed_weights().get(weight)
    if known is None or known[0] != state:
        known = _packed_weights()[weight] = state, {}
    if form not in known[1]:
        known[1][form] = pack()
    return known[1][form]


def _linear(is_transposed: bool, freezes: bool, x: Any, weight: Any, bias: Any) -> Any:
    def pack() -> Any:
        return onednn._reorder_linear_weight((weight if is_transposed else weight.t()).contiguous(), len(x))

    packed = _packed(weight, is_transposed, pack) if freezes else None
    if packed is None and not (is_transposed and _has_quicker_onednn()):
        columns = weight.t() if is_transposed else weight
        return torch.mm(x, columns) if bias is None else torch.addmm(bias, x, columns)
    return onednn._linear_pointwise.default(x, weight if packed is None else packed, bias, *NO_ACTIVATION)


def _convolution(
    x: Any, weight: Any, bias: Any, stride: Any, padding: Any, dilation: Any, groups: int
) -> Any:
    geometry = padding, stride, dilation, groups
    packed = _packed(
        weight,
        str(geometry),
        lambda: onednn._reorder_convolution_weight(weight.contiguous(), *geometry, x.shape),
    )
    return onednn._convolution_pointwise.default(
        x, weight if packed is None else packed, bias, *geometry, *NO_ACTIVATION
    )


def replacement_for(node: Any, freezes: bool) -> Replacement | None:
    if node.target is aten.convolution.default:
        x, weight, bias, stride, padding, dilation, is_transposed, _, groups = node.args
        is_plain = not is_transposed and x.meta["val"].dim() == 4 and _suits_onednn(x, weight, bias)
        is_plain = is_plain and all(len(one) == 2 for one in (stride, padding, dilation))
        # PyTorch does a convolution of single pixels as a product, and needs no packing for it.
        if freezes and is_plain and weight.op == "placeholder" and weight.meta["val"].shape[2:] != (1, 1):
            return _convolution, (x, weight, bias, stride, padding, dilation, groups)
    if node.target not in (aten.mm.default, aten.addmm.default) or node.kwargs:
        return None
    bias, x, columns = (None, *node.args)[-3:]
    is_transposed = columns.target is aten.t.default
    weight = columns.args[0] if is_transposed else columns
    if not _suits_onednn(x, weight, bias) or not all(
        one.meta["val"].is_contiguous() for one in (x, weight, bias) if one
    ):
        return None
    if bias is not None and (
        bias.meta["val"].dim() != 1 or _elements(bias) != _hint(node.meta["val"].shape[1])
    ):
        return None
    is_few = _hint(x.meta["val"].shape[0]) <= FEW_ROWS
    freezes = freezes and weight.op == "placeholder" and (is_few or _has_quicker_onednn())
    if freezes or (is_transposed and not is_few and _has_quicker_onednn()):
        return functools.partial(_linear, is_transposed, freezes), (x, weight, bias)
    return None
