"""Generated functions of tensors: plain, decorated, and through the backend."""

import dataclasses
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from compiling import compiled, counting
from generating import Forms, Writer, for_each

import eltjit


def tame(x):
    """Whole numbers, which add up exactly in any order."""
    return torch.where(x.float().abs() < 4, x.float().trunc(), 1).to(x.dtype)


def castable(x):
    """C defines a conversion to an integer only within its range."""
    return torch.where(x.float().abs() < 100, x, torch.zeros_like(x))


def sizable(y):
    """Where a quotient overflows, eager's remainder depends on the element's place in its vector."""
    return torch.where(y.float().abs() < 1e-10, torch.zeros_like(y), y)


class PyTorch:
    types = ["bool", "uint8", "int8", "int32", "int64", "float16", "bfloat16", "float32", "float64"]
    steps = [2]
    permute = staticmethod(torch.permute)

    @staticmethod
    def scope():
        return {"torch": torch, "F": F, "math": math, "tame": tame, "castable": castable, "sizable": sizable}

    @staticmethod
    def array(values, dtype):
        return torch.tensor(np.array(values)).to(getattr(torch, dtype))

    @staticmethod
    def type_text(name):
        return f"torch.{name}"

    @staticmethod
    def to_numpy(value):
        return (value.detach().double() if value.is_floating_point() else value.detach()).numpy()

    @staticmethod
    def epsilon(value):
        return value.is_floating_point() and torch.finfo(value.dtype).eps

    @staticmethod
    def is_suitable(value):
        return isinstance(value, torch.Tensor) and value.numel() < 3000 and value.dim() < 7

    @staticmethod
    def sharing(values):
        memories = [one.untyped_storage().data_ptr() if one.numel() else -at for at, one in enumerate(values)]
        return [memories.index(memory) for memory in memories]


VIEWS = """
    {x}[{index}]; {x}[{index}]; {x}[{index}]; {x}[{index}]; {x}.«transpose movedim»({axis}, {other})
    {x}.reshape({shape}); {x}.«flatten clone contiguous squeeze detach tril»(); {x}.expand(2, *{x}.shape)
    {x}.«unsqueeze flip»({axis}); {x}.chunk(2, {axis})[-1]; {x}.unbind({axis})[0]
    torch.cat([{x}, {x} * 2], {axis}); torch.stack([{x}, {x}], {axis}); torch.zeros_like({x})
    torch.full_like({x}, {k}); {x} + torch.arange({x}.shape[-1]); {x}.repeat_interleave(2, {axis})
    {x}[{index}] = {k}; {x}[{index}] = {y}.clone()
"""
WRITES = """
    {x}[{index}] += {k}; {x}[1:] += {x}[:-1].clone(); {x} += {y} * 1; {x} *= {k}; {x} -= {y} * {k}
    _ = {x}.zero_(); _ = {x}.copy_({y}.clone())
"""
FORMS = Forms(
    views=VIEWS + WRITES,
    exact="""
        {x} «+ - * / // & | ^ << >> < <= == != + - *» {y}; {x} % sizable({y}); {x} «+ - * // & << > ==» {k}
        {x} % ({k} if abs({k}) > 1e-10 else 0); {k} «- <=» {x}; {k} % sizable({x}); «- ~»{x}; {x} ** 2
        {x}.«abs sign square floor ceil trunc round isnan isinf logical_not relu reciprocal float bool all»()
        torch.maximum({x}, {y}) + 0; {x}.clamp({k}, 100) + 0; {x}.clamp(max={k}) + 0; F.hardtanh({x})
        torch.where({y} > 0, {x}, {k}); torch.where({x} > {y}, {y}, {z}); torch.where({x} > 0, 1.0, 0.5)
        castable({x}).to({type}); {x} * (k0 + k1); {x}.masked_fill({y} > 0, {k}); torch.logical_or({x}, {y})
        torch.div({x}, {y}, rounding_mode='trunc'); torch.add({x}, {y}, alpha=-1)
        {x}.amax({axis}, {keep}) + 0; {x}.min() + 0; {x}.any({axis}); ({x} > 0).sum()
        {x}.«argmax argmin»({axis}, {keep}); {x}.argmax(); tame({x}).cumsum({axis}) + 0
        tame({x}).sum({axes}, keepdim={keep}) + 0; _ = {x}.masked_fill_({y} > 0, {k})
    """,
    rounded="""
        {x}.«exp expm1 log log2 log10 log1p tanh sin cos erf sigmoid rsqrt sqrt»()
        F.«silu mish softplus elu hardswish hardsigmoid leaky_relu»({x})
        {x} «** /» {k}; {x} ** {y}; {k} / {x}; {x}.«softmax log_softmax logsumexp»({axis})
        tame({x}).mean({axes}); tame({x}).var({axis}); tame({x}).std({axes}, keepdim={keep})
    """,
    smooth="""
        {x} «+ *» {y}; {x} - {k} * {y}; {x} / (1 + {y} * {y}); {x}.tanh(); F.«gelu silu»({x})
        {x}.cumsum({axis}); {x}.cos().prod({axis}, keepdim={keep})
        {x}.sum({axis}, keepdim={keep}); {x} - {x}.mean({axes}, keepdim=True); {x}.var({axes}, correction=0)
        {x}.«softmax log_softmax logsumexp»({axis}); {x} @ {x}.mT / 8; ({x} ** 2 + 1).sqrt()
        {x}[..., None] * {y}[..., None, :]; F.layer_norm({x}, {x}.shape[-1:], eps=0.1)
        F.group_norm({x}, 1, eps=0.1); torch.lerp({x}, {y}, 0.3); F.softplus({x}, 2)
    """,
)


