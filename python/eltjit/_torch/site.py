"""One use of an ATen operator: its arguments, and what eager PyTorch makes of them."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import torch
from torch._dispatch.python import no_python_dispatcher
from torch.utils._python_dispatch import _disable_current_modes

from eltjit._core import DType
from eltjit._graph.expressions import Buffer, Expr, Source, Unsupported, Variable
from eltjit._graph.graph import Call, Graph
from eltjit._graph.layout import MAX_RANK, dense_strides
from eltjit._graph.sizes import Polynomial, Size, Sizes, hint
from eltjit._torch.memory import TORCH_TYPES, TYPES
from eltjit._torch.symbols import Symbols
from eltjit._types import INTEGERS, range_of

# Arguments that give extents, which a trial makes small with the tensors'.
EXTENTS = ("size", "normalized_shape")


@dataclasses.dataclass(frozen=True)
class Scalar:
    """A Python number that comes at run time."""

    source: Variable | Size
    example: float
    fits: Callable[[DType], bool] = lambda dtype: (
        dtype is DType.s64
    )  # Whether an integer type is sure to hold it.


@dataclasses.dataclass
class Context:
    """What the operators of one graph share."""

    graph: Graph
    symbols: Symbols
    is_channels_last: bool = False
    # Whether an operator addresses a tensor's storage, so that every offset must be eager's.
    sees_storage: bool = False

    def describe(self, example: Any) -> tuple[DType, Sizes, Sizes]:
        """The type, shape and strides of a tensor that a kernel can read."""
        if not isinstance(example, torch.Tensor) or example.is_nested or example.layout is not torch.strided:
            raise Unsupported("a tensor is not strided")
        if example.dtype not in TYPES:
            raise Unsupported(f"eltjit has no type {example.dtype}")
        if example.device.type != "cpu":
            raise Unsupported(f"a tensor is on the device {example.device}, but eltjit runs on the CPU")
        if example.is_neg() or example._is_zerotensor() or example.dim() > MAX_RANK:
            raise Unsupported(f"a tensor is lazily negated, has no memory or has more than {MAX_RANK} axes")
        return TYPES[example.dtype], self.symbols.sizes(example.shape), self.symbols.sizes(example.stride())

    def make(self, function: Any, arguments: list[Any], dtype: DType, shape: Sizes = ()) -> Source:
        """A small tensor that PyTorch makes."""
        options = {"dtype": TORCH_TYPES[dtype], "device": torch.device("cpu")}
        return self.graph.add_source(
            Call(function, arguments, options, Buffer(dtype, shape, dense_strides(shape)))
        )


@contextlib.contextmanager
def eagerly() -> Iterator[None]:
    """Leaves all tracing, so that operators run on real tensors."""
    with (
        _disable_current_modes(),
        no_python_dispatcher(),
        torch._C.DisableTorchFunction(),
        torch._C._DisableAutocast(),
        warnings.catch_warnings(action="ignore"),
    ):
        yield


def _small(argument: Any, is_extent: bool = False, fill: int = 1) -> Any:
    """For a tensor, one with no extent above 2."""
    if isinstance(argument, Expr):
        return torch.full(
            _small(list(argument.shape), True), fill, dtype=TORCH_TYPES[argument.dtype], device="cpu"
        )
    if isinstance(argument, list | tuple):
        return [_small(one, is_extent, fill) for one in argument]
    if isinstance(argument, Scalar):
        return argument.example
    if isinstance(argument, Polynomial) or is_extent:
        return min(hint(argument), 2) if is_extent else hint(argument)
    return argument


@dataclasses.dataclass
class Site:
    context: Context
    operator: Any
    example: Any  # The result that PyTorch foresees.
    escapes: bool = True  # Whether anything but a reader of its values sees the result.
    feeds: Sequence[str] = ()  # The names of the operators that use the result.
    unused: Collection[int] = ()  # Of several results, those that nothing reads.

    def is_used(self, position: int) -> bool:
        return position not in self.unused

    def part(self, position: int) -> Site:
        """The site of one of several results."""
        return Site(self.context, self.operator, self.example[position])

    @functools.cached_property
    def _description(self) -> tuple[DType, Sizes, Sizes]:
        return self.context.describe(self.example)

    @property
    def dtype(self) -> DType:
        return self._description[0]

    @property
    def shape(self) -> Sizes:
        return self._description[1]

    @property
    def strides(self) -> Sizes:
        return self._description[2]

    def try_eagerly(self, arguments: Sequence[Any], keywords: dict[str, Any], fill: int) -> None:
        """Leaves the operator to PyTorch if, on small tensors, it fails or gives unforeseen types."""
        names = [one.name for one in self.operator._schema.arguments]
        with eagerly():
            try:
                result = self.operator(
                    *(
                        _small(one, name in EXTENTS, fill)
                        for one, name in zip(arguments, names, strict=False)
                    ),
                    **{name: _small(one, name in EXTENTS, fill) for name, one in keywords.items()},
                )
            except Exception as error:
                raise Unsupported from error
        pairs = (
            zip(result, self.example, strict=True)
            if isinstance(result, tuple | list)
            else [(result, self.example)]
        )
        if any(getattr(real, "dtype", None) != getattr(foreseen, "dtype", None) for real, foreseen in pairs):
            raise Unsupported

    def common_type(self, first: Any, second: Any) -> DType:
        with eagerly():
            dtype = torch.result_type(_small(first), _small(second))
        if dtype not in TYPES:
            raise Unsupported
        return TYPES[dtype]

    def operand(self, value: Any, dtype: DType, wraps: bool = False) -> Any:
        """An argument for work in this type. Unless it `wraps`, an integer must lie within the type."""
        if isinstance(value, Polynomial):
            value = Scalar(value, hint(value))
        if isinstance(value, Scalar):
            is_real = isinstance(value.example, float)
            if dtype is DType.boolean or (
                dtype in INTEGERS and (is_real or not (wraps or value.fits(dtype)))
            ):
                raise Unsupported
            return self.context.graph.number(value.source, dtype)
        if (
            isinstance(value, int | float)
            and dtype in INTEGERS
            and not wraps
            and int(value) not in range_of(dtype)
        ):
            raise Unsupported
        return value
