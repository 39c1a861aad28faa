"""The backend's promises: fusion, mutation, aliasing, dynamic shapes, random numbers and threads."""

import math
import os
import subprocess
import sys

import pytest
import torch
import torch.nn.functional as F
from compiling import assert_same, check, compiled, counting
from torch import randn

import eltjit


def test_a_scalar_is_not_frozen_into_the_kernel():
    function = compiled(lambda x, limit: x.clamp(max=limit))
    for limits in ([3, 5, 7], [3.5, 5.5, 7.5]):
        assert [function(torch.tensor([10.0]), limit).item() for limit in limits] == limits


def test_a_mutation_is_not_seen_too_early():
    def function(x):
        y = torch.log(x)
        x.log_()
        return y

    x = torch.tensor([3.0])
    assert compiled(function)(x).item() == pytest.approx(math.log(3)) == x.item()


def test_output_strides():
    assert compiled(lambda x: x.tanh() + 1)(randn(6, 5).t()).stride() == (1, 5)


def test_integers_wrap_and_truncate():
    function = compiled(lambda byte, x, y: ((byte + byte).int(), x.to(torch.uint8), y.bool()))
    results = function(torch.tensor([128], dtype=torch.uint8), torch.tensor([1.7]), torch.tensor([0.4]))
    assert [result.item() for result in results] == [0, 1, True]


def test_integer_division_by_zero_still_raises():
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        compiled(lambda x, y: x // y + 1)(torch.tensor([1]), torch.tensor([0]))


def residual_norm(x, skip, gain):
    h = x + skip
    return h, h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6) * gain


def rotary(x, cosine, sine):
    x = x.view(2, 5, 4, 8).transpose(1, 2)
    return x * cosine + torch.cat([-x[..., 4:], x[..., :4]], -1) * sine


def shuffle(x):
    return x.relu().view(2, 3, 4, 5).transpose(1, 2).reshape(2, 12, 5) + 1


ONE_KERNEL = [
    (residual_norm, [(2, 5, 16), (2, 5, 16), (16,)]),
    (rotary, [(2, 5, 32), (5, 8), (5, 8)]),
    (shuffle, [(2, 12, 5)]),
    (lambda x, mask: (x / 8 + mask).softmax(-1), [(2, 3, 7, 7), (7, 7)]),
    (lambda x, w, b: F.silu(F.group_norm(x, 2, w, b)), [(2, 6, 3, 5), (6,), (6,)]),
    (lambda x: (x.exp().sum(0), x.exp().amax(0), x.exp() * 2), [(9, 20)]),
    (lambda x: F.silu(x.chunk(2, -1)[0]) * x.chunk(2, -1)[1], [(3, 40)]),
]


@pytest.mark.parametrize(("function", "shapes"), ONE_KERNEL)
def test_fuses_into_one_kernel(function, shapes):
    counts = check(function, *map(randn, shapes))
    assert (counts["kernels"], counts["eager_ops"]) == (1, 0)


def swap(x, y):
    kept = x.clone()
    x.copy_(y)
    y.copy_(kept)


def mutate_between_reads(x, y):
    before = x * 2
    x.add_(1)
    y[1:].mul_(y[:-1].clone())
    return before @ x, x, x[0]


def transpose_in_place(x, y):
    x.copy_(x.t() + y)
    return y.diagonal()


def aliases(x, y):
    z = x + y
    return z, z.t(), z[1], z.clone(), x.view(-1), x.clone(), (x @ y).unfold(0, 2, 1), z


def reuses_memory(x, y):
    z = x @ y
    diagonal = z.diagonal()
    w = z.exp() @ y
    return (w + w.t()) @ x, diagonal * 2


@pytest.mark.parametrize("function", [swap, mutate_between_reads, transpose_in_place, aliases, reuses_memory])
def test_mutation_and_aliasing(function):
    check(function, randn(5, 5) / 2, randn(5, 5) / 2)


def test_what_is_unknown_stays_eager(monkeypatch, capsys):
    def function(x, z, small):
        order = (x * 2).sort().values.cumsum(0).tanh()
        return (
            order,
            (z * z).real + 1,
            small + 1,
            x[:0] + 1,
            torch.cond(x.sum() > 0, torch.sin, torch.cos, [x]),
        )

    monkeypatch.setenv("ELTJIT_VERBOSE", "1")
    counts = check(function, randn(7), randn(3, dtype=torch.cfloat), torch.ones(3, dtype=torch.int16))
    assert counts["fused_ops"] >= 4
    assert "1 aten.sort.default" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:Dynamo does not know")
def test_a_jit_function_inside_a_compiled_one():
    gate, x = eltjit.jit(lambda x, k: x * eltjit.sigmoid(x * k)), randn(3, 5)
    assert_same(compiled(lambda x: gate(x + 1, 2.0) * 3, fullgraph=False)(x), gate(x + 1, 2.0) * 3)


