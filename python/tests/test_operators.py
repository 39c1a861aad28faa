"""Each operator of the backend's table against eager. One graph holds many, since tracing is slow."""

import math

import pytest
import torch
import torch.nn.functional as F
from compiling import assert_same, compiled, counting

from eltjit._torch import table, views

pytestmark = pytest.mark.slow
aten = torch.ops.aten

# Expressions of two 4x24 tensors. Those that eager refuses for a type are left out for it.
METHODS = """
    abs ceil cos erf exp expm1 floor isinf isnan log log10 log1p log2 logical_not bitwise_not neg
    reciprocal relu round rsqrt sgn sigmoid sign sin sqrt tanh trunc tril clone
    acos acosh asin asinh atan atanh cosh erfc exp2 sinh tan
"""
BINARY = """
    add sub mul div minimum maximum eq ne lt le gt ge logical_and logical_or logical_xor bitwise_and
    bitwise_or bitwise_xor clamp_min clamp_max atan2 hypot
"""
ELEMENTWISE = """
    x + 3; 2.5 - x; x * 0.1; x / 7; x.add(y, alpha=2); x + y[0].double(); x * y[0, 1].long(); x == 0.1
    x > 2; x // 3; x % -3; x.div(-3, rounding_mode='trunc'); x ** 2; x ** 3; x ** 0.5; x ** 1.5
    2 ** x[1].clamp(0, 5); x.clamp(0, 5) ** y.clamp(0, 3); x << 3; x >> 2; x.bitwise_left_shift(y & 3)
    x.bitwise_right_shift(y & 3); x.clamp(max=2); x.clamp(y, y + 1); torch.where(x > y, x, 1)
    x.masked_fill(y > 0, 1.5); x.triu(2); x.bool(); x.double(); x.bfloat16(); x.half()
    x.clamp(0, 99).masked_fill(x != x, 0).byte(); x.clamp(-99, 99).masked_fill(x != x, 0).int()
    torch.zeros_like(x); torch.ones_like(x); torch.full_like(x, 3); x.new_zeros(3); x.new_ones(3)
    x.new_full([3], 2); x + torch.arange(24); x[:, :5] * torch.arange(1, 2, 0.2); x + torch.zeros(1)
    x + torch.ones(1); torch.full([2], 7); torch.empty_like(x).copy_(y[0]); x.clone().fill_(2)
    x.clone().zero_(); x.fmod(3); x[1].copysign(y[1]); x[1] // y[1].clamp(1, 9); x % y[1].clamp(1, 9)
"""
ON_FLOATS = """
    F.hardsigmoid(x); F.hardswish(x); F.mish(x); F.silu(x); F.hardtanh(x); F.leaky_relu(x, 0.2)
    F.elu(x, 0.5); F.selu(x); F.softplus(x); F.softplus(x, 2, 5); F.gelu(x.clamp(-9, 9))
    F.gelu(x.clamp(-9, 9), approximate='tanh'); x.addcmul(y, y, value=0.5); x.addcdiv(y, y)
    x.clamp(-9, 9).lerp(y.clamp(-9, 9), 0.7); x % y; F.glu(x); aten.threshold_backward(y, x, 0)
    aten.sigmoid_backward(y, x); aten.tanh_backward(y, x); aten.silu_backward(y, x)
    aten.hardsigmoid_backward(y[0], x[0])
    aten.native_dropout_backward(x[0], y[0] > 0, 2.0); torch._foreach_mul([x, y], 3)[1]
    torch._foreach_norm([x, y])[0]; x.logsumexp(1); aten._safe_softmax(x, 1)
    F.batch_norm(x.contiguous(), y[0], y[1].abs(), y[2], y[3])
"""
# PyTorch's decompositions, which must hold for special values too.
DECOMPOSED = """
    x.fmax(y); x.fmin(y); x.frac(); x.heaviside(y); x.logaddexp(y); x.logaddexp2(y); x.logit(); x.logit(0.1)
    x.nan_to_num(); x.nansum(1); x.xlogy(y); torch.special.xlog1py(x, y); torch.special.entr(x); x.sinc()
    F.threshold(x, 0.5, 2); F.hardshrink(x); F.softshrink(x); F.celu(x, 0.5); F.logsigmoid(x)
    F.prelu(x, y[1, :1])
    F.huber_loss(x, y, reduction='none'); F.smooth_l1_loss(x, y, reduction='none')
    x.deg2rad(); x.rad2deg(); x.isposinf(); x.isneginf(); x.count_nonzero(1)
    x.roll(3, 1)
    x.renorm(2, 0, 1); x.dist(y); x.trace(); x.addr(y[:, 1], y[1]); x[:, 8:11].cross(y[:, :3], 1)
"""
REDUCTIONS = """
    x.sum(); x.sum(0); x.sum(-1, keepdim=True); x.sum(1, dtype=torch.float64); x.mean(1); x.amax(0)
    x.argmax(1); x.argmin(); x.t().argmax(); x.max(0)[1]; x.min(1)[0]; x.sign().prod(1); x.cumsum(0)
    x.cumsum(1)[:, ::2]; x.t().reshape(-1).cumsum(0); x.cumsum(1).sum(0)
    x.amin(1); x.max(); x.min(); x.any(1); x.all(); x.softmax(1); x.log_softmax(0); x.var(1)
    x.std(0, correction=0); x[:, :1].sum(1); torch.var_mean(x, 1)[1]; x.norm(dim=1); x.norm(1)
    torch.std_mean(x, 0)[0]
    x.norm(math.inf, 0); F.layer_norm(x, [24], y[0], y[1]); F.layer_norm(x, [4, 24])
    F.rms_norm(x, [24], y[0]); x[0, 0].softmax(0); x[0].expand(5, 24).sum(0)
"""
VIEWS = """
    x.t() + y.t(); x.transpose(0, 1)[3] * y[:, -1]; (x * y)[1:, -7::2] + y[0, 0]
    (x + y).reshape(6, 16).t() * y[0, 0]; x.unsqueeze(0).permute(2, 0, 1).squeeze() + y.t()
    torch.cat([x, y[:1], x * y]); torch.stack([x, y], -1); torch.cat([x[:, 12:], y[:, :12]], 1) * y
    sum(x.split(8, 1)); sum(y.split([4, 4, 16], 1)[:2]); sum(x.unbind()); x.detach() * aten.alias(y)
    x.t().reshape(-1) * y[0, 0]; x.select_scatter(y[0], 0, 1); x.slice_scatter(y[:, :3], 1, 2, 8, 2)
    x.flip(0, 1); x.repeat(2, 1, 3); x.diagonal(2) * y[0, 0]; x.unfold(1, 5, 3) * y[0, 0]
    x.diagonal_scatter(y[0, :4])
    torch.permute_copy(x, (1, 0))
"""
# `i` holds indices from 0 to 3, and `image` is x as 1x2x4x12.
INDEXED = """
    F.embedding(i, x); x.gather(0, i); x[i - 4]; x[i[0], i[1]]; x[:, i[0]]; x.index_select(0, i[0]); x.take(i)
    x.index_put((i[0, :1],), y[0]); x.scatter(0, i[:1], y); x.scatter(1, i, 1); F.pad(x, (1, -2, 3, 0))
"""
INDEXED_FLOATS = """
    F.max_pool2d(image, 3, 2, 1, ceil_mode=True); F.max_pool2d(image, 2, 1, dilation=2)
    F.avg_pool2d(image, 2)
    F.avg_pool2d(image, 3, 2, 1, True); F.avg_pool2d(image, 3, 2, 1, True, False)
    F.adaptive_avg_pool2d(image, (2, 3))
    F.pad(image, (2, 3, 1, 0), 'reflect'); F.pad(x, (2, 3), 'replicate'); x[1:2] @ y[1:].t(); y[1:] @ x[1]
    F.linear(x[1:3], y[1:], y[1, :3]); x[1].dot(y[1]); x[1:, None] @ y[1:, :, None]
    F.scaled_dot_product_attention(x[None, 1:, None], y[None, None, 1:], y[None, None, 1:], enable_gqa=True)
"""
INDEXED_WIDE = """
    x.scatter_add(0, i, y); x.index_put((i[0],), y[1], True); F.cross_entropy(x[1:], i[1:, 0], ignore_index=1)
    F.nll_loss(x, i[:, 0], y[1].abs(), reduction='none')
    aten.embedding_dense_backward(y, i[:, 0], 5, 1, False)
    F.interpolate(image, scale_factor=2); F.interpolate(image[..., 2:, :], scale_factor=4, mode='bilinear')
    aten.nll_loss_backward(y[1, 0], x, i[:, 0], None, 1, 2, y[1, 1])
"""
SPECIAL = [0.0, -0.0, 1, -1, 0.5, -2.5, 1e-30, 100, -100, math.inf, -math.inf, math.nan]
TYPES = [
    torch.float,
    torch.double,
    torch.bfloat16,
    torch.half,
    torch.long,
    torch.int,
    torch.int8,
    torch.uint8,
    torch.bool,
]
TOLERANCES = {torch.double: 1e-12, torch.float: 1e-5, torch.half: 4e-3, torch.bfloat16: 3e-2}


