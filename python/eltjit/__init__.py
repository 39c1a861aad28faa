"""Machine code for elementwise operations and reductions on NumPy arrays and PyTorch tensors.

Decorate a function with `@eltjit.jit`, or pass `backend="eltjit"` to `torch.compile`.
"""

import importlib
from types import ModuleType

from eltjit._core import Desc, DType, cache_stats, dynamic, set_cache_capacity
from eltjit._functions import (
    Operand,
    abs,
    bit_and,
    bit_not,
    bit_or,
    bit_xor,
    cast,
    ceil,
    clamp,
    cos,
    elu,
    erf,
    exp,
    expm1,
    floor,
    floor_div,
    fma,
    gelu,
    gelu_erf,
    gelu_tanh,
    hardsigmoid,
    hardswish,
    layer_norm,
    leaky_relu,
    log,
    log1p,
    log_softmax,
    logsumexp,
    max,
    mean,
    min,
    mish,
    mod,
    neg,
    pow,
    reduce_max,
    reduce_min,
    reduce_sum,
    relu,
    rms_norm,
    round,
    rsqrt,
    select,
    shift_left,
    shift_right,
    sigmoid,
    sign,
    silu,
    sin,
    softmax,
    softplus,
    sqrt,
    tanh,
    trunc,
)
from eltjit._jit import Function, jit
from eltjit._program import Kernel, Program, Value, compile, gradient

# fmt: off
__all__ = [
    "DType", "Desc", "Function", "Kernel", "Operand", "Program", "Value", "abs", "bit_and", "bit_not",
    "bit_or", "bit_xor", "cache_stats", "cast", "ceil", "clamp", "compile", "cos", "dynamic", "elu", "erf",
    "exp", "expm1", "floor", "floor_div", "fma", "gelu", "gelu_erf", "gelu_tanh", "gradient", "hardsigmoid",
    "hardswish", "jit", "layer_norm", "leaky_relu", "log", "log1p", "log_softmax", "logsumexp", "max",
    "mean", "min", "mish", "mod", "neg", "pow", "reduce_max", "reduce_min", "reduce_sum", "relu",
    "rms_norm", "round", "rsqrt", "select", "set_cache_capacity", "shift_left", "shift_right", "sigmoid",
    "sign", "silu", "sin", "softmax", "softplus", "sqrt", "tanh", "trunc",
]
# fmt: on


def __getattr__(name: str) -> ModuleType:
    """Imports `eltjit.torch`, and so PyTorch, at its first use."""
    if name != "torch":
        raise AttributeError(f"module 'eltjit' has no attribute {name!r}")
    return importlib.import_module("eltjit.torch")
