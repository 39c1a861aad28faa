"""Where compilers are known to change eager's answers. Each test stands for a kind of fault."""

import math

import pytest
import torch
import torch.nn.functional as F
from compiling import assert_same, check, compiled, counting
from torch import tensor
from torch.utils.checkpoint import checkpoint

EXACT = {"rtol": 0, "atol": 0}


def fused(function, *arguments, **tolerances):
    """Eager's result, from kernels alone."""
    counts = check(function, *arguments, **(tolerances or EXACT))
    assert counts["kernels"] > 0 == counts["eager_ops"]
    return function(*arguments)


@pytest.mark.parametrize("length", [5, 1 << 20])
def test_a_symbolic_extent_that_is_guarded_to_be_one(length):
    function = compiled(lambda x, y: x[::4] + y, dynamic=True)
    assert function(tensor([1.0, 2, 3]), torch.zeros(length)).eq(1).all()
    x = torch.arange(4.0 * length)
    assert_same(function(x, torch.zeros(length)), x[::4].contiguous())


@pytest.mark.parametrize("number", [16777217, 123456789, -(2**62) - 1])
def test_integer_constants_are_exact(number):
    is_equal, filled = fused(
        lambda x: (x == number, torch.full_like(x, number)), tensor([number, number - 1])
    )
    assert (is_equal.tolist(), filled[0].item()) == ([True, False], number)


def test_bounds_outside_an_integer_type():
    x = tensor([1, 50, 100], dtype=torch.uint8)
    for function in (lambda x: x.clamp(0, 256), lambda x: x.clamp(-1, 60), lambda x: F.hardtanh(x, 0, 300)):
        try:
            function(x)
        except RuntimeError:
            with pytest.raises(RuntimeError):
                compiled(function)(x)
        else:
            check(function, x)


def test_an_operand_of_rank_zero_is_narrowed():
    assert fused(torch.minimum, tensor([200], dtype=torch.uint8), tensor(257)).item() == 1
    assert fused(lambda x: x % 0.1, tensor([3.0]).half()).item() == pytest.approx(0.0007, abs=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_logarithms_are_exact_at_powers_of_their_base(dtype):
    powers = torch.arange(11, dtype=dtype)
    assert_same(fused(lambda x: x.log2().floor(), 2 ** (powers * 3)), powers * 3)
    assert_same(
        compiled(lambda x: x.log10().floor())(tensor([10**n for n in range(11)], dtype=dtype)), powers
    )


def test_a_clone_starts_its_own_storage():
    def function(m):
        y = m.clone()
        y[0] = -1
        return y.fill_diagonal_(0)

    run = compiled(function)
    for m in torch.arange(27.0).view(3, 3, 3)[[1, 0, 2]]:
        assert_same(run(m), function(m))
    assert not run(torch.arange(18.0).view(2, 3, 3)[1]).diagonal().any()


def test_a_storage_offset_that_changes():
    def function(x):
        return x.as_strided((2,), (1,), 3) * 2

    run = compiled(function)
    for start in (2, 0, 1):
        x = torch.arange(9.0)[start : start + 6]
        assert_same(run(x), function(x))


def read_then_write(whole, part):
    result = part * 2
    whole.add_(100)
    return result


def write_then_read(whole, part):
    whole.add_(100)
    return part * 2


@pytest.mark.parametrize("function", [read_then_write, write_then_read])
def test_arguments_that_overlap_only_in_a_later_call(function):
    run = compiled(function)
    run(torch.arange(4.0), torch.arange(2.0))
    mine, theirs = torch.arange(4.0), torch.arange(4.0)
    assert_same((run(mine, mine[:2]), mine), (function(theirs, theirs[:2]), theirs))


def test_a_write_through_a_broadcast():
    def function(x):
        y = (x * 2).expand(2, 3)
        y[1:] += 1
        return y + 0

    check(function, torch.arange(3.0))


def test_a_view_of_a_mutated_input_with_gaps():
    def function(x):
        half = x.chunk(2)[-1]
        x.masked_fill_(x > 2, 9)
        return half

    assert compiled(function)(torch.arange(8)[::2]).tolist() == [9, 9]


def test_an_operator_that_returns_its_input():
    x = torch.ones(4)
    assert compiled(lambda x: x.dequantize() * 2)(x).tolist() == [2] * 4
    assert x.tolist() == [1] * 4


def test_saved_views_keep_their_version_counter():
    layer, x = torch.nn.Linear(2, 1), torch.ones(2, 3, 2)
    loss = compiled(lambda x: layer(x))(x).sum()
    x.mul_(10)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_results_that_look_alike_stay_apart():
    def function(x):
        y = x * 2
        return y.detach()[1:], y.view(-1), x.exp().t(), x.exp().t()

    x = torch.ones(4, 1, requires_grad=True)
    check(function, x)
    assert torch.autograd.grad(compiled(function)(x)[1].sum(), x)[0].eq(2).all()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: torch.cat([x[:0], x], out=x),
        lambda x: x[1:].add_(x[:-1]),
        lambda x: x.__setitem__(slice(1, None), x[:-1]),
    ],
)
def test_a_write_over_an_operand_is_refused_as_in_eager(function):
    for run in (function, compiled(function, fullgraph=False)):
        with pytest.raises(RuntimeError, match="single memory location"):
            run(torch.rand(8))