def with_gradients(writer, seed, shape=None):
    arguments = writer.arguments(seed, shape)
    return [one.requires_grad_() if position < 2 else one for position, one in enumerate(arguments)]


def compare_gradients(writer, outcomes):
    found = []
    for results, arguments in outcomes:
        assert [one.requires_grad for one in results] == [one.requires_grad for one in outcomes[1][0]]
        # The first result is often left out, as an unused one must not matter.
        try:
            losses = [
                (one * one.detach().cos()).sum() for one in results[len(results) > 2 :] if one.requires_grad
            ]
            found.append(
                torch.autograd.grad(sum(losses), arguments[:2], materialize_grads=True) if losses else ()
            )
        except RuntimeError as error:  # Eager needs a value that has been changed in place.
            assert "inplace" in str(error)
            return
    for mine, theirs in zip(*found, strict=True):
        if theirs.isfinite().all():
            writer.assert_close(mine, theirs, True)


def overlapping(writer):
    first, _, *rest = writer.arguments(0)
    second = (
        first.as_strided(_.shape, _.stride(), 0)
        if _.dtype is first.dtype and _.untyped_storage().size() <= first.untyped_storage().size()
        else _
    )
    return [first, second, *rest]


def test_decorated_functions(seeds):
    fused = []

    def check(seed, note):
        note(writer := Writer(seed, PyTorch))
        plain = writer.write(FORMS)
        decorated = eltjit.jit(plain)
        for data in range(2):
            writer.compare(plain, decorated, lambda data=data: writer.arguments(data))
        writer.compare(plain, decorated, lambda: overlapping(writer))
        if writer.is_smooth and (
            outcomes := writer.compare(plain, decorated, lambda: with_gradients(writer, 0))
        ):
            compare_gradients(writer, outcomes)
        fused.append("as it is written" not in decorated.explain(*writer.arguments(0)))

    for_each(seeds(150), check)
    assert np.mean(fused) > 0.8


def compare_compiled(writer, plain, run, has_gradients, is_dynamic):
    shapes = [writer.shape, [extent + 2 * (extent > 1) for extent in writer.shape]][: 1 + is_dynamic]
    for shape in shapes:
        if not has_gradients:
            writer.compare(plain, run, lambda shape=shape: writer.arguments(0, shape))
        elif outcomes := writer.compare(plain, run, lambda shape=shape: with_gradients(writer, 0, shape)):
            compare_gradients(writer, outcomes)
    if not has_gradients:
        writer.compare(plain, run, lambda: overlapping(writer))


def test_compiled_graphs(seeds):
    def check(seed, note):
        note(writer := Writer(seed, PyTorch))
        writer.takes_any_error = True  # Dynamo has its own for those that it meets while tracing.
        has_gradients, is_dynamic = writer.is_smooth and seed % 3 > 0, seed % 4 == 0
        # A leaf that requires a gradient cannot be written, so most functions with writes would only fail.
        plain = writer.write(dataclasses.replace(FORMS, views=VIEWS) if has_gradients else FORMS)
        run = compiled(plain, fullgraph=False, dynamic=is_dynamic)
        try:
            compare_compiled(writer, plain, run, has_gradients, is_dynamic)
        except Exception as refusal:
            if isinstance(refusal, AssertionError):
                raise
            # It must be PyTorch's own, before any backend sees a graph. So must the loss of unused work.
            run = compiled(plain, backend="aot_eager", fullgraph=False, dynamic=is_dynamic)
            with pytest.raises(type(refusal)):
                compare_compiled(writer, plain, run, has_gradients, is_dynamic)

    with counting() as counts:
        for_each(seeds(60), check)
    assert counts["fused_ops"] > 3 * counts["eager_ops"]
