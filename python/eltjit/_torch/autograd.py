"""A kernel under PyTorch's autograd. The library derives its backward kernel, to any order."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import torch

from eltjit import _core
from eltjit._graph.kernels import Launch
from eltjit._graph.sizes import product
from eltjit._graph.walk import Access
from eltjit._program import compile, gradient
from eltjit._torch.memory import PYTORCH, TORCH_TYPES


def as_step(launch: Launch) -> Callable[..., Any]:
    """A function from the operands that the kernel loads to its one result."""
    step = _Step(launch)
    return torch.compiler.disable(lambda *operands: _Differentiable.apply(step, *operands)[0])  # type: ignore[no-any-return]


class _Step:
    """A kernel that allocates its results."""

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self._native = launch.native(launch.kernel, [*launch.loads, *launch.stores], has_tensors=True)
        self._backward: dict[object, _Step] = {}

    def __call__(self, operands: Sequence[Any]) -> tuple[Any, ...]:
        results = [*map(self._allocate, self.launch.stores)]
        self._native.run(*operands, *results, *self.launch.extents)
        return tuple(results)

    def backward(self, wanted: tuple[int, ...]) -> _Step:
        """From the operands and then the results' gradients, the gradients of the wanted operands."""
        if wanted not in self._backward:
            launch = self.launch
            program = gradient(launch.program, wanted)
            kernel = compile(program, accuracy=launch.accuracy, ties="split")
            stores = [access for position in wanted if (access := launch.loads[position])]
            self._backward[wanted] = _Step(
                dataclasses.replace(
                    launch,
                    program=program,
                    kernel=kernel,
                    loads=[*launch.loads, *launch.stores],
                    stores=stores,
                )
            )
        return self._backward[wanted]

    def _allocate(self, access: Access) -> Any:
        buffer = access.buffer
        made = PYTORCH.allocate(buffer.shape, buffer.strides, TORCH_TYPES[buffer.dtype])
        written = product(self.launch.space[axis] for axis, _ in access.address.steps)
        return made if written == product(buffer.shape) else made.zero_()


class _Differentiable(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, step: _Step, *operands: Any) -> Any:
        context.step = step
        context.numbers = [None if isinstance(one, torch.Tensor) else one for one in operands]
        context.save_for_backward(*(one if isinstance(one, torch.Tensor) else None for one in operands))
        return step(operands)

    @staticmethod
    def backward(context: Any, *gradients: Any) -> tuple[Any, ...]:
        step = context.step
        operands = [
            number if saved is None else saved
            for saved, number in zip(context.saved_tensors, context.numbers, strict=True)
        ]
        wanted = tuple(
            position for position, is_needed in enumerate(context.needs_input_grad[1:]) if is_needed
        )
        given = [_laid_out(one, access) for one, access in zip(gradients, step.launch.stores, strict=True)]
        found = dict(
            zip(wanted, _Differentiable.apply(step.backward(wanted), *operands, *given), strict=True)
        )
        return None, *map(found.get, range(len(operands)))


def _laid_out(tensor: Any, access: Access) -> Any:
    buffer = access.buffer
    dtype = TORCH_TYPES[buffer.dtype]
    if tensor.stride() == buffer.strides and tensor.dtype is dtype and _core.is_in_memory(tensor):
        return tensor
    return PYTORCH.allocate(buffer.shape, buffer.strides, dtype).copy_(tensor)
