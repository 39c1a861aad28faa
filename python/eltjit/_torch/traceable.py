"""Which parts of PyTorch a trace can follow, and with what care."""

from __future__ import annotations

import types
from typing import Any

import torch

# While any of these holds, operators do more than their kernels would.
WATCHERS = {
    "a dispatch mode, such as make_fx's, is active": torch._C._len_torch_dispatch_stack,
    "a function mode is active": torch._C._is_torch_function_mode_enabled,
    "a transform of torch.func is active": torch._C._are_functorch_transforms_active,
    "torch.jit.trace is active": torch._C._is_tracing,
}
# The derivatives of these entries are PyTorch's own, also at their corners.
DIFFERENTIABLE = frozenset(
    """
    _log_softmax _softmax _to_copy abs add addcdiv addcmul amax amin clamp clamp_max clamp_min clone cos div
    elu erf exp expm1 gelu hardtanh leaky_relu lerp log log10 log1p log2 logsumexp masked_fill maximum mean
    minimum mish mul native_layer_norm neg pow reciprocal relu rsqrt rsub sigmoid silu sin softplus sqrt sub
    sum tanh tril triu var where
    """.split()
)
# Their fake results lie in another order than the real ones, which decides whether a reshape is a view.
MISJUDGED_ORDER = (
    "copysign",
    "hardsigmoid_backward",
    "floor_divide",
    "logical_and",
    "logical_or",
    "logical_xor",
    "pow.Scalar",
)
# These hand their numbers on to one ATen operator, unchanged and in order.
PASS_NUMBERS_ON = frozenset(
    """
    add sub rsub mul div truediv rdiv rtruediv radd rmul iadd isub imul itruediv idiv eq ne lt le gt ge clamp
    clamp_min clamp_max masked_fill lerp
    """.split()
)
# What a stand-in can be asked, beside operators. The rest, such as hooks and storage, has effects or state.
FACTS = frozenset(
    "shape dtype device ndim layout requires_grad is_cuda is_cpu T mT H mH real grad_fn itemsize".split()
)
UNTRACEABLE = frozenset(
    """
    __array__ __deepcopy__ __dlpack__ __format__ __reduce_ex__ __repr__ __set__ __hash__ apply_ backward
    data_ptr is_set_to map_ numpy record_stream register_hook requires_grad_ retain_grad share_memory_ storage
    storage_offset untyped_storage
    """.split()
)
TRUSTED = (
    *(torch.Tensor, torch.Size, torch.device, torch.finfo, torch.iinfo, torch.no_grad, torch.is_tensor),
    *(torch.is_grad_enabled, torch.get_default_dtype),
)


def is_trusted(value: Any) -> bool:
    if isinstance(value, torch.dtype | torch.device | torch.memory_format | torch.layout | torch.Size):
        return True
    if any(value is one for one in TRUSTED) or isinstance(value, torch._ops.OpOverload):
        return True
    name = (
        getattr(value, "__name__", "")
        if isinstance(value, types.BuiltinFunctionType | types.FunctionType | types.MethodDescriptorType)
        else ""
    )
    homes = (torch._C._VariableFunctions, torch._C._nn, torch.nn.functional, torch.functional, torch.Tensor)
    is_operator = any(getattr(home, name, None) is value for home in homes)
    return name not in ("", "from_numpy", "frombuffer", "from_file") and (
        is_operator or value.__module__ in ("torch._C._special", "torch._C._linalg", "torch._C._fft")
    )
