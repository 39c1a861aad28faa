"""Turns a report of eltjit-bench into its CPU's section of the performance page, and the README's figures."""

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

OWN, NATIVE, AVX2 = "eltjit", "native", "in AVX2"
BEST, SAME, LIMIT, PLAIN = "oneDNN best", "oneDNN same", "limit", "plain loop"
BEGIN, END = "<!-- scripts/compare writes {} from here -->", "<!-- to here -->"
NEXT_CPU = "<!-- scripts/compare adds a new CPU here -->"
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
    Headline("Backward kernels of softmax and the norms", "reductions/(?!softmax-from)[^/]*/backward"),
    Headline("All rows on one thread", "(?!threads/)", in_readme=True),
    Headline("All rows on all threads", "threads/"),
    Headline("Getting a cached kernel", "cache/hit$", "oneDNN creation", in_readme=True),
    Headline("Making a binary kernel", "generate/binary", "oneDNN creation"),
    Headline("sin, cos and pow; exp, log and tanh in f64", "functions/(sin|cos|pow|.*-f64)/", "libmvec"),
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

    def ratio(self, rival: str, subject: str = OWN) -> float:
        """A subject has no figure where its code is eltjit's usual one."""
        return float(self.figures[rival]["ratio"] / self.figures.get(subject, self.figures[OWN])["ratio"])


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
    """Leaves out the columns that are empty."""
    body = list(rows)
    kept = [column for column in range(len(head)) if any(row[column] for row in body)]
    lines = [head, ["---"] * len(head), *body]
    return "\n".join("| " + " | ".join(line[column] for column in kept) + " |" for line in lines)


def mean_text(rows: Sequence[Row], rival: str, subject: str = OWN) -> str:
    if not any(subject in row.figures for row in rows) or not all(row.median(rival) for row in rows):
        return ""
    return ratio_text(statistics.geometric_mean(row.ratio(rival, subject) for row in rows))


def headline_table(report: Report) -> str:
    lines = []
    for line in HEADLINES:
        if rows := report.matching(line.rows, line.rival, line.levels):
            lines.append(
                [
                    line.title,
                    str(len(rows)),
                    "oneDNN" if line.rival.startswith("oneDNN") else line.rival,
                    f"**{mean_text(rows, line.rival)}**",
                    ratio_text(min(row.ratio(line.rival) for row in rows)) if len(rows) > 1 else "",
                    mean_text(rows, line.rival, NATIVE),
                    mean_text(rows, line.rival, AVX2),
                    mean_text(rows, LIMIT).removesuffix("×") if line.rival != LIMIT else "",
                ]
            )
    return table(["Work", "Rows", "Against", "Mean", "Worst", "`native`", "In AVX2", "Of the limit"], lines)


def figure_text(target: Json) -> str:
    """Rounded down, so that a miss never reads as its goal."""
    return f"{math.floor(target['figure'] * 100) / 100:.2f}"


def over_text(target: Json) -> str:
    return f"{target['measure']} of {target['rows']}" if target["rows"] > 1 else "one row"


def section(report: Report) -> str:
    targets = report.data["targets"]
    missed = [target for target in targets if not target["met"]]
    parts = [
        f"## {report.title}",
        report.hardware(),
        f"![Throughput against tensor size, for eltjit and its rivals](performance/{report.stem}.svg)",
        headline_table(report),
        f"{len(targets) - len(missed)} of {len(targets)} targets are met. "
        f"[{report.stem}.txt](performance/{report.stem}.txt) has every target and row.",
    ]
    if failures := report.data["failures"]:
        parts.append(f"**{len(failures)} rows failed**, and enter no figure. That file says why.")
    if missed:
        lines = (
            [t["name"], f"{t['goal']:.2f}", figure_text(t), over_text(t), str(len(t["misses"]) or "")]
            for t in missed
        )
        text = table(["Target", "Goal", "Figure", "Over", "Rows that miss"], lines)
        parts.append(f"<details><summary>The targets that are missed</summary>\n\n{text}\n\n</details>")
    return "\n\n".join(parts)


def headlines_in(section: str) -> dict[str, str]:
    """The mean of each line of a section's first table, with that of `native` in brackets."""
    text = next(part for part in section.split("\n\n") if part.startswith("|"))
    head, _, *lines = ([cell.strip(" *") for cell in line.split("|")] for line in text.splitlines())
    rows = (dict(zip(head, line, strict=True)) for line in lines)
    return {
        row["Work"]: row["Mean"] + (f" ({row['`native`']})" if row.get("`native`") else "") for row in rows
    }


def readme_block(report: Report, page: str) -> str:
    """Has a column for each CPU on the performance page."""
    sections = re.findall(f"{BEGIN.format('[^ ]+')}\n\n## (.+?)\n(.+?){END}", page, re.DOTALL)
    columns = [headlines_in(text) for _, text in sections]
    lines = (
        [it.title, *(column.get(it.title, "") for column in columns)] for it in HEADLINES if it.in_readme
    )
    return (
        f"![Throughput against tensor size, for eltjit, its rivals and a plain copy]"
        f"(docs/performance/{report.stem}.svg)\n\n"
        "Speed-ups on one thread, in the geometric mean, against the JIT code of oneDNN 3 on its fastest\n"
        "layout. Those with `Accuracy::native` are in brackets.\n\n"
        + table(["Work", *(title for title, _ in sections)], lines)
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
        report.hardware(),
        f"The sweep's seed is {report.data['seed']}.",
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


def write_block(path: Path, name: str, block: str) -> None:
    """Replaces the block of that name, or adds it where a new CPU goes."""
    text, begin = path.read_text(), BEGIN.format(name)
    if begin not in text:
        text = text.replace(NEXT_CPU, f"{begin}{END}\n\n{NEXT_CPU}")
    before, found, rest = text.partition(begin)
    if not found:
        raise SystemExit(f"{path} lacks the line {begin}")
    path.write_text(f"{before}{begin}\n\n{block}\n\n{END}{rest.split(END, 1)[1]}")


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
    page = directory.with_suffix(".md")
    write_block(page, report.stem, section(report))
    write_block(arguments.project / "README.md", "the figures", readme_block(report, page.read_text()))


if __name__ == "__main__":
    main()
