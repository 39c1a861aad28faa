"""Machine code for the work on NumPy arrays and PyTorch tensors that is bound by memory.

Decorate a function with `@eltjit.jit`, or pass `backend="eltjit"` to `torch.compile`.
"""

import importlib
from typing import Any

from eltjit._core import Desc, DType, Kernel, cache_stats, dynamic, set_cache_capacity
from eltjit._jit import Function, jit
from eltjit._operators import FUNCTIONS
from eltjit._program import Derivative, Program, Table, Value, compile, differentiate, gradient

__all__ = ["DType", "Derivative", "Desc", "Function", "Kernel", "Program", "Table", "Value"]
__all__ += ["cache_stats", "compile", "differentiate", "dynamic", "gradient", "jit", "set_cache_capacity"]
__all__ += FUNCTIONS
globals().update(FUNCTIONS)


def __getattr__(name: str) -> Any:
    """Imports `eltjit.torch`, and so PyTorch, at its first use."""
    if name != "torch":
        raise AttributeError(f"module 'eltjit' has no attribute {name!r}")
    return importlib.import_module("eltjit.torch")
