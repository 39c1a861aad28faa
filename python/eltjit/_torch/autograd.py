"""A kernel under PyTorch's autograd. The library derives its backward kernel, to any order."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from eltjit import _core
from eltjit._core import Desc, DType
from eltjit._graph.kernels import Launch
from eltjit._graph.sizes import Sizes, hint, product
from eltjit._graph.walk import Access
from eltjit._program import Program, compile, differentiate
from eltjit._torch.memory import PYTORCH, TORCH_TYPES
from eltjit._types import SIZES


def as_step(launch: Launch) -> Callable[..., Any]:
    """A function from the operands that the kernel loads to its one result."""
    loads, stores = ([_Tensor.of(one, launch) for one in group] for group in (launch.loads, launch.stores))
    step = _Step(launch, launch.program, loads, stores)
    return torch.compiler.disable(lambda *operands: step(operands)[0])  # type: ignore[no-any-return]


class _Tensor(NamedTuple):
    """An argument of a kernel."""

    dtype: DType = DType.u8
    shape: Sizes = ()
    strides: Sizes = ()
    is_whole: bool = True  # Whether the kernel reaches every element.
    is_number: bool = False
    offset: int = 0  # In bytes.

    @staticmethod
    def of(access: Access | None, launch: Launch) -> _Tensor:
        if access is None:
            return _Tensor()
        buffer = access.buffer
        is_whole = product(launch.space[axis] for axis, _ in access.address.steps) == product(buffer.shape)
        offset = hint(launch.offsets([access])[0])
        return _Tensor(
            buffer.dtype, buffer.shape, buffer.strides, is_whole, buffer.number is not None, offset
        )

    @staticmethod
    def saved(desc: Desc, launch: Launch) -> _Tensor:
        count = desc.bind([*map(hint, launch.extents)]).bytes() // SIZES[desc.type]
        return _Tensor(desc.type, (count,), (1,))

    def new(self) -> Any:
        made = PYTORCH.allocate(self.shape, self.strides, TORCH_TYPES[self.dtype])
        return made if self.is_whole else made.zero_()

    def laid_out(self, gradient: Any) -> Any:
        """None stands for zeros."""
        if gradient is None:
            return self.new().zero_()
        fits = gradient.stride() == self.strides and gradient.dtype is TORCH_TYPES[self.dtype]
        return gradient if fits and _core.is_in_memory(gradient) else self.new().copy_(gradient)


class _Step:
    """A kernel that allocates its results."""

    def __init__(self, launch: Launch, program: Program, loads: list[_Tensor], stores: list[_Tensor]) -> None:
        self.launch, self.program, self.loads, self.stores = launch, program, loads, stores
        self.kernel = compile(program, accuracy=launch.accuracy, ties="split")
        operands = [(one.is_number, one.offset) for one in (*loads, *stores)]
        self._native = _core.Launch(self.kernel, operands, launch.is_large(), True)
        self.derivative = functools.cache(lambda wanted: _Derivative(self, wanted))

    def __call__(self, operands: Sequence[Any]) -> tuple[Any, ...]:
        wanted = tuple(at for at, one in enumerate(operands) if getattr(one, "requires_grad", False))
        if not wanted or not torch.is_grad_enabled():
            return self.run(operands)
        return _Differentiable.apply(self.derivative(wanted), *operands)[: len(self.stores)]  # type: ignore[no-any-return]

    def run(self, operands: Sequence[Any]) -> tuple[Any, ...]:
        results = [one.new() for one in self.stores]
        self._native.run(*operands, *results, *self.launch.extents)
        return tuple(results)


class _Derivative:
    """A step again, with the further results that it saves, and the step that goes back from those."""

    def __init__(self, step: _Step, wanted: tuple[int, ...]) -> None:
        self.wanted, self.outputs, launch = wanted, len(step.stores), step.launch
        forward, backward, descs = differentiate(step.program, wanted)
        results = [*step.stores, *(_Tensor.saved(one, launch) for one in descs)]
        self.forward = _Step(launch, forward, step.loads, results) if descs else step
        gradients = [step.loads[at] for at in wanted]
        self.backward = _Step(launch, backward, [*step.loads, *results, *step.stores], gradients)
        self.is_read = [self.backward.kernel.reads(at) for at in range(len(step.loads) + len(results))]


class _Differentiable(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, derivative: _Derivative, *operands: Any) -> Any:
        results = derivative.forward.run(operands)
        kept = [
            one if is_read else None
            for one, is_read in zip((*operands, *results), derivative.is_read, strict=True)
        ]
        context.derivative = derivative
        context.numbers = [None if isinstance(one, torch.Tensor) else one for one in kept]
        context.save_for_backward(*(one if isinstance(one, torch.Tensor) else None for one in kept))
        context.set_materialize_grads(False)
        return results

    @staticmethod
    def backward(context: Any, *gradients: Any) -> tuple[Any, ...]:
        derivative = context.derivative
        kept = [
            number if one is None else one
            for one, number in zip(context.saved_tensors, context.numbers, strict=True)
        ]
        # Only a second derivative sends gradients to the saved results.
        if any(one is not None for one in gradients[derivative.outputs :]):
            derivative = derivative.forward.derivative(derivative.wanted)
            if derivative.forward is not context.derivative.forward:
                raise RuntimeError("eltjit has not saved what this second derivative needs")
        given = [
            one.laid_out(gradient)
            for one, gradient in zip(derivative.forward.stores[: derivative.outputs], gradients, strict=False)
        ]
        found = dict(zip(derivative.wanted, derivative.backward([*kept, *given]), strict=True))
        return None, *map(found.get, range(len(derivative.forward.loads)))