def test_shapes_that_depend_on_data():
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True, capture_scalar_outputs=True):
        check(lambda x: (x[x > 0].exp().sum() + x, x * x.max().item(), x * (x > 0).sum().item()), randn(9))


@torch.library.custom_op("eltjit_tests::misdescribed", mutates_args=())
def misdescribed(x: torch.Tensor) -> torch.Tensor:
    return x.t().contiguous().t()


misdescribed.register_fake(torch.empty_like)


def test_strides_that_pytorch_did_not_foresee():
    x = randn(3, 4)
    torch.testing.assert_close(compiled(lambda x: misdescribed(x) + x)(x), x * 2)


def test_graphs_past_the_limits_of_one_kernel():
    def function(tensors):
        chain = stencil = tensors[0]
        for _ in range(150):
            chain = chain.sin() + 0.1
        for _ in range(12):
            stencil = (stencil[1:] + stencil[:-1]) / 2
        return chain, stencil, sum(tensors), [tensors[0] * factor for factor in range(40)]

    assert check(function, [randn(20) for _ in range(50)])["eager_ops"] == 0


def test_dynamic_shapes_share_kernels():
    def function(x, past, gain):
        keys = torch.cat([past, residual_norm(x, 1, gain)[1]], 1)
        scores = keys @ keys.transpose(1, 2) / x.shape[1]
        masked = scores + torch.arange(keys.shape[1]).float()
        return (
            masked.tril().softmax(-1),
            keys[:, -2:].flatten(1).tanh(),
            keys.var(1),
            (x * 2).view(-1)[1:] + 1,
        )

    run = compiled(function, dynamic=True)
    made = [
        check(function, randn(batch, new, 8), randn(batch, old, 8), randn(8), run=run)
        for batch, new, old in [(2, 3, 5), (3, 9, 4), (5, 2, 40)]
    ]
    assert made[0]["eager_ops"] == 1
    assert [counts["kernels"] for counts in made[1:]] == [0, 0]


def test_dropout_obeys_the_seed():
    function, x = (
        compiled(lambda x: (F.dropout(x * 2, 0.25), F.dropout(x, 0.25))),
        torch.ones(200, 100, requires_grad=True),
    )
    runs = []
    with counting() as counts:
        for seed in (1, 1, 2):
            torch.manual_seed(seed)
            runs.append(function(x))
        (gradient,) = torch.autograd.grad(runs[0][0].sum(), x)
    assert counts["eager_ops"] == 0
    assert_same(runs[0], runs[1])
    assert_same(gradient, runs[0][0].detach())
    assert not torch.equal(runs[0][0], runs[2][0])
    assert not torch.equal(runs[0][0] == 0, runs[0][1] == 0)
    assert runs[0][1].unique().tolist() == pytest.approx([0, 4 / 3])
    assert (runs[0][1] == 0).float().mean().item() == pytest.approx(0.25, abs=0.015)


@pytest.mark.parametrize("foreach", [False, True])
@pytest.mark.parametrize("kind", [torch.optim.AdamW, lambda *a, **k: torch.optim.SGD(*a, momentum=0.9, **k)])
def test_optimizer_steps(kind, foreach):
    found = []
    with counting() as counts:
        for wrap in (lambda step: compiled(step, fullgraph=False), lambda step: step):
            torch.manual_seed(0)
            parameters = [randn(5, 40, requires_grad=True), randn(30, requires_grad=True)]
            step = wrap(kind(parameters, lr=0.1, foreach=foreach).step)
            for _ in range(3):
                for parameter in parameters:
                    parameter.grad = torch.randn_like(parameter)
                step()
            found.append(parameters)
    assert_same(*found, rtol=1e-4, atol=1e-5)
    assert counts["eager_ops"] == 0
    assert 0 < counts["kernels"] <= 4


THREADS = """
import os, numpy, torch
assert "eltjit" in torch.compiler.list_backends()
function = torch.compile(lambda x: x.tanh() * 2, backend="eltjit")
x = torch.from_numpy(numpy.ones(1 << 22, "f4"))
torch.set_num_threads(1)
function(x)
counts = []
for threads in (1, 5):
    torch.set_num_threads(threads)
    before = len(os.listdir("/proc/self/task"))
    function(x)
    counts.append(len(os.listdir("/proc/self/task")) - before)
print(*counts)
"""


def test_obeys_the_number_of_threads_and_needs_no_compiler(tmp_path, generates_code):
    environment = {**os.environ, "PATH": str(tmp_path), "OMP_NUM_THREADS": "3"}
    done = subprocess.run(
        [sys.executable, "-c", THREADS], env=environment, cwd=tmp_path, stdout=subprocess.PIPE, check=True
    )
    assert done.stdout.split() == [b"0", b"4" if generates_code else b"0"]