def split(text):
    return [one.strip() for one in text.strip().replace("\n", ";").split(";")]


def operands(dtype, is_strided):
    """With special values in the first row of x, which reductions by row then keep to themselves."""
    generator = torch.Generator().manual_seed(1)
    x, y = (torch.randn(4, 24, generator=generator, dtype=torch.double) * 2 for _ in "xy")
    if dtype.is_floating_point:
        x[0], y[0, 12:] = torch.tensor(SPECIAL * 2), torch.tensor(SPECIAL[::-1])
    else:
        x, y = ((one * (0.5 if dtype is torch.bool else 40)).long() for one in (x, y))
    x, y = x.to(dtype), y.to(dtype)
    if is_strided:
        x, y = x.t().contiguous().t(), y.repeat_interleave(2, 1)[:, ::2]
    return x, y


def function_of(expressions):
    return eval(
        f"lambda x, y: [{', '.join(expressions)}]", {"torch": torch, "F": F, "aten": aten, "math": math}
    )


def is_valid(expression, arguments):
    try:
        function_of([expression])(*arguments)
        with torch.device("meta"):
            function_of([expression])(*(one.to("meta") for one in arguments))
    except (RuntimeError, TypeError):
        return False
    return True


seen = set()


@pytest.mark.parametrize(
    ("dtype", "is_strided"),
    [*((dtype, at % 2 == 1) for at, dtype in enumerate(TYPES)), (torch.float, True)],
    ids=str,
)
def test_against_eager(dtype, is_strided, monkeypatch):
    monkeypatch.setenv("ELTJIT_VERBOSE", "1")
    translate = table.translate
    monkeypatch.setattr(
        table,
        "translate",
        lambda site, *more: seen.add(table.name_of(site.operator)) or translate(site, *more),
    )
    arguments = operands(dtype, is_strided)
    expressions = [f"x.{name}()" for name in METHODS.split()]
    expressions += [f"x.{name}(y)" for name in BINARY.split()]
    expressions += split(ELEMENTWISE) + split(REDUCTIONS) + split(VIEWS)
    expressions += split(ON_FLOATS) if dtype.is_floating_point else []
    indexed = split(INDEXED) + (split(INDEXED_FLOATS) if dtype.is_floating_point else [])
    indexed += split(INDEXED_WIDE) if dtype in (torch.float, torch.double) else []
    names = "(y > 0) * 2 + (y > 1), x.reshape(1, 2, 4, 12)"
    expressions += [f"(lambda i, image: {one})({names})" for one in indexed]
    expressions = [one for one in expressions if is_valid(one, arguments)]
    assert len(expressions) > 100
    function = function_of(expressions)
    with counting() as counts:
        results = compiled(function)(*arguments)
    faults = []
    for expression, actual, expected in zip(expressions, results, function(*arguments), strict=True):
        tolerance = (
            max(TOLERANCES.get(one, 0) for one in (dtype, expected.dtype)) * expected.is_floating_point()
        )
        try:
            assert_same(actual, expected, rtol=tolerance, atol=tolerance)
        except AssertionError as fault:
            faults.append(f"{expression}: {fault}")
    assert not faults, "\n".join(faults)
    # Divisions that round each step to 16 bits, and negative numbers that a byte cannot hold.
    assert counts["eager_ops"] == {torch.bfloat16: 3, torch.half: 3, torch.uint8: 3}.get(dtype, 0)


