"""Turns a report of eltjit-bench into its CPU's data file and chart, and the docs' tables of figures."""

import argparse
import json
import math
import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure as Chart

Json = dict[str, Any]

OWN, BEST, SAME, LIMIT, PLAIN = "eltjit", "oneDNN best", "oneDNN same", "limit", "plain loop"
BEGIN, END = "<!-- scripts/compare writes the figures from here -->", "<!-- to here -->"
HEADLINES_TITLE = "HEADLINES: the geometric mean, and the worst row"
# Virtual machines hide the model's name. The keys are prefixes of "vendor-family-model-".
CPU_NAMES = {
    "amd-23-": "AMD Zen 1 or 2",
    "amd-25-1-": "AMD Zen 3",
    "amd-25-17-": "AMD Zen 4",
    "amd-25-": "AMD Zen 3 or 4",
    "amd-26-": "AMD Zen 5",
    "intel-6-85-": "Intel Skylake or Cascade Lake",
    "intel-6-106-": "Intel Ice Lake",
    "intel-6-143-": "Intel Sapphire Rapids",
    "intel-6-207-": "Intel Emerald Rapids",
}


@dataclass
class Headline:
    title: str
    rows: str  # Matches the start of their names.
    rival: str = BEST
    levels: range = range(4)  # Of the memory, from L1.
    in_readme: bool = False


HEADLINES = [
    Headline("`nChw16c` × `nc`, in L1", "main/mul", levels=range(1), in_readme=True),
    Headline("The same in L2 and L3", "main/mul", levels=range(1, 3), in_readme=True),
    Headline("The same past the last cache", "main/mul", levels=range(3, 4), in_readme=True),
    Headline("Functions such as tanh and gelu", "functions/(?!fast)", in_readme=True),
    Headline("Changes of layout", "mixed/|transposes/"),
    Headline("bf16, f16, s8 and u8 arithmetic", "types/"),
    Headline("Fused chains from real models, forward and backward", "chains/", in_readme=True),
    Headline("Sums", "sums/"),
    Headline("Softmax and log-softmax", "reductions/(log-)?softmax/forward", in_readme=True),
    Headline("Layer norm and RMS norm", "reductions/(layer|rms)-norm/forward", in_readme=True),
    Headline("Batch norm with relu, group norm with silu", "reductions/(batch|group)[^/]*/forward"),
    Headline("Softmax and norms with their neighbours", "reductions/(scores|resid|cross)[^/]*/forward"),
    Headline("Backward kernels of softmax and the norms", "reductions/[^/]*/backward", in_readme=True),
    Headline("Pooling, forward and backward", "windows/(max|average)", in_readme=True),
    Headline("Depthwise convolutions", "windows/depthwise[^/]*/forward", in_readme=True),
    Headline("Their gradients", "windows/depthwise[^/]*/backward"),
    Headline("Resizing", "windows/(nearest|bilinear)"),
    Headline("All rows on one thread", "(?!threads/|windows/)", in_readme=True),
    Headline("All rows on all threads", "threads/"),
    Headline("Getting a cached kernel", "cache/hit$", "oneDNN creation", in_readme=True),
    Headline("Making a binary kernel", "generate/binary", "oneDNN creation"),
    Headline(
        "sin, cos and pow; exp, log and tanh in f64", "functions/(sin|cos|pow|(exp|log|tanh)-f64)/", "libmvec"
    ),
    Headline("The rarer functions, in f32 and f64", r"functions/(?!(exp|log|tanh)-)\w*-f", "libmvec"),
    Headline("A five-point stencil", "windows/stencil", LIMIT),
    Headline("Rows from a table", "tables/rows/", LIMIT),
    Headline("An embedding's gradient; single elements from a table", "tables/", PLAIN),
    Headline("Dropout", "models/dropout", PLAIN),
    Headline("Run-time extents", r"extents/[^/]*/\d", "constant kernel"),
    Headline("The sweep of random problems", "sweep/", LIMIT),
]


@dataclass
class Row:
    name: str
    moved: int
    is_size: bool
    figures: dict[str, Json]

    def median(self, contender: str) -> float:
        """0 for a contender that did not run."""
        return float(self.figures.get(contender, {}).get("median", 0))

    def ratio(self, rival: str) -> float:
        return float(self.figures[rival]["ratio"] / self.figures[OWN]["ratio"])


