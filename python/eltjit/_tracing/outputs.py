"""The decorator's own keyword `out`.

The same checks serve a trace and a function that runs as it is written.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy

from eltjit._types import name_of


def deliver(result: Any, out: Any, assign: Callable[[Any, Any], None]) -> Any:
    """Writes the results to `out`, once all are known to fit, and gives it in their place."""
    results = list(result) if isinstance(result, tuple | list) else [result]
    outs = list(out) if isinstance(out, tuple | list) else [out]
    for one in outs:
        if not hasattr(one, "shape") or isinstance(one, numpy.generic):
            raise TypeError(f"out must be an array or a tensor, not {one.__class__.__name__}")
    if len(outs) != len(results):
        raise ValueError(f"out has {len(outs)} arrays, but the function has {len(results)} results")
    for target, value in zip(outs, results, strict=True):
        _check(target, value)
    # A result may be an argument that an earlier one is about to replace.
    if len(results) > 1:
        results = [
            one.clone() if hasattr(one, "clone") else one.copy() if hasattr(one, "copy") else one
            for one in results
        ]
    for target, value in zip(outs, results, strict=True):
        assign(target, value)
    return tuple(outs) if isinstance(result, tuple | list) else outs[0]


def _kind(value: Any) -> int:
    """Booleans come before integers, and those before floats."""
    name = name_of(value.dtype) if hasattr(value, "dtype") else value.__class__.__name__
    return 0 if name == "bool" else 1 if "int" in name else 2


def _check(out: Any, result: Any) -> None:
    if isinstance(out, numpy.ndarray) != (not hasattr(result, "grad_fn")) and hasattr(result, "shape"):
        raise TypeError("out and the result must both be NumPy's or both PyTorch's")
    if isinstance(out, numpy.ndarray) and not out.flags.writeable:
        raise ValueError("out is read-only")
    if tuple(out.shape) != (shape := tuple(getattr(result, "shape", ()))):
        raise ValueError(f"out has the shape {tuple(out.shape)}, but the result has {shape}")
    if _kind(out) < _kind(result):
        held = name_of(getattr(result, "dtype", result.__class__))
        raise TypeError(f"out is of {name_of(out.dtype)}, which cannot hold a result of {held}")
    # A view of a tensor requires a gradient only while gradients are recorded.
    if not isinstance(out, numpy.ndarray) and any(
        hasattr(one, "grad_fn") and one[...].grad_fn is not None for one in (out, result)
    ):
        raise ValueError("out= cannot be used where it or an argument requires a gradient")


def assign_for_real(arguments: Sequence[Any], out: Any, result: Any) -> None:
    if not isinstance(out, numpy.ndarray):
        out.copy_(result) if hasattr(result, "grad_fn") else out.fill_(result)
        return
    for one in arguments:
        is_other = isinstance(one, numpy.ndarray) and one.__array_interface__ != out.__array_interface__
        if is_other and numpy.shares_memory(one, out):
            raise ValueError("out overlaps an argument, and is not that very array")
    numpy.copyto(out, result, casting="unsafe")
