"""The benchmark's rows. Models have random weights; transformers have two layers and a small vocabulary."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numexpr
import numpy
import torch
import torchvision
import transformers

import eltjit

Work: TypeAlias = Callable[[], Any]
Compiler: TypeAlias = Callable[[Any], Any]

TOKENS = 128
DECODED_TOKENS = 8
CUT = {"num_hidden_layers": 2, "vocab_size": 1024}


def chain(size: int) -> dict[str, Work]:
    a, b, c = numpy.random.default_rng(0).standard_normal((3, size), numpy.float32)
    function, names = eltjit.jit(lambda a, b, c: eltjit.tanh(a * b + c) * 2), {"a": a, "b": b, "c": c}
    return {
        "eltjit": lambda: function(a, b, c),
        "NumPy": lambda: numpy.tanh(a * b + c) * 2,
        "numexpr": lambda: numexpr.evaluate("tanh(a * b + c) * 2", names),
    }


def small_call(size: int) -> dict[str, Work]:
    a, b, c = numpy.random.default_rng(0).standard_normal((3, size), numpy.float32)
    function = eltjit.jit(lambda a, b, c: a * b + c)
    return {"eltjit": lambda: function(a, b, c), "NumPy": lambda: a * b + c}


def keyword_call(size: int) -> dict[str, Work]:
    def affine(x: Any, gain: Any = None, *, bias: Any) -> Any:
        return x * 2 + bias if gain is None else x * gain + bias

    (x, bias), function = numpy.ones((2, size), numpy.float32), eltjit.jit(affine)
    return {"eltjit": lambda: function(x, None, bias=bias), "NumPy": lambda: affine(x, None, bias=bias)}


def kernel_call(size: int) -> dict[str, Work]:
    a, b, z = numpy.ones((3, size), numpy.float32)
    line, program = eltjit.Desc(eltjit.DType.f32, [size]), eltjit.Program()
    program.output(line, program.input(line) * program.input(line))
    kernel = eltjit.compile(program)
    return {"eltjit": lambda: (kernel.run(a, b, z), z)[1], "NumPy": lambda: numpy.multiply(a, b, z)}  # type: ignore[func-returns-value]


def llama() -> Any:
    """With the widths of SmolLM2-135M."""
    widths = {
        "hidden_size": 576,
        "intermediate_size": 1536,
        "num_attention_heads": 9,
        "num_key_value_heads": 3,
    }
    return transformers.LlamaModel(transformers.LlamaConfig(**widths, **CUT))


def bert() -> Any:
    return transformers.BertModel(transformers.BertConfig(**CUT))


def gpt2() -> Any:
    return transformers.GPT2Model(
        transformers.GPT2Config(n_layer=2, vocab_size=1024, bos_token_id=0, eos_token_id=0)
    )


def vit() -> Any:
    return transformers.ViTModel(transformers.ViTConfig(num_hidden_layers=2))


def text(batch: int = 1) -> Any:
    return torch.randint(CUT["vocab_size"], (batch, TOKENS))


def images(batch: int = 1) -> Any:
    return torch.randn(batch, 3, 224, 224)


def first(result: Any) -> Any:
    return result if isinstance(result, torch.Tensor) else result[0]


def inference(model: Any, x: Any, compiler: Compiler) -> Work:
    run = compiler(model.eval())
    return torch.no_grad()(lambda: first(run(x)))  # type: ignore[no-any-return]


def decoding(model: Any, x: Any, compiler: Compiler) -> Work:
    """Adds tokens one at a time to a cache, so that each step has another length."""
    with torch.no_grad():
        prompt = [(layer.keys, layer.values) for layer in model.eval()(x).past_key_values.layers]
    run = compiler(model)

    def work() -> Any:
        cache = transformers.DynamicCache(prompt)
        with torch.no_grad():
            return [run(x[:, at : at + 1].clone(), past_key_values=cache)[0] for at in range(DECODED_TOKENS)][
                -1
            ]

    return work


def training(model: Any, x: Any, compiler: Compiler) -> Work:
    """Forward, backward, and an eager step of SGD."""
    run, optimizer = compiler(model.train()), torch.optim.SGD(model.parameters(), lr=1e-4)

    def work() -> None:
        optimizer.zero_grad()
        first(run(x)).square().mean().backward()
        optimizer.step()

    return work


ARRAY_ROWS: dict[str, Callable[[], dict[str, Work]]] = {
    "chain": lambda: chain(1_000_000),
    "call": lambda: small_call(100),
    "keywords": lambda: keyword_call(100),
    "kernel": lambda: kernel_call(100),
}
MODEL_ROWS: dict[str, Callable[[Compiler], Work]] = {
    "llama-prefill": lambda compiler: inference(llama(), text(), compiler),
    "llama-decode": lambda compiler: decoding(llama(), text(), compiler),
    "bert": lambda compiler: inference(bert(), text(), compiler),
    "gpt2": lambda compiler: inference(gpt2(), text(), compiler),
    "vit": lambda compiler: inference(vit(), images(), compiler),
    "convnext": lambda compiler: inference(torchvision.models.convnext_tiny(), images(), compiler),
    "efficientnet": lambda compiler: inference(torchvision.models.efficientnet_b0(), images(), compiler),
    "mobilenet": lambda compiler: inference(torchvision.models.mobilenet_v3_large(), images(), compiler),
    "bert-training": lambda compiler: training(bert(), text(2), compiler),
    "mobilenet-training": lambda compiler: training(
        torchvision.models.mobilenet_v3_large(), images(4), compiler
    ),
}
