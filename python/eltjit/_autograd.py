"""@eltjit.jit functions under PyTorch's autograd. The library derives the backward kernel, to any order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from eltjit._jit import Geometry, Specializer, Tensors, geometry_of
from eltjit._layout import Layout, is_dense
from eltjit._program import Program, gradient
from eltjit._trace import Trace


class Gradient(Specializer):
    """From a function's arguments and then its results' gradients, the gradients of the wanted arguments."""

    def __init__(self, forward: Specializer, argument_count: int, wanted: tuple[int, ...]) -> None:
        super().__init__(forward._accuracy)
        self._forward, self._argument_count, self._wanted = forward, argument_count, wanted

    def _results(self, arguments: Sequence[Any], outs: Sequence[Any]) -> tuple[Trace, list[Geometry]]:
        trace, _ = self._forward._results(arguments[: self._argument_count], ())
        return trace, [one for position in self._wanted if (one := geometry_of(arguments[position]))]

    def _program(self, trace: Trace, layouts: Sequence[Layout | None]) -> tuple[Program, Tensors]:
        first_result = len(layouts) - len(self._wanted)
        program, tensors = self._forward._program(trace, layouts[:first_result])
        positions = [position for position, _ in tensors]
        backward = gradient(program, [positions.index(position) for position in self._wanted])
        results = [
            (first_result + at, tensors[positions.index(one)][1]) for at, one in enumerate(self._wanted)
        ]
        return backward, tensors + results

    def _reads(self, arguments: Sequence[Any]) -> Sequence[int]:
        count = self._argument_count
        return [*self._forward._reads(arguments[:count]), *range(count, len(arguments))]

    def _divert(self, arguments: Sequence[Any], keywords: dict[str, Any]) -> Any:
        return Differentiable.apply(self, *arguments)


class Differentiable(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, function: Specializer, *arguments: Any) -> Any:
        results = function(*arguments)
        context.function = function
        context.numbers = [None if isinstance(one, torch.Tensor) else one for one in arguments]
        context.save_for_backward(*(one for one in arguments if isinstance(one, torch.Tensor)))
        each = results if isinstance(results, tuple) else [results]
        context.results = [(one.shape, one.stride(), one.dtype) for one in each]
        return results

    @staticmethod
    def backward(context: Any, *gradients: Any) -> tuple[Any, ...]:
        function, saved = context.function, iter(context.saved_tensors)
        arguments = [next(saved) if number is None else number for number in context.numbers]
        needed = context.needs_input_grad[1:]
        key = (
            tuple(
                (one.dim(), one.dtype) if isinstance(one, torch.Tensor) else type(one) for one in arguments
            ),
            needed,
        )
        if key not in function._gradients:
            wanted = tuple(position for position in function._reads(arguments) if needed[position])
            function._gradients[key] = Gradient(function, len(arguments), wanted)
        backward = function._gradients[key]
        if any(0 in shape for shape, _, _ in context.results) and not any(one.numel() for one in gradients):
            return None, *(
                torch.zeros_like(one) if need else None for one, need in zip(arguments, needed, strict=True)
            )
        # A gradient is laid out as the tensor that it belongs to, which therefore must not overlap itself.
        for position in backward._wanted:
            if not is_dense(arguments[position].shape, arguments[position].stride()):
                arguments[position] = arguments[position].contiguous()
        given = [_laid_out(one, *result) for one, result in zip(gradients, context.results, strict=True)]
        found = dict(zip(backward._wanted, backward(*arguments, *given), strict=True))
        return None, *map(found.get, range(len(arguments)))


def _laid_out(tensor: Any, shape: Sequence[int], strides: Sequence[int], dtype: Any) -> Any:
    if tensor is not None and tensor.stride() == strides and tensor.dtype is dtype:
        return tensor.resolve_neg()
    made = torch.empty_strided(shape, strides, dtype=dtype, device="cpu")
    return made.zero_() if tensor is None else made.copy_(tensor)
