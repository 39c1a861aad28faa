"""The backend on products, convolutions and indices; its `freezing`; and its names in the profiler."""

import copy

import pytest
import torch
import torch.nn.functional as F
from compiling import check, compiled, counting
from torch import nn
from torch.testing import assert_close

from eltjit._torch import libraries

CLOSE = {"rtol": 1e-4, "atol": 1e-4}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_decoders_step_is_all_kernels(dtype):
    def step(x, gain, up, down, keys, values, mask):
        h = F.linear(F.silu(F.linear(F.rms_norm(x, [32], gain), up)), down) + x
        return F.scaled_dot_product_attention(h.view(1, 4, 1, 8), keys, values, mask, enable_gqa=True)

    run, tolerance = compiled(step), 1e-4 if dtype is torch.float32 else 5e-2
    for length in (5, 11):
        shapes = [(1, 32), (32,), (48, 32), (32, 48), (1, 2, length, 8), (1, 2, length, 8), (1, 1, 1, length)]
        counts = check(
            step,
            *(torch.randn(one, dtype=dtype) / 4 for one in shapes),
            run=run,
            rtol=tolerance,
            atol=tolerance,
        )
        assert counts["eager_ops"] == 0


@pytest.mark.parametrize(("stride", "padding", "dilation"), [(1, 1, 1), (2, 2, 2), (3, 0, 1)])
def test_depthwise_convolutions_are_fused(stride, padding, dilation):
    def twice(x, weight, bias):
        return F.conv2d(
            F.conv2d(x, weight, bias, stride, padding, dilation, 19).relu(), weight, None, 1, 1, 1, 19
        )

    counts = check(twice, torch.randn(2, 19, 9, 14), torch.randn(19, 1, 3, 3), torch.randn(19), **CLOSE)
    assert counts["eager_ops"] == 0


@pytest.mark.parametrize(
    "function",
    [
        lambda x, i: F.embedding(i, x)[0],
        lambda x, i: x.gather(0, i[:, None]),
        lambda x, i: x[:, i],
        lambda x, i: x.index_select(0, i),
        lambda x, i: x.scatter(1, i[None], 1),
        lambda x, i: x.index_put((i,), x[0], True),
        lambda x, i: F.cross_entropy(x[:2], i),
        lambda x, i: torch.ops.aten.embedding_dense_backward(x[:2], i, 3, -1, False),
        lambda x, i: 7 // (i - 3),
    ],
)
def test_a_bad_index_or_divisor_is_treated_as_in_eager(function):
    def outcome(run, stray):
        try:
            return run(torch.eye(3), torch.tensor([1, stray])).tolist()
        except (IndexError, RuntimeError) as error:
            return type(error)

    run = compiled(function)
    with counting() as counts:
        for stray in (2, -1, 3, -4, 2**32 + 1, -(2**63)):
            mine, theirs = outcome(run, stray), outcome(function, stray)
            assert (
                mine is theirs
                if isinstance(theirs, type)
                else torch.allclose(torch.tensor(mine), torch.tensor(theirs))
            )
    assert counts["eager_ops"] == 0


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(3, 8, 3), nn.Conv2d(8, 8, 3, stride=2, groups=2)
        self.head, self.columns = nn.Linear(72, 20), nn.Parameter(torch.randn(20, 7))

    def forward(self, x):
        return self.head(self.second(self.first(x).relu()).flatten(1)) @ self.columns


def test_freezing_packs_weights_and_notices_new_ones():
    model, other, x = Network(), Network(), torch.randn(6, 3, 9, 9)
    run = compiled(model, options={"freezing": True})

    def compare(run=run, model=model):
        with torch.no_grad():
            assert_close(run(x), model(x), **CLOSE)

    compare()
    assert all(
        one in libraries._packed_weights() for one in (model.first.weight, model.head.weight, model.columns)
    )
    compare(torch.compile(other, backend="eltjit", options={"freezing": True}), other)
    model.load_state_dict(Network().state_dict())
    compare()
    run(x).sum().backward()
    torch.optim.Adam(model.parameters(), lr=0.1, fused=True).step()
    compare()
    model.head.weight = copy.deepcopy(other.head.weight)
    model.first.weight.data = torch.randn(8, 3, 3, 3)
    compare()


@pytest.mark.parametrize("prefers_onednn", [False, True])
def test_by_default_any_change_to_a_weight_is_seen(prefers_onednn, monkeypatch):
    monkeypatch.setattr(libraries, "_has_quicker_onednn", lambda: prefers_onednn)
    model, x = Network(), torch.randn(40, 3, 9, 9)
    run = compiled(model)
    with torch.no_grad(), torch.profiler.profile() as profile:
        for _ in range(2):
            assert_close(run(x), model(x), **CLOSE)
            model.head.weight.data.mul_(2)
    assert model.head.weight not in libraries._packed_weights()
    assert any("linear_pointwise" in one.name for one in profile.events()) == prefers_onednn


def test_the_profiler_shows_what_a_kernel_fuses():
    run, x = compiled(lambda x: (x * 2).tanh().sum(1)), torch.randn(3, 5)
    run(x)
    with torch.profiler.profile() as profile:
        run(x)
    assert "eltjit::mul+tanh+sum" in [one.name for one in profile.events()]
