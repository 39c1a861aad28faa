"""The library's operators as functions, by their C++ names.

On a Program's values they add to the Program. On anything else, they are done by the @eltjit.jit function
that is running.
"""

from __future__ import annotations

import contextvars
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from eltjit import _program
from eltjit._core import DType
from eltjit._program import OPERATORS, Axis, Value
from eltjit._types import dtype_from


class Operation(NamedTuple):
    """An operator of the library, with all that it takes beside its operands."""

    name: str
    is_along_axes: bool = False
    axis: Axis = None
    dtype: DType | None = None  # Of a cast.

    def on_values(self, *operands: Any) -> Value:
        if self.dtype is not None:
            return _program.cast(operands[0], self.dtype)
        if self.is_along_axes:
            return _program.along(self.name, operands[0], self.axis, *operands[1:])
        return _program.call(self.name, *operands)

    def __call__(self, *operands: Any) -> Any:
        if any(isinstance(one, Value) for one in operands):
            return self.on_values(*operands)
        perform = performer.get()
        if perform is None:
            raise TypeError(
                f"eltjit.{self.name} takes the values inside an @eltjit.jit function, or a Program's, "
                f"not {type(operands[0]).__name__}"
            )
        return perform(self, operands)


performer: contextvars.ContextVar[Callable[[Operation, Sequence[Any]], Any] | None]
performer = contextvars.ContextVar("performer", default=None)

POSITIONS = ("argmax", "argmin")
TRUTHS = ("reduce_any", "reduce_all")
REDUCTIONS = (
    "reduce_sum",
    "reduce_prod",
    "reduce_max",
    "reduce_min",
    "mean",
    "variance",
    "logsumexp",
    *POSITIONS,
    *TRUTHS,
)
SOFTMAXES = ("softmax", "log_softmax")
NORMS = ("layer_norm", "rms_norm")
# These are Python's own operators.
UNNAMED = ("add", "sub", "mul", "div", "eq", "ne", "lt", "le", "gt", "ge")


def cast(x: Any, dtype: Any) -> Any:
    """x as a DType, or a dtype of NumPy or PyTorch. It rounds to nearest even, and integers saturate."""
    return Operation("cast", dtype=dtype_from(dtype))(x)


def _elementwise(name: str) -> Callable[..., Any]:
    known, operation = OPERATORS[name], Operation(name)
    parameters = [inspect.Parameter(one, inspect.Parameter.POSITIONAL_OR_KEYWORD) for one in known.operands]
    if known.default is not None:
        parameters[-1] = parameters[-1].replace(default=known.default)
    signature = inspect.Signature(parameters)

    def function(*operands: Any, **named: Any) -> Any:
        if named or len(operands) != len(parameters):
            bound = signature.bind(*operands, **named)
            bound.apply_defaults()
            operands = bound.args
        return operation(*operands)

    function.__signature__ = signature  # type: ignore[attr-defined]
    function.__doc__ = "An elementwise operator. docs/operators.md has its meaning and its error bound."
    return function


def _along_axes(name: str) -> Callable[..., Any]:
    def reduction(x: Any, axis: Axis = None) -> Any:
        """A reduction along the axes, or all. The axes stay, with extent 1."""
        return Operation(name, True, axis)(x)

    def softmax(x: Any, axis: Axis = -1) -> Any:
        """exp(x) over its sum along the axes, or the logarithm of that. Nothing overflows."""
        return Operation(name, True, axis)(x)

    def cumsum(x: Any, axis: int = -1) -> Any:
        """The sum of the elements up to and including each one."""
        return Operation(name, True, axis)(x)

    def norm(x: Any, axis: Axis = -1, epsilon: Any = 1e-5) -> Any:
        """x, normalised along the axes. A gain and a bias are ordinary operators."""
        return Operation(name, True, axis)(x, epsilon)

    return (
        norm
        if name in NORMS
        else softmax
        if name in SOFTMAXES
        else reduction
        if name in REDUCTIONS
        else cumsum
    )


FUNCTIONS = {name: _elementwise(name) for name in OPERATORS if name not in UNNAMED}
FUNCTIONS |= {name: _along_axes(name) for name in (*REDUCTIONS, *SOFTMAXES, *NORMS, "cumsum")}
for _name, _function in FUNCTIONS.items():
    _function.__name__ = _function.__qualname__ = _name
    _function.__module__ = "eltjit"
FUNCTIONS |= {"cast": cast, "gelu_erf": FUNCTIONS["gelu"]}


class _Functions:
    """The functions as attributes, for work on a Program's values."""

    def __getattr__(self, name: str) -> Callable[..., Value]:
        return FUNCTIONS[name]


fn = _Functions()