class Report:
    def __init__(self, path: Path) -> None:
        self.data: Json = json.loads(path.read_text())
        self.onednn = f"oneDNN {self.data['onednn']}"
        self.rows = [
            Row(row["name"], row["bytes"], row["is_size"], {f["name"]: f for f in row["figures"]})
            for row in self.data["rows"]
        ]
        self.cpu = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
        self.stem = f"{self.data['vendor'].lower()}-{self.cpu['cpu family']}-{self.cpu['model']}"
        names = (name for prefix, name in CPU_NAMES.items() if f"{self.stem}-".startswith(prefix))
        self.title = next(names, self.cpu["model name"])

    def matching(self, pattern: str, rival: str = OWN, levels: range = range(4)) -> list[Row]:
        return [
            row
            for row in self.rows
            if re.match(pattern, row.name)
            and row.median(rival)
            and sum(row.moved > size for size in self.data["caches"]) in levels
        ]

    def hardware(self) -> str:
        caches = ", ".join(f"L{level} {size_text(size)}" for level, size in enumerate(self.data["caches"], 1))
        machine = " in a virtual machine" if "hypervisor" in self.cpu["flags"] else ""
        return (
            f"{self.cpu['model name']} (family {self.cpu['cpu family']}, model {self.cpu['model']}; {caches})"
            f"{machine}, {self.data['threads']} threads in all. Backend {self.data['backend']}, "
            f"tuning row {self.data['tuning']}, {self.onednn}, {self.data['compiler']}."
        )


def size_text(count: float) -> str:
    return f"{count / 2**20:g} MiB" if count >= 2**20 else f"{count / 2**10:g} KiB"


def ratio_text(ratio: float) -> str:
    return f"{ratio:.2f}×" if ratio < 10 else f"{ratio:.0f}×"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join("| " + " | ".join(line) + " |" for line in [head, ["---"] * len(head), *rows])


def headline_text(report: Report, line: Headline) -> str:
    ratios = [row.ratio(line.rival) for row in report.matching(line.rows, line.rival, line.levels)]
    mean = ratio_text(statistics.geometric_mean(ratios)) if ratios else ""
    return f"{line.title} | {mean} | {ratio_text(min(ratios)) if len(ratios) > 1 else ''}"


def figure_text(target: Json) -> str:
    """Rounded down, so that a miss never reads as its goal."""
    return f"{math.floor(target['figure'] * 100) / 100:.2f}"


def over_text(target: Json) -> str:
    return f"{target['measure']} of {target['rows']}" if target["rows"] > 1 else "one row"


class Column:
    """One CPU's figures, read from its data file."""

    def __init__(self, path: Path) -> None:
        head, _, rest = path.read_text().partition(f"\n\n{HEADLINES_TITLE}\n")
        self.file = path.name
        self.title, _, self.hardware = head.splitlines()[1].partition(": ")
        cells = ([cell.strip() for cell in line.split("|")] for line in rest.split("\n\n")[0].splitlines())
        self.means_and_worsts = {title: (mean, worst) for title, mean, worst in cells}

    def mean(self, line: Headline) -> str:
        return self.means_and_worsts.get(line.title, ("", ""))[0]

    def mean_and_worst(self, line: Headline) -> str:
        mean, worst = self.means_and_worsts.get(line.title, ("", ""))
        return f"{mean} ({worst})" if worst else mean


def chart_link(report: Report, directory: str) -> str:
    return f"![Throughput against tensor size, for eltjit and its rivals]({directory}/{report.stem}.svg)"


def page_block(report: Report, columns: Sequence[Column]) -> str:
    lines = (
        [it.title, "oneDNN" if it.rival.startswith("oneDNN") else it.rival]
        + [column.mean_and_worst(it) for column in columns]
        for it in HEADLINES
    )
    return "\n\n".join(
        [
            table(["Work", "Against", *(column.title for column in columns)], lines),
            "\n".join(f"- [{it.title}](performance/{it.file}): {it.hardware}" for it in columns),
            chart_link(report, "performance"),
        ]
    )


def readme_block(report: Report, columns: Sequence[Column]) -> str:
    lines = ([it.title, *(column.mean(it) for column in columns)] for it in HEADLINES if it.in_readme)
    return "\n\n".join(
        [
            chart_link(report, "docs/performance"),
            "Mean speed-ups on one thread, against the JIT code of oneDNN 3 on its fastest layout:",
            table(["Work", *(column.title for column in columns)], lines),
        ]
    )


