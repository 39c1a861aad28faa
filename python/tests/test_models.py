"""Whole models, forward and backward, against eager."""

import copy

import pytest
import torch
import transformers
from compiling import assert_same, compiled, counting
from torch import nn
from torch.testing import assert_close

pytestmark = pytest.mark.slow

TINY = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 1,
    "num_attention_heads": 4,
    "vocab_size": 50,
}


class Convolutional(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(True), nn.MaxPool2d(2)
        )
        self.depthwise = nn.Sequential(
            nn.Conv2d(8, 8, 3, padding=1, groups=8), nn.GroupNorm(2, 8), nn.Hardswish()
        )
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(8, 8, 1), nn.Sigmoid())
        self.norm, self.head = nn.LayerNorm(16), nn.Linear(16 * 4 * 5, 3)

    def forward(self, x):
        x = self.stem(x)
        y = self.depthwise(x)
        both = torch.cat([x, y * self.gate(y)], 1)
        normal = self.norm(both.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return self.head((both + normal).flatten(1)), y, y[:, 1]


def llama():
    config = transformers.LlamaConfig(
        **TINY, num_key_value_heads=2, use_cache=False, attn_implementation="eager"
    )
    return transformers.LlamaForCausalLM(config), lambda n: torch.randint(50, (2, n))


def bert():
    config = transformers.BertConfig(**TINY, hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    return transformers.BertModel(config), lambda n: torch.randint(50, (2, n))


def convolutional():
    return Convolutional(), lambda n: torch.randn(n, 3, 8, 10)


def train(model, x):
    results = model(x)
    results = results.to_tuple() if hasattr(results, "to_tuple") else results
    sum((one * torch.linspace(-1, 1, one.shape[-1])).square().mean() for one in results).backward()
    return results, [parameter.grad for parameter in model.parameters()], list(model.buffers())


@pytest.mark.parametrize(("make", "dynamic"), [(llama, False), (bert, True), (convolutional, False)])
def test_training(make, dynamic):
    model, inputs = make()
    twin = compiled(copy.deepcopy(model), dynamic=dynamic)
    with counting() as counts:
        for size in (7, 11 if dynamic else 7):
            x = inputs(size)
            assert_same(train(twin, x), train(model, x), rtol=1e-4, atol=1e-4)
    assert 0 < 2 * counts["kernels"] < counts["fused_ops"]


@pytest.mark.parametrize("make", [llama, convolutional])
@pytest.mark.parametrize("autocast", [False, True])
def test_inference(make, autocast):
    model, inputs = make()
    twin, tolerance = compiled(model.eval()), 5e-2 if autocast else 1e-4
    with torch.no_grad(), torch.autocast("cpu", enabled=autocast), counting() as counts:
        for size in (6,) if autocast else (6, 9, 3):
            x = inputs(size)
            assert_same(twin(x)[:], model(x)[:], rtol=tolerance, atol=tolerance)
    assert counts["fused_ops"] > counts["eager_ops"]


class Perceptron(nn.Module):
    """A class of its own, since torch.compile skips the frames of PyTorch's modules."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Linear(6, 16), nn.LayerNorm(16), nn.GELU(), nn.Linear(16, 2))

    def forward(self, x):
        return self.layers(x)


def descend(model, x):
    model(x).square().mean().backward()
    torch.optim.SGD(model.parameters(), lr=0.5).step()
    return [parameter.detach() for parameter in model.parameters()]


def one_rank(rank, store, batches, expected):
    torch.distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
    with counting() as counts:
        model = compiled(nn.parallel.DistributedDataParallel(Perceptron()), fullgraph=False)
        assert_close(descend(model, batches[rank]), expected)
    assert counts["kernels"] >= 2
    torch.distributed.destroy_process_group()


def test_a_step_under_distributed_data_parallel(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    batches = torch.randn(2, 5, 6)
    torch.multiprocessing.spawn(
        one_rank, (tmp_path / "store", batches, descend(Perceptron(), batches)), nprocs=2
    )


def test_a_pretrained_model_generates_eagers_tokens():
    name = "distilbert/distilgpt2"
    model = transformers.AutoModelForCausalLM.from_pretrained(name).eval()
    prompt = transformers.AutoTokenizer.from_pretrained(name)(
        "The quickest way to add two tensors is", return_tensors="pt"
    )
    options = {"max_new_tokens": 12, "do_sample": False, "pad_token_id": model.config.eos_token_id}
    expected = model.generate(**prompt, **options)
    model.forward = compiled(model.forward, fullgraph=False)
    with counting() as counts:
        assert model.generate(**prompt, **options).tolist() == expected.tolist()
    assert counts["fused_ops"] > counts["eager_ops"]
