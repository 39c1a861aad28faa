"""The symbols of a graph with dynamic shapes."""

from typing import Any

import sympy
import torch

from eltjit._layout import Size, Sizes, plain
from eltjit.torch._expressions import Unsupported


class Symbols:
    """Those that the inputs give a value. A tensor whose shape has any other stays PyTorch's."""

    def __init__(self) -> None:
        # For each symbol, the position of an input that has it, and the Python text that gets it from there.
        self.origins: dict[Any, tuple[int, str]] = {}
        self._hints: dict[Any, int] = {}

    def bind(self, position: int, example: Any) -> None:
        places = {"": example}
        if isinstance(example, torch.Tensor) and example.layout is torch.strided and not example.is_nested:
            places = {f".size({axis})": size for axis, size in enumerate(example.shape)}
            places |= {f".stride({axis})": size for axis, size in enumerate(example.stride())}
        for text, size in places.items():
            if isinstance(size, torch.SymInt) and size.node.expr.is_Symbol and size.node.hint is not None:
                self.origins.setdefault(size.node.expr, (position, text))
                self._hints[size.node.expr] = size.node.hint

    def size(self, size: Any) -> Size:
        if isinstance(size, int):
            return size
        expression = size.node.expr
        if not expression.free_symbols <= self.origins.keys():
            raise Unsupported
        return plain(sympy.expand(expression))

    def sizes(self, sizes: Any) -> Sizes:
        return tuple(map(self.size, sizes))

    def hint(self, size: Size) -> int:
        """Its value in the call that is being compiled."""
        return size if isinstance(size, int) else int(size.subs(self._hints))
