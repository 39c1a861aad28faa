"""Pretrained models at the work that people give them. They come from the Hugging Face hub."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import matplotlib.cbook
import numpy
import PIL.Image
import timm
import torch
import transformers

Work: TypeAlias = Callable[[], Any]
# Takes a model, and for one that is a plain function of tensors, its arguments.
Compiler: TypeAlias = Callable[..., Any]

SENTENCE = "A kernel that is made for one shape has no loop to guess at."
PARAGRAPH = f"{SENTENCE} It reads and writes each byte once, and keeps all that lies between in registers."
NEW_TOKENS = 16
MINILM, RESNET, MOBILENET = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "resnet18.a1_in1k",
    "mobilenetv3_large_100.ra_in1k",
)


class Encoder(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = transformers.AutoModel.from_pretrained(name)

    def forward(self, ids: Any, mask: Any) -> Any:
        return self.model(ids, attention_mask=mask).last_hidden_state.mean(1)


def _sentences(count: int) -> tuple[Any, Any]:
    texts = [SENTENCE] if count == 1 else [PARAGRAPH[: len(PARAGRAPH) - 3 * at] for at in range(count)]
    tokens = transformers.AutoTokenizer.from_pretrained(MINILM)(texts, padding=True, return_tensors="pt")
    return tokens["input_ids"], tokens["attention_mask"]


def _photographs(count: int) -> tuple[Any]:
    """Crops of the portrait among Matplotlib's samples."""
    with PIL.Image.open(matplotlib.cbook.get_sample_data("grace_hopper.jpg")) as photograph:
        pixels = torch.tensor(numpy.array(photograph.resize((256, 300)))).permute(2, 0, 1) / 64 - 1.8
    return (torch.stack([pixels[:, 8 * at : 8 * at + 224, 16:240] for at in range(count)]),)


def _encoding(count: int) -> tuple[Any, tuple[Any, ...]]:
    return Encoder(MINILM), _sentences(count)


def _seeing(name: str, count: int) -> tuple[Any, tuple[Any, ...]]:
    return timm.create_model(name, pretrained=True), _photographs(count)


def _inference(make: Callable[[], Any], compiler: Compiler) -> Work:
    model, inputs = make()
    run = compiler(model.eval(), inputs)
    return torch.no_grad()(lambda: run(*inputs))  # type: ignore[no-any-return]


def _training(make: Callable[[], Any], compiler: Compiler) -> Work:
    """Forward, backward and an eager step of SGD. Without dropout, the contenders' losses can be compared."""
    model, inputs = make()
    for module in model.train().modules():
        if isinstance(module, torch.nn.Dropout):
            module.p = 0
    run, optimizer = compiler(model), torch.optim.SGD(model.parameters(), lr=1e-5)

    def work() -> Any:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(run(*inputs), torch.arange(len(inputs[0])))
        loss.backward()
        optimizer.step()
        return loss.detach()

    return work


def _generating(model: Any, inputs: dict[str, Any], compiler: Compiler) -> Work:
    model.forward = compiler(model.eval().forward)
    return functools.partial(
        model.generate, **inputs, min_new_tokens=NEW_TOKENS, max_new_tokens=NEW_TOKENS, do_sample=False
    )


def _writing(name: str, compiler: Compiler) -> Work:
    prompt = transformers.AutoTokenizer.from_pretrained(name)(SENTENCE, return_tensors="pt")
    return _generating(
        transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32), dict(prompt), compiler
    )


def _transcribing(name: str, compiler: Compiler) -> Work:
    """Of a rising tone, for want of a recording. The work does not depend on the sound."""
    sound = numpy.sin(numpy.linspace(0, 90, 80_000) ** 2)
    features = transformers.AutoFeatureExtractor.from_pretrained(name)(
        sound, sampling_rate=16_000, return_tensors="pt"
    )
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    model.model.encoder.forward = compiler(model.model.encoder.forward)
    return _generating(model, {**features, "language": "en"}, compiler)


class Row(NamedTuple):
    kind: Callable[[Any, Compiler], Work]
    subject: Any

    def work(self, compiler: Compiler) -> Work:
        return self.kind(self.subject, compiler)


ROWS = {
    "minilm-1": Row(_inference, functools.partial(_encoding, 1)),
    "minilm-16": Row(_inference, functools.partial(_encoding, 16)),
    "resnet-1": Row(_inference, functools.partial(_seeing, RESNET, 1)),
    "resnet-8": Row(_inference, functools.partial(_seeing, RESNET, 8)),
    "mobilenet-1": Row(_inference, functools.partial(_seeing, MOBILENET, 1)),
    "mobilenet-8": Row(_inference, functools.partial(_seeing, MOBILENET, 8)),
    "smollm2": Row(_writing, "HuggingFaceTB/SmolLM2-135M"),
    "distilgpt2": Row(_writing, "distilbert/distilgpt2"),
    "whisper": Row(_transcribing, "openai/whisper-tiny"),
    "minilm-training": Row(_training, functools.partial(_encoding, 8)),
    "mobilenet-training": Row(_training, functools.partial(_seeing, MOBILENET, 4)),
}
