"""@eltjit.jit on PyTorch's tensors, and under its autograd."""

import itertools
import operator

import numpy as np
import pytest
import torch
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

import eltjit

TYPES = [
    torch.bool,
    torch.uint8,
    torch.int32,
    torch.int64,
    torch.bfloat16,
    torch.half,
    torch.float,
    torch.double,
]


@eltjit.jit
def block(x, skip, gain):
    h = x + skip
    return eltjit.rms_norm(h, axis=-1, epsilon=1e-6) * gain, eltjit.softmax(h, axis=0)


def block_in_torch(x, skip, gain):
    h = x + skip
    return h * torch.rsqrt((h * h).mean(-1, keepdim=True) + 1e-6) * gain, h.softmax(0)


@pytest.mark.parametrize("function", [operator.add, operator.truediv, operator.ge])
def test_types_and_values_are_pytorchs(function):
    compiled, values = eltjit.jit(function), torch.arange(1, 20)
    others = [*(values.flip(0).to(dtype) for dtype in TYPES), *(values[3].to(dtype) for dtype in TYPES)]
    for dtype, y in itertools.product(TYPES, [*others, True, 3, 2.5, np.float64(2)]):
        x = values.to(dtype)
        assert_close(compiled(x, y), function(x, y))


def test_the_default_type_is_followed():
    function, x = eltjit.jit(eltjit.tanh), torch.arange(3)
    assert function(x).dtype is torch.float32
    torch.set_default_dtype(torch.float64)
    try:
        assert function(x).dtype is torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_strides_are_kept():
    x = torch.randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
    assert_close(block(x, 1, torch.ones(5)), block_in_torch(x, 1, torch.ones(5)))
    assert block(x, 1, 2)[0].stride() == x.stride()


@pytest.mark.parametrize("view", [lambda x: x, torch.t, lambda x: x[:, ::2], lambda x: x[0].expand(3, -1)])
def test_gradients(view):
    for length in range(5, 12):
        leaves = [torch.randn(4, length, requires_grad=True), torch.randn((), requires_grad=True)]
        leaves.append(torch.randn(view(leaves[0]).shape[-1], requires_grad=True))
        found = []
        for function in (block, block_in_torch):
            normal, shares = function(view(leaves[0]), *leaves[1:])
            found.append(torch.autograd.grad(normal.sum() + shares.square().sum(), leaves))
        assert_close(*found, rtol=1e-4, atol=1e-4)


def test_second_derivatives_and_mixed_arguments():
    function = eltjit.jit(lambda x, n, y, unused, k: (eltjit.tanh(x * y) * n * k, x > 0))
    x, y, unused = (torch.randn(shape, dtype=torch.double, requires_grad=True) for shape in [(2, 3), 3, 4])
    counts = torch.arange(3)
    assert not function(x, counts, y, unused, 0.5)[1].requires_grad
    assert torch.autograd.gradcheck(lambda x, y, z: function(x, counts, y, z, 0.5)[0], (x, y, unused))
    assert torch.autograd.gradgradcheck(lambda x, y: function(x, counts, y, unused, 0.5)[0], (x, y))


def test_the_gradient_of_nothing_is_zero():
    gain = torch.ones(3, requires_grad=True)
    block(torch.ones(0, 3), 1, gain)[0].sum().backward()
    assert not gain.grad.any()


def test_out_is_seen_by_autograd():
    double, x, factor = eltjit.jit(lambda x: x * 2), torch.ones(3, requires_grad=True), torch.ones(3)
    loss = (x * factor).sum()
    assert double(factor, out=factor) is factor
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises(ValueError, match="requires a gradient"):
        double(x, out=factor)
    with pytest.raises(ValueError, match="requires a gradient"):
        double(factor, out=x)
    with torch.no_grad():
        assert double(x, out=x).tolist() == [2, 2, 2]


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="device meta"):
        block(torch.ones(3, device="meta"), 1, 1)
    with pytest.raises(TypeError, match="no type torch.complex64"):
        block(torch.ones(3, dtype=torch.complex64), 1, 1)


def test_autograd_keeps_only_what_the_backward_kernel_reads():
    def sizes_kept(function, *operands):
        kept = []
        with torch.autograd.graph.saved_tensors_hooks(
            lambda one: kept.append(one.numel()) or one, lambda one: one
        ):
            eltjit.jit(function)(*operands)
        return sorted(kept)

    x, skip = (torch.randn(4, 64, requires_grad=True) for _ in "xy")
    assert sizes_kept(lambda a, b: (a + b).softmax(1), x, skip) == [256]
    assert sizes_kept(lambda a, b: eltjit.layer_norm(a) + b, x, skip) == [4, 4, 4, 256]


@pytest.mark.parametrize("reentrant", [False, True])
def test_the_first_call_may_be_checkpointed(reentrant):
    def plain(a):
        return (a.tanh() * a).softmax(1) * a

    x = torch.randn(4, 64, requires_grad=True)
    checkpoint(eltjit.jit(plain), x, use_reentrant=reentrant).sum().backward()
    assert_close(x.grad, torch.autograd.grad(plain(x).sum(), x)[0])


@pytest.mark.parametrize(
    "name",
    ["softmax", "log_softmax", "layer_norm", "rms_norm", "logsumexp", "variance", "cumsum", "reduce_prod"],
)
def test_second_derivatives_through_saved_results(name):
    function = eltjit.jit(lambda a, b: getattr(eltjit, name)(a * b, 1))
    operands = [torch.randn(shape, dtype=torch.double, requires_grad=True) for shape in ((2, 9), (9,))]
    assert torch.autograd.gradcheck(function, operands)
    assert torch.autograd.gradgradcheck(function, operands)