@pytest.mark.parametrize("dtype", [torch.float, torch.double, torch.bfloat16], ids=str)
def test_decompositions_against_eager(dtype):
    arguments, tolerance = operands(dtype, False), TOLERANCES[dtype]
    expressions = [one for one in split(DECOMPOSED) if is_valid(one, arguments)]
    assert len(expressions) > 30
    function, faults = function_of(expressions), []
    for expression, actual, expected in zip(
        expressions, compiled(function)(*arguments), function(*arguments), strict=True
    ):
        if not torch.allclose(actual.double(), expected.double(), tolerance, tolerance, equal_nan=True):
            faults.append(expression)
    assert not faults


def test_every_operator_of_the_table_was_tried():
    if not seen:
        pytest.skip("the comparisons did not run")
    elsewhere = {"native_dropout", "norm", "convert_element_type", "fma", "as_strided", "empty", "new_empty"}
    elsewhere |= {"_native_batch_norm_legit", "_native_batch_norm_legit_functional", "native_group_norm"}
    # These share their entries with others.
    elsewhere |= {name for name in table.TABLE if name.endswith(("_copy", "_pad1d", "_pad2d", "_pad3d"))}
    elsewhere |= {"addmv", "baddbmm", "convolution"}
    assert (table.TABLE.keys() | views.VIEWS.keys()) - seen <= elsewhere