def test_a_write_beside_an_operand_is_fused():
    def function(x):
        x[:4] += x[4:]

    assert check(function, torch.rand(8))["kernels"] > 0


def test_one_seed_gives_one_mask_in_any_graph():
    function = compiled(lambda x: F.dropout(x.t()).unflatten(0, (2, 2)).sum(1))
    x = torch.rand(8, 4).add(1).requires_grad_()
    with counting() as counts:
        result = checkpoint(function, x, use_reentrant=True)
        result.sum().backward()
    assert counts["eager_ops"] == 0
    assert_same((x * x.grad).t().unflatten(0, (2, 2)).sum(1).contiguous(), result.contiguous())


def test_subnormals_are_kept():
    logarithms = fused(lambda x: x.softmax(0).log(), tensor([0.0, -90]), rtol=1e-5, atol=0)
    assert logarithms[1].item() == pytest.approx(-90)
    copy, is_positive = fused(lambda x: (x.clone(), x > 0), tensor([1e-39], dtype=torch.bfloat16))
    assert copy.item() > 0 and is_positive.item()


def test_options():
    x = torch.randn(9)
    assert_same(compiled(torch.tanh, options={"accuracy": "fast"})(x), x.tanh(), rtol=1e-3, atol=1e-3)
    with pytest.warns(UserWarning, match=r"ignores the options \['acuracy'\]"):
        compiled(lambda x: x + 1, options={"acuracy": "fast"})(x)
    with pytest.raises(RuntimeError, match="accuracy must be one of"):
        compiled(lambda x: x + 1, options={"accuracy": "best"})(x)


@pytest.mark.parametrize("scale", [1e20, 1e-25])
def test_moments_out_of_range(scale):
    deviation = fused(lambda x: x.std(), tensor([1.0, 2, 3]) * scale, rtol=1e-6, atol=0)
    assert deviation.item() == pytest.approx(scale, rel=1e-6, abs=0)


@pytest.mark.parametrize("count", [3, 1000])
def test_moments_of_equal_values(count):
    def function(x):
        return F.group_norm(x, 1), F.layer_norm(x, [count]), F.instance_norm(x), x.var(), x.std(2)

    assert not any(one.any() for one in compiled(function)(torch.full((1, 1, count), 30000.3)))


@pytest.mark.parametrize(
    "function",
    [lambda x: x.softmax(0), lambda x: x**-1, lambda x: x.masked_fill(x > 1, 1000), lambda x: x // 0],
)
def test_eagers_errors_are_raised(function):
    x = tensor([1, 2], dtype=torch.int8)
    with pytest.raises(RuntimeError) as eagers:
        function(x)
    with pytest.raises(RuntimeError) as ours:
        compiled(function)(x)
    assert str(eagers.value) in str(ours.value)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear"])
def test_resizing_picks_eagers_pixels(mode):
    def function(x):
        return F.interpolate(x, scale_factor=1.25, mode=mode)

    check(function, tensor([[[[1.0, 2, 3]]]]))
    check(function, torch.randn(2, 3, 5, 7))


def test_a_type_that_pytorch_predicts_wrongly():
    def function(x, *vectors):
        return torch.ops.aten._batch_norm_with_update(x, *vectors, 0.1, 1e-5)[0] * 2

    check(
        function,
        torch.randn(4, 3, 5).bfloat16(),
        *torch.rand(4, 3).bfloat16().clone().unbind(),
        rtol=0.03,
        atol=0.03,
    )


def test_booleans_and_signed_zeros():
    assert fused(lambda b: torch.add(b, b, alpha=-1), tensor([True])).item() is True
    assert fused(lambda x: 1 / x.relu(), tensor([-0.0])).item() == -math.inf


def test_a_long_chain_of_views():
    def function(x):
        for _ in range(1000):
            x = x.t()
        return x + 1

    assert check(function, torch.randn(3, 4))["kernels"] == 1
