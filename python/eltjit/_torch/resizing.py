"""Keeps `interpolate` one operator. PyTorch's own decomposition picks other pixels than its kernel does."""

from collections.abc import Sequence
from typing import Any

import torch
from torch._decomp.decompositions import upsample_compute_output_size
from torch.nn.functional import interpolate

# With the number of axes that each can resize.
KERNELS = {
    "nearest": ("upsample_nearest", (1, 2, 3)),
    "nearest-exact": ("_upsample_nearest_exact", (1, 2, 3)),
    "linear": ("upsample_linear", (1,)),
    "bilinear": ("upsample_bilinear", (2,)),
    "bicubic": ("upsample_bicubic", (2,)),
    "trilinear": ("upsample_trilinear", (3,)),
}


def _options(count: int, scales: Sequence[float] | None, align_corners: bool | None) -> list[Any]:
    corners: list[Any] = [] if align_corners is None else [align_corners]
    return corners + (list(scales) if scales else [None] * count)


@torch.library.custom_op(
    "eltjit::resize",
    mutates_args=(),
    schema="(Tensor x, str kernel, SymInt[] size, float[]? scales, bool? align_corners) -> Tensor",
)
def resize(
    x: Any, kernel: str, size: Sequence[int], scales: Sequence[float] | None, align_corners: bool | None
) -> Any:
    return getattr(torch.ops.aten, kernel).default(x, size, *_options(len(size), scales, align_corners))


@resize.register_fake
def _(x: Any, kernel: str, size: Sequence[int], *_: Any) -> Any:
    layout = torch._prims_common.suggest_memory_format(x)
    return torch.empty((*x.shape[:2], *size), dtype=x.dtype, device=x.device, memory_format=layout)


def _save(ctx: Any, inputs: Any, output: Any) -> None:
    ctx.shape, ctx.given = inputs[0].shape, inputs[1:]


def _backward(ctx: Any, gradient: Any) -> tuple[Any, ...]:
    kernel, size, scales, align_corners = ctx.given
    backward = getattr(torch.ops.aten, f"{kernel}_backward").default
    return (
        backward(gradient, size, ctx.shape, *_options(len(size), scales, align_corners)),
        None,
        None,
        None,
        None,
    )


resize.register_autograd(_backward, setup_context=_save)


def _interpolate(
    input: Any,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Any:
    count = input.dim() - 2
    name, counts = KERNELS.get(mode, ("", ()))
    if count not in counts or antialias or input.device.type != "cpu":
        return interpolate(input, size, scale_factor, mode, align_corners, recompute_scale_factor, antialias)
    size, scales = (
        one if one is None or isinstance(one, list | tuple) else [one] * count for one in (size, scale_factor)
    )
    if any(isinstance(one, torch.Tensor) for one in size or scales or ()):
        return interpolate(input, size, scale_factor, mode, align_corners, recompute_scale_factor, antialias)
    size = upsample_compute_output_size(input.shape, size, scales)
    scales = None if recompute_scale_factor or scales is None else [float(one) for one in scales]
    return resize(input, f"{name}{count}d", size, scales, None if "nearest" in mode else bool(align_corners))


def keep_whole(module: Any) -> None:
    """Changes the calls in a graph of Dynamo's."""
    for graph_module in module.modules():
        nodes = (
            graph_module.graph.find_nodes(op="call_function", target=interpolate)
            if isinstance(graph_module, torch.fx.GraphModule)
            else []
        )
        for node in nodes:
            node.target = _interpolate
        if nodes:
            graph_module.recompile()
