"""Numbers that may differ from call to call.

Arithmetic on them alone stays Python's: the routine repeats it before any kernel runs. Where Python needs the
value itself, as for `if` or an axis, the routine is kept to that value.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy

from eltjit._graph.expressions import Variable
from eltjit._tracing.watching import Watcher


def is_number(value: Any) -> bool:
    kind: Any = type(value)
    return kind in (int, float) or (
        issubclass(kind, numpy.integer | numpy.floating) and kind is not numpy.timedelta64
    )


def value_of(value: Any) -> Any:
    """Its value in this call, with no promise about later ones."""
    return value.value if type(value) is Number else value


def concrete(value: Any) -> Any:
    """The same structure with the value of each Number, to which the routine is then kept."""
    if type(value) is Number:
        value.watcher.expect(value.variable, value.value)
        return value.value
    if type(value) in (tuple, list):
        return type(value)(map(concrete, value))
    if type(value) is dict:
        return {key: concrete(item) for key, item in value.items()}
    return slice(*concrete((value.start, value.stop, value.step))) if type(value) is slice else value


def calculate(function: Callable[..., Any], *operands: Any) -> Any:
    """A pure function of numbers."""
    result = function(*map(value_of, operands))
    watcher = next((one.watcher for one in operands if type(one) is Number), None)
    if watcher is None:
        return result
    variable = watcher.fetch(function, *(one.variable if type(one) is Number else one for one in operands))
    if is_number(result):
        return Number(watcher, result, variable)
    watcher.expect(variable, result)
    return result


def are_plain(operands: Any) -> bool:
    return all(type(one) in (Number, bool, numpy.bool_) or is_number(one) for one in operands)


def _forward(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: (
        calculate(function, *operands) if are_plain(operands) else _beside_other(function, operands)
    )


def _both_ways(function: Callable[..., Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    forward = _forward(function)
    return forward, lambda self, other: forward(other, self)


def _beside_other(function: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
    """An array takes the operation over. Anything else, such as a list to repeat, gets the value."""
    if any(hasattr(one, "shape") and type(one) is not Number for one in operands):
        return NotImplemented
    return function(*concrete(operands))


def _on_value(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *more, **named: function(concrete(self), *more, **named)


class Number:
    """Stands for an int, a float or one of NumPy's scalars."""

    __slots__ = ("value", "variable", "watcher")

    def __init__(self, watcher: Watcher, value: Any, variable: Variable) -> None:
        self.watcher, self.value, self.variable = watcher, value, variable
        watcher.expect_of(type, variable, value)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.value)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.value, name)
        return found if name in ("dtype", "ndim", "shape", "size") else getattr(concrete(self), name)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "__call__" and not options and are_plain(inputs):
            return calculate(ufunc, *inputs)
        if any(hasattr(type(one), "__array_function__") and type(one) is not numpy.ndarray for one in inputs):
            return NotImplemented
        return getattr(ufunc, method)(*concrete(inputs), **concrete(options))

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        """It makes PyTorch accept a Number as any argument. The trace's own mode then gets the call first."""
        return function(*concrete(arguments), **concrete(keywords or {}))

    def __bool__(self) -> bool:
        return bool(calculate(operator.truth, self))

    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __truediv__, __rtruediv__ = _both_ways(operator.truediv)
    __floordiv__, __rfloordiv__ = _both_ways(operator.floordiv)
    __mod__, __rmod__ = _both_ways(operator.mod)
    __divmod__, __rdivmod__ = _both_ways(divmod)
    __pow__, __rpow__ = _both_ways(pow)
    __and__, __rand__ = _both_ways(operator.and_)
    __or__, __ror__ = _both_ways(operator.or_)
    __xor__, __rxor__ = _both_ways(operator.xor)
    __lshift__, __rlshift__ = _both_ways(operator.lshift)
    __rshift__, __rrshift__ = _both_ways(operator.rshift)
    __lt__, __le__, __gt__ = _forward(operator.lt), _forward(operator.le), _forward(operator.gt)
    __ge__, __eq__, __ne__ = _forward(operator.ge), _forward(operator.eq), _forward(operator.ne)
    __neg__, __pos__, __abs__ = _forward(operator.neg), _forward(operator.pos), _forward(abs)
    __invert__, __round__ = _forward(operator.invert), _forward(round)
    __floor__, __ceil__, __trunc__ = _forward(math.floor), _forward(math.ceil), _forward(math.trunc)
    __index__, __int__, __float__ = _on_value(operator.index), _on_value(int), _on_value(float)
    __complex__, __hash__, __array__ = _on_value(complex), _on_value(hash), _on_value(numpy.array)
    __str__, __repr__, __format__ = _on_value(str), _on_value(repr), _on_value(format)
