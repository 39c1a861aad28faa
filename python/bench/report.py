"""The benchmark's measurements as Markdown tables and as a chart."""

import pathlib
import statistics
from collections.abc import Sequence
from typing import Any, TypeAlias

import matplotlib.figure

Results: TypeAlias = dict[str, dict[str, Any]]

THREADS = ("one thread", "all threads")
# With the least speed-up over each rival.
ARRAY_ROWS = {
    "chain": {"NumPy": 2.5, "numexpr": 10.0},
    "call": {"NumPy": 1.0},
    "keywords": {"NumPy": 1.0},
    "kernel": {"NumPy": 0.0},
}
TITLES = {
    "chain": "`tanh(a*b + c) * 2` on a million f32",
    "call": "`a*b + c` on 100 f32",
    "keywords": "The like, with `None` and a keyword",
    "kernel": "`Kernel.run` of `a*b` on 100 f32",
    "llama-prefill": "Llama, prefill",
    "llama-decode": "Llama, decode",
    "bert": "BERT",
    "gpt2": "GPT-2",
    "vit": "ViT",
    "convnext": "ConvNeXt",
    "efficientnet": "EfficientNet-B0",
    "mobilenet": "MobileNetV3",
    "bert-training": "BERT, training",
    "mobilenet-training": "MobileNetV3, training",
}
MODELS = [row for row in TITLES if row not in ARRAY_ROWS]
# The most that a cold compile may take, as a share of each rival's.
COMPILE_SHARES = {"aot_eager": 1.5, "inductor": 0.25}
ABSENT = "not measured"


def speed_up(results: Results, row: str, threads: str, rival: str, of: str = "eltjit") -> float | None:
    times = results.get(row, {}).get(threads, {})
    return times[rival] / times[of] if rival in times and of in times else None


def _ratio(value: float | None, least: float = 0, most: float = float("inf")) -> str:
    if value is None:
        return ABSENT
    return f"{value:.2f}×" + ("" if least <= round(value, 2) <= most else " (missed)")


def _time(seconds: float | None) -> str:
    if seconds is None:
        return ABSENT
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [heads, ["---"] * len(heads), *rows])


def _own_time(results: Results, row: str) -> str:
    return _time(results.get(row, {}).get(THREADS[0], {}).get("eltjit"))


def _arrays(results: Results) -> str:
    rows = [
        [TITLES[row], _own_time(results, row), rival, f"{least:g}×"]
        + [_ratio(speed_up(results, row, threads, rival), least) for threads in THREADS]
        for row, rivals in ARRAY_ROWS.items()
        for rival, least in rivals.items()
    ]
    return _table(["Work", "Time, one thread", "Speed-up over", "Target", "One thread", "All threads"], rows)


def _models(results: Results) -> str:
    rows = [[TITLES[row], _own_time(results, row)] for row in MODELS] + [["Geometric mean", ""]]
    heads = ["Model", "Time, one thread"]
    for rival, title in (("eager", "eager"), ("inductor", "Inductor")):
        for threads in THREADS:
            heads.append(f"Over {title}, {threads}")
            ratios = [speed_up(results, row, threads, rival) for row in MODELS]
            for cells, ratio in zip(rows, ratios, strict=False):
                cells.append(_ratio(ratio, least=1 if rival == "eager" else 0))
            measured = list(filter(None, ratios))
            rows[-1].append(_ratio(statistics.geometric_mean(measured) if measured else None, least=1))
    return _table(heads, rows)


def _compiles(results: Results) -> str:
    rows = []
    for row in MODELS:
        own, *others = (results.get(row, {}).get(f"cold {name}") for name in ("eltjit", *COMPILE_SHARES))
        shares = zip(others, COMPILE_SHARES.values(), strict=True)
        rows.append(
            [
                TITLES[row],
                _time(own),
                *(_ratio(own and other and own / other, most=most) for other, most in shares),
            ]
        )
    return _table(
        ["Cold compile", "CPU time", "Of `aot_eager`'s; at most 1.5×", "Of Inductor's; at most 0.25×"], rows
    )


def tables(results: Results) -> str:
    return "\n\n".join(table(results) for table in (_arrays, _models, _compiles))


def draw(results: Results, file: pathlib.Path) -> None:
    figure = matplotlib.figure.Figure(figsize=(10, 4.4), layout="constrained")
    *speeds, compiles = figure.subplots(1, 3, sharey=True)
    for name, label, colour, shift in (
        ("eltjit", "eltjit", "#1f6fb4", -0.2),
        ("inductor", "Inductor", "#a0a0a0", 0.2),
    ):
        bars = [[speed_up(results, row, threads, "eager", name) for row in MODELS] for threads in THREADS]
        bars.append([results.get(row, {}).get(f"cold {name}") for row in MODELS])
        for axes, values in zip((*speeds, compiles), bars, strict=True):
            places = [place + shift for place in range(len(MODELS))]
            drawn = axes.barh(places, [value or 0 for value in values], 0.4, color=colour, label=label)
            axes.bar_label(
                drawn, [f"{value:.3g}" if value else ABSENT for value in values], padding=2, size=7
            )
            axes.margins(x=0.12)
    for axes, threads in zip(speeds, THREADS, strict=True):
        axes.axvline(1, color="black", linewidth=0.6)
        axes.set_title(f"Speed-up over eager, {threads}", size=10)
    compiles.set_title("Cold compile, CPU seconds", size=10)
    compiles.set_yticks(range(len(MODELS)), [TITLES[row] for row in MODELS])
    compiles.invert_yaxis()
    compiles.legend(loc="upper right", frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "eltjit"}):
        figure.savefig(file, metadata={"Date": None})
