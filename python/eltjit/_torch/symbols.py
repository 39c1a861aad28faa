"""The sizes of a graph with dynamic shapes, from SymPy's expressions."""

import math
import operator
from typing import Any

import sympy
import torch
from torch.utils._sympy.printers import PythonPrinter

from eltjit._graph.expressions import Unsupported, Variable
from eltjit._graph.sizes import Size, Sizes, Symbol, derived, product


class Symbols:
    """Those that the inputs give a value. A tensor whose shape has any other stays PyTorch's."""

    def __init__(self) -> None:
        self._known: dict[Any, Size] = {}

    def bind(self, variable: Variable, example: Any) -> None:
        places: list[tuple[Any, Any, tuple[Any, ...]]] = [(example, operator.index, (variable,))]
        if isinstance(example, torch.Tensor) and example.layout is torch.strided and not example.is_nested:
            places = [(size, torch.Tensor.size, (variable, axis)) for axis, size in enumerate(example.shape)]
            places += [
                (size, torch.Tensor.stride, (variable, axis)) for axis, size in enumerate(example.stride())
            ]
        for size, function, operands in places:
            if isinstance(size, torch.SymInt) and size.node.expr.is_Symbol and size.node.hint is not None:
                symbol = Symbol(function, operands, size.node.hint, _least(size.node.expr))
                self._known.setdefault(size.node.expr, symbol.size())

    def size(self, size: Any) -> Size:
        return size if isinstance(size, int) else self._convert(size.node.expr)

    def sizes(self, sizes: Any) -> Sizes:
        return tuple(map(self.size, sizes))

    def _convert(self, expression: Any) -> Size:
        if expression.is_Integer:
            return int(expression)
        if expression not in self._known:
            if expression.is_Symbol:
                raise Unsupported
            if expression.is_Add and all(part.is_integer for part in expression.args):
                size: Size = sum(map(self._convert, expression.args))
            elif expression.is_Mul and all(part.is_integer for part in expression.args):
                size = product(map(self._convert, expression.args))
            elif expression.is_Pow and expression.exp.is_Integer and expression.exp > 0:
                size = product([self._convert(expression.base)] * int(expression.exp))
            else:
                symbols = sorted(expression.free_symbols, key=str)
                text = f"lambda {', '.join(map(str, symbols))}: int({PythonPrinter().doprint(expression)})"
                function = eval(text, {"math": math, "torch": torch})
                size = derived(function, *map(self._convert, symbols), least=_least(expression))
            self._known[expression] = size
        return self._known[expression]


def _least(expression: sympy.Expr) -> int | None:
    return 1 if expression.is_positive else 0 if expression.is_nonnegative else None
