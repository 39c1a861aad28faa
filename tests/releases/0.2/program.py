"""Frozen: a user's program that follows release 0.2's docs/python.md, and checks what it gets."""

import numpy as np
import torch

import eltjit
from eltjit import Desc, DType, Program


@eltjit.jit
def block(x, skip, gain):
    return eltjit.rms_norm(x + skip, axis=-1, epsilon=1e-6) * gain


def near(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4)


def arrays():
    x, skip, gain = np.arange(12, dtype="f4").reshape(3, 4), np.ones(4, "f4"), 2.0
    expected = (x + 1) / np.sqrt(((x + 1) ** 2).mean(-1, keepdims=True)) * 2
    y = block(x, skip, gain)
    assert y.dtype == np.float32 and block(np.asfortranarray(x), skip, gain).flags.f_contiguous
    near(y, expected)
    wide = np.empty((3, 4))
    assert block(x, skip, gain=gain, out=wide) is wide
    near(wide, expected)
    assert isinstance(block.explain(x, skip, gain), str)

    @eltjit.jit(accuracy="native")
    def several(x, bias=None):
        assert x.ndim == 2
        h = block(x, 0, 1) if bias is None else x + bias
        return (
            eltjit.softmax(h),
            eltjit.reduce_sum(x),
            eltjit.mean(x, axis=(0,)),
            eltjit.cast(x / 2, np.uint8),
        )

    shares, total, means, halves = several(x, None)
    near(shares.sum(-1), 1)
    assert (
        total.tolist() == [[66]] and means.tolist() == [[4, 5, 6, 7]] and halves[0].tolist() == [0, 0, 1, 2]
    )
    outs = tuple(map(np.empty_like, several(x, 1.0)))
    several(x, 1.0, out=outs)
    assert outs[1] == 66

    bits = eltjit.jit(lambda a: eltjit.select((a & 1) == 1, a << 1, eltjit.max(-a, -2)) // 2)
    assert bits(np.arange(5, dtype=np.int32)).tolist() == [0, 1, -1, 3, -1]
    assert eltjit.jit(lambda a: a + a)(np.array([200], np.uint8)).tolist() == [144]
    assert eltjit.jit(lambda a: eltjit.reduce_max(a))(np.zeros(0, "f4")).tolist() == [-np.inf]
    near(eltjit.jit(accuracy="fast")(lambda a: eltjit.gelu(a) + eltjit.leaky_relu(a))(x + 9), 2 * x + 18)
    near(eltjit.jit(lambda a: eltjit.log_softmax(a, axis=0) + eltjit.logsumexp(a, 0))(x), x)
    near(eltjit.jit(lambda a: eltjit.layer_norm(a))(x).std(-1), 1)
    try:
        block(x, np.ones(5, "f4"), gain)
    except ValueError:
        return
    raise AssertionError("shapes that do not broadcast were taken")


def tensors():
    x = torch.tensor([[1.0, 3.0, 3.0]], requires_grad=True)
    assert block(x.detach().bfloat16(), 1, 2).dtype is torch.bfloat16
    (slope,) = torch.autograd.grad(eltjit.jit(lambda a: eltjit.reduce_max(a * a))(x), x, create_graph=True)
    assert slope.tolist() == [[0, 3, 3]]
    assert torch.autograd.grad(slope.sum(), x)[0].tolist() == [[0, 1, 1]]


def programs():
    x, y = Desc(DType.f32, (1, 32, 2, 2), "nChw16c"), Desc(DType.f32, (1, 32), "nc")
    p = Program()
    p.output(x, eltjit.relu(p.input(x) * p.input(y)))
    data, scale = np.ones(x.bytes() // 4, "f4"), np.arange(32, dtype="f4")[None] - 1
    result, slopes = np.empty_like(data), np.empty_like(scale)
    eltjit.compile(p).run(data, scale, result.view(np.uint8))
    assert result[:3].tolist() == [0, 0, 1] and result[-1] == 30
    backward = eltjit.compile(eltjit.gradient(p, [0, 1]), ties="split")
    backward.run(data, scale, data, result, slopes)
    assert slopes[0, 2:].tolist() == [4] * 30

    line, q = Desc(DType.s64, [eltjit.dynamic(0)]), Program()
    q.output(line, q.index(0) * 2)
    doubled = torch.empty(3, dtype=torch.int64)
    eltjit.compile(q).run(doubled, extents=[3])
    assert doubled.tolist() == [0, 2, 4] and eltjit.cache_stats()["misses"] > 0
    eltjit.set_cache_capacity(1 << 24)


def backend():
    layers = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.LayerNorm(8), torch.nn.GELU())
    x = torch.randn(3, 4)
    result = torch.compile(lambda x: layers(x), backend="eltjit")(x)
    near(result.detach(), layers(x).detach())
    result.sum().backward()
    counts = eltjit.torch.stats()
    assert counts["fused_ops"] > counts["kernels"] > 0 and "eager_ops" in counts


arrays()
tensors()
programs()
backend()