BACKWARD = """
    F.gelu(x); F.gelu(x, approximate='tanh'); F.elu(x); F.hardsigmoid(x); F.hardswish(x); F.hardtanh(x)
    F.mish(x); F.leaky_relu(x); F.softplus(x); F.silu(x); x.relu(); x.tanh(); x.sigmoid(); x.softmax(1)
    x.log_softmax(0); F.layer_norm(x, [24], y[0], y[1])
    F.group_norm(x.view(2, 6, 8), 3, y[0, :6], y[1, :6]); F.mse_loss(x, y)
    F.batch_norm(x, y[2].detach().clone(), y[3].detach().abs(), y[0], y[1], True); x.maximum(y); x.amax(1)
    x.var(0); F.binary_cross_entropy_with_logits(x, y.sigmoid()); torch.cat([x, y * y]); x.abs() ** y
"""


def test_backward_against_eager():
    expressions = split(BACKWARD)
    function = function_of([f"(lambda x, y: {one})(x[{at}], y[{at}])" for at, one in enumerate(expressions)])
    x, y = ([torch.randn(4, 24, dtype=torch.double, requires_grad=True) for _ in expressions] for _ in "xy")
    found = []
    for one in (compiled(function), function):
        results = one(x, y)
        loss = sum(
            (result * torch.linspace(-1, 2, result.numel()).view(result.shape)).sum() for result in results
        )
        gradients = torch.autograd.grad(loss, x + y, materialize_grads=True)
        found.append(
            dict(zip(expressions, zip(results, gradients, gradients[len(x) :], strict=False), strict=True))
        )
    torch.testing.assert_close(*found)