def row_text(row: Row) -> str:
    own = row.figures[OWN]
    cells = []
    for name, figure in row.figures.items():
        if name == SAME and row.median(SAME) and row.median(SAME) == row.median(BEST):
            continue
        if name == OWN:
            cell = (
                f"{own['median']:g} B" if row.is_size else f"{own['median'] * 1e6:.4g} ~{own['spread']:.0%}"
            )
        else:
            cell = f"{name} {figure['ratio']:.2f}" if figure["median"] else f"{name} not run"
        if "ulp" in figure:
            cell += f" {figure['ulp']:.2f} ULP"
        if name not in (OWN, LIMIT) and figure["detail"]:
            cell += f" ({figure['detail']})"
        cells.append(cell)
    return " | ".join([row.name, *cells])


def data_file(report: Report) -> str:
    lines = [
        "Written by scripts/compare. ../performance.md has the method.",
        f"{report.title}: {report.hardware()}",
        f"The sweep's seed is {report.data['seed']}.",
        "",
        HEADLINES_TITLE,
        *(headline_text(report, line).rstrip() for line in HEADLINES),
        "",
        "TARGETS: the figure, the goal, and the rows that miss it",
    ]
    for target in report.data["targets"]:
        verdict = "met   " if target["met"] else "MISSED"
        figures = f"{figure_text(target):>6} {target['goal']:5.2f}"
        lines.append(f"{verdict} {figures}  {target['name']} ({over_text(target)})")
        lines.extend(f"{ratio:13.2f}{'':10}{name}" for ratio, name in target["misses"])
    lines += ["", "ROWS: eltjit's microseconds and their spread, then each contender's time over eltjit's"]
    return "\n".join([*lines, *report.data["failures"], *map(row_text, report.rows), ""])


def draw(report: Report, path: Path) -> None:
    chart = Chart(figsize=(9, 4.6), layout="constrained")
    axes = chart.subplots()
    for contender, label, style in (
        (LIMIT, "Copy limit", {"color": "#b8bcc2", "linewidth": 6}),
        (PLAIN, "Plain loop, -O3 -march=native", {"color": "#009e73", "marker": "^", "linestyle": "--"}),
        (BEST, f"{report.onednn}, on its fastest layout", {"color": "#d55e00", "marker": "s"}),
        (OWN, "eltjit", {"color": "#0060b0", "marker": "o", "linewidth": 2.2}),
    ):
        rows = report.matching("curve/mul/", contender)
        speeds = [row.moved / row.median(OWN) / row.ratio(contender) / 1e9 for row in rows]
        axes.plot([row.moved / 2 for row in rows], speeds, label=label, markersize=4, **style)
    for level, size in enumerate(report.data["caches"], 1):
        # The input and the output share the cache.
        axes.axvline(size / 2, color="#999999", linewidth=0.8, linestyle=":")
        axes.annotate(f"fills L{level}", (size / 2, 0), (3, 4), textcoords="offset points", color="#666666")
    ticks = [2**power for power in (10, 12, 14, 16, 18, 20, 22, 24, 26, 29)]
    axes.set_xscale("log", base=2)
    axes.set_xticks(ticks, [size_text(tick) for tick in ticks])
    axes.set(xlabel="Size of one tensor", ylabel="GB/s read and written", ylim=(0, None))
    axes.set_title(f"f32 nChw16c × nc, on one thread of an {report.title}", loc="left")
    axes.grid(axis="y", color="#eeeeee")
    axes.spines[["top", "right"]].set_visible(False)
    handles, labels = axes.get_legend_handles_labels()
    axes.legend(handles[::-1], labels[::-1], loc="upper right", edgecolor="none", framealpha=1)
    # The same figures give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "eltjit"}):
        chart.savefig(path, metadata={"Date": None})


def write_block(path: Path, block: str) -> None:
    before, found, rest = path.read_text().partition(BEGIN)
    if not found:
        raise SystemExit(f"{path} lacks the line {BEGIN}")
    path.write_text(f"{before}{BEGIN}\n\n{block}\n\n{END}{rest.split(END, 1)[1]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path, help="from eltjit-bench --report, on this machine")
    parser.add_argument("project", type=Path, help="the directory of README.md")
    arguments = parser.parse_args()
    report = Report(arguments.report)

    directory = arguments.project / "docs" / "performance"
    directory.mkdir(exist_ok=True)
    (directory / f"{report.stem}.txt").write_text(data_file(report))
    draw(report, directory / f"{report.stem}.svg")
    columns = [Column(path) for path in sorted(directory.glob("*.txt"))]
    write_block(directory.with_suffix(".md"), page_block(report, columns))
    write_block(arguments.project / "README.md", readme_block(report, columns))


if __name__ == "__main__":
    main()
