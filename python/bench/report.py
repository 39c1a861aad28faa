"""The benchmark's measurements as Markdown tables and as a chart."""

import pathlib
import statistics
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import matplotlib.figure

Results: TypeAlias = dict[str, dict[str, Any]]

THREADS = ("one thread", "all threads")
TYPES = ("float32", "float64")
FUNCTIONS = {
    "black_scholes": "Black-Scholes",
    "haversine": "Haversine",
    "laplace": "A Laplace step",
    "nearest": "The nearest centre",
    "normalise": "Normalising an image",
    "adam": "An Adam step",
    "cross_entropy": "Cross-entropy",
    "gelu": "GELU",
    "standardise": "Standardising rows",
    "path_length": "A path's length",
    "edges": "An image's edges",
    "huber": "Huber's loss",
}
MODELS = {
    "minilm-1": ("MiniLM, one sentence", "inference"),
    "minilm-16": ("MiniLM, 16 sentences", "inference"),
    "resnet-1": ("ResNet-18, one image", "inference"),
    "resnet-8": ("ResNet-18, 8 images", "inference"),
    "mobilenet-1": ("MobileNetV3, one image", "inference"),
    "mobilenet-8": ("MobileNetV3, 8 images", "inference"),
    "smollm2": ("SmolLM2-135M", "generate"),
    "distilgpt2": ("DistilGPT2", "generate"),
    "whisper": ("Whisper tiny", "generate"),
    "minilm-training": ("MiniLM, a step on 8", "training"),
    "mobilenet-training": ("MobileNetV3, a step on 4", "training"),
}
# The kind of work, eltjit's contender, its rival, and the least geometric mean of the speed-ups.
TARGETS = [
    ("inference", "eltjit", "eager", 1.5),
    ("inference", "eltjit", "Inductor", 1.2),
    ("generate", "eltjit", "eager", 1.8),
    ("training", "eltjit", "eager", 1.3),
    ("training", "eltjit", "Inductor", 1.1),
    ("inference", "eltjit, frozen", "Inductor, frozen", 1.15),
    ("inference", "eltjit, frozen", "ONNX Runtime", 1.0),
]
PAIRS = [*dict.fromkeys((own, rival) for _, own, rival, _ in TARGETS)]
ABSENT = "–"


def _quotient(times: dict[str, float], above: str, below: str) -> float | None:
    return times[above] / times[below] if above in times and below in times else None


def _ratio(value: float | None, least: float = 0, most: float = float("inf")) -> str:
    if value is None:
        return ABSENT
    return f"{value:.{1 if value >= 10 else 2}f}" + ("" if least <= round(value, 2) <= most else " (missed)")


def _ratios(values: Iterable[float | None], least: float = 0) -> str:
    texts = [_ratio(value, least) for value in values]
    return ABSENT if set(texts) == {ABSENT} else "; ".join(texts)


def _mean(values: Iterable[float | None]) -> float | None:
    measured = [*filter(None, values)]
    return statistics.geometric_mean(measured) if measured else None


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.3g} ms" if seconds < 1 else f"{seconds:.3g} s"


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [heads, ["---"] * len(heads), *rows])


def _functions(results: Results) -> str:
    rows, over_numpy = [], []
    for row, title in FUNCTIONS.items():
        if row in results:
            both = [results[row][THREADS[0]][dtype] for dtype in TYPES]
            over_numpy.append([one["NumPy"] / one["eltjit"] for one in both])
            over_best = (min(one["Numba"], one["JAX"]) / one["eltjit"] for one in both)
            small = (one["NumPy, small"] / one["eltjit, small"] for one in both)
            first_call = max(one["first call"] for one in both)
            first = _milliseconds(first_call) + " (missed)" * (first_call > 0.02)
            rows.append(
                [title, _ratios(over_numpy[-1], 1.5), _ratios(over_best, 0.95), _ratios(small, 1), first]
            )
    rows.append(["Geometric mean", _ratios(map(_mean, zip(*over_numpy, strict=True)), 8), "", "", ""])
    return _table(
        [
            "Function (f32; f64)",
            "Over NumPy",
            "Over the faster of Numba and JAX",
            "On 100 elements, over NumPy",
            "First call",
        ],
        rows,
    )


def _speed_ups(results: Results, row: str, own: str, rival: str) -> list[float | None]:
    return [_quotient(results.get(row, {}).get(threads, {}), rival, own) for threads in THREADS]


def _models(results: Results) -> str:
    rows = []
    for row, (title, _) in MODELS.items():
        if alone := results.get(row, {}).get(THREADS[0]):
            cold = results[row].get("aot_eager", {}).get("cold")
            speeds = [_ratios(_speed_ups(results, row, own, rival), rival == "eager") for own, rival in PAIRS]
            costs = [_ratio(cold and alone["cold"] / cold, most=1.5), _ratio(alone["memory"], most=1.1)]
            rows.append([title, _milliseconds(alone["eltjit"]), *speeds, *costs])
    speeds = [f"{'Frozen, over' if 'frozen' in own else 'Over'} {rival}" for own, rival in PAIRS]
    return _table(
        ["Model (one thread; all)", "Time", *speeds, "Compile, of `aot_eager`'s", "Memory, of eager's"], rows
    )


def _targets(results: Results) -> str:
    rows = []
    for kind, own, rival, least in TARGETS:
        each = [_speed_ups(results, row, own, rival) for row in MODELS if MODELS[row][1] == kind]
        rows.append(
            [
                f"{kind.capitalize()}: {own} over {rival}",
                f"{least:g}",
                _ratios(map(_mean, zip(*each, strict=True)), least),
            ]
        )
    return _table(["Geometric mean", "Target", "One thread; all"], rows)


def tables(results: Results) -> str:
    return "\n\n".join(table(results) for table in (_functions, _models, _targets))


def _draw_bars(
    axes: Any, title: str, rows: dict[str, dict[str, float]], base: str, names: Sequence[str]
) -> None:
    height = 0.8 / len(names)
    for at, (name, colour) in enumerate(
        zip(names, ("#1f6fb4", "#7fb8e6", "#a0a0a0", "#505050"), strict=False)
    ):
        values = [_quotient(times, base, name) or 0 for times in rows.values()]
        bars = axes.barh(
            [place + at * height for place in range(len(rows))], values, height, color=colour, label=name
        )
        axes.bar_label(bars, [f"{value:.3g}" if value else "" for value in values], padding=2, size=6)
    axes.set_yticks([place + 0.4 - height / 2 for place in range(len(rows))], [*rows])
    axes.axvline(1, color="black", linewidth=0.6)
    axes.set_title(title, size=10)
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.legend(frameon=False, fontsize=8)


def draw(results: Results, file: pathlib.Path) -> None:
    figure = matplotlib.figure.Figure(figsize=(11, 5.5), layout="constrained")
    left, right = figure.subplots(1, 2)
    functions = {
        title: results[row][THREADS[0]][TYPES[0]] for row, title in FUNCTIONS.items() if row in results
    }
    _draw_bars(
        left, "Speed-up over NumPy, in f32 on one thread", functions, "NumPy", ["eltjit", "Numba", "JAX"]
    )
    models = {title: results[row].get(THREADS[0], {}) for row, (title, _) in MODELS.items() if row in results}
    _draw_bars(
        right,
        "Speed-up over eager, on one thread",
        models,
        "eager",
        ["eltjit", "eltjit, frozen", "Inductor", "ONNX Runtime"],
    )
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "eltjit"}):
        figure.savefig(file, metadata={"Date": None})
