"""Turns two reports of eltjit-bench into their backend's section of performance.md, and its chart."""

import argparse
import json
import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure as Chart

Json = dict[str, Any]

BEST, SAME, LIMIT, PLAIN = "oneDNN best", "oneDNN same", "limit", "plain loop"
BEGIN, END = "<!-- scripts/compare writes {} from here -->", "<!-- to here -->"
NARROWER = "/avx2"
SECTIONS = {
    "main": "The main job: `nChw16c` with `nc`",
    "functions": "Functions",
    "layouts": "Shared layouts",
    "mixed": "Mixed layouts",
    "types": "Narrow types",
    "sums": "Sums",
    "backward": "Backward operators",
    "fill": "Fill",
    "chains": "Fused chains",
    "curve": "Tensor size",
    "stores": "Unaligned outputs, and a consumer",
    "cache": "Cache hits",
    "generate": "Generation",
}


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
        return float(self.figures[rival]["ratio"])


class Report:
    def __init__(self, path: Path) -> None:
        self.data: Json = json.loads(path.read_text())
        self.onednn = f"oneDNN {self.data['onednn']}"
        self.rows = {
            row["name"]: Row(
                row["name"], row["bytes"], row["is_size"], {f["name"]: f for f in row["figures"]}
            )
            for row in self.data["rows"]
        }
        self.backend: str = self.group("main")[0].figures["eltjit"]["detail"]
        self.chart = f"throughput-{self.backend}.svg"

    def group(self, name: str) -> list[Row]:
        """The rows of the CPU's own backend."""
        rows = self.rows.values()
        return [row for row in rows if row.name.startswith(name + "/") and not row.name.endswith(NARROWER)]

    def narrower(self, row: Row) -> Row | None:
        """The same problem in AVX2 code, on a CPU with AVX-512."""
        return self.rows.get(row.name + NARROWER)


def size_text(count: float) -> str:
    return f"{count / 2**20:g} MiB" if count >= 2**20 else f"{count / 2**10:g} KiB"


def time_text(seconds: float) -> str:
    scale, unit = next(u for u in ((1e9, "ns"), (1e6, "µs"), (1e3, "ms"), (1, "s")) if seconds * u[0] < 999.5)
    return f"{seconds * scale:.3g} {unit}"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Leaves out the columns that are empty."""
    body = list(rows)
    kept = [column for column in range(len(head)) if any(row[column] for row in body)]
    lines = [head, ["---"] * len(head), *body]
    return "\n".join("| " + " | ".join(line[column] for column in kept) + " |" for line in lines)


def cell(row: Row | None, contender: str) -> str:
    if row is None or contender not in row.figures:
        return ""
    figure = row.figures[contender]
    parts = []
    if not figure["median"]:
        parts.append("not run")
    elif contender == "eltjit" or figure["reference_code"]:
        parts.append(f"{figure['median']:g} bytes" if row.is_size else time_text(figure["median"]))
    else:
        parts.append(f"**{row.ratio(contender):.2f}×**")
    if figure["median"] and not row.is_size and not figure["reference_code"]:
        parts.append(f"~{figure['spread']:.0%}")
    if "ulp" in figure:
        parts.append(f"({figure['ulp']:,.2f} ULP)")
    if contender.startswith("oneDNN"):
        parts.append(f"`{figure['detail']}`")
    return " ".join(parts)


def onednn_cell(row: Row | None) -> str:
    """oneDNN's JIT code, or else whatever it has."""
    return cell(row, BEST) or cell(row, "oneDNN creation") or cell(row, SAME)


def group_table(group: str, new: Report, old: Report) -> str:
    rows = new.group(group)
    names = dict.fromkeys(name for row in rows for name in row.figures)
    rivals = [name for name in names if name != "eltjit" and not name.startswith("oneDNN")]
    head = ["Row", "eltjit", "in AVX2 code", *rivals, new.onednn, "on the same layout", old.onednn]
    lines = []
    for row in rows:
        same_differs = BEST in row.figures and row.median(SAME) != row.median(BEST)
        lines.append(
            [
                row.name.removeprefix(group + "/"),
                cell(row, "eltjit"),
                cell(new.narrower(row), "eltjit"),
                *(cell(row, name) for name in rivals),
                onednn_cell(row),
                cell(row, SAME) if same_differs else "",
                onednn_cell(old.rows.get(row.name)),
            ]
        )
    return table(head, lines)


def threads_table(new: Report, old: Report) -> str:
    return table(
        ["Row", "eltjit", "in AVX2 code", "on one thread", new.onednn, old.onednn],
        (
            [
                row.name.removeprefix("threads/"),
                cell(row, "eltjit"),
                cell(new.narrower(row), "eltjit"),
                cell(row, "one thread"),
                onednn_cell(row),
                onednn_cell(old.rows.get(row.name)),
            ]
            for row in new.group("threads")
        ),
    )


def hardware(report: Report) -> str:
    cpu = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    caches = ", ".join(f"L{level} {size_text(size)}" for level, size in enumerate(report.data["caches"], 1))
    machine = ", in a virtual machine" if "hypervisor" in cpu["flags"] else ""
    return (
        f"Measured on {cpu['model name']} (family {cpu['cpu family']}, model {cpu['model']}; {caches})"
        f"{machine}, with {report.data['threads']} threads for the rows on all threads. "
        f"The backend is `{report.backend}` and the compiler is {report.data['compiler']}."
    )


def targets(new: Report, old: Report) -> list[str]:
    def key(target: Json) -> tuple[str, str]:
        return target["name"], target["measure"]

    def verdict(target: Json | None) -> str:
        if target is None:
            return ""
        missed = f" on {len(target['misses'])}" if target["misses"] else ""
        return f"{target['figure']:.2f}× " + ("met" if target["met"] else f"**missed**{missed}")

    older = {key(t): t for t in old.data["targets"] if any(r.startswith("oneDNN") for r in t["rivals"])}
    lines = []
    misses = []
    for target in new.data["targets"]:
        over = f"{target['measure']} of {target['rows']}" if target["rows"] > 1 else "one row"
        lines.append(
            [target["name"], over, f"{target['goal']:.2f}×", verdict(target), verdict(older.get(key(target)))]
        )
        for report, found in ((new, target), (old, older.get(key(target)))):
            if found and found["misses"]:
                version = f" ({report.onednn})" if key(target) in older else ""
                rows = ", ".join(f"`{name}` {ratio:.2f}×" for ratio, name in found["misses"])
                misses.append(f"- {target['name']}{version}: {rows}")
    met = sum(target["met"] for target in new.data["targets"])
    return [
        f"{met} of {len(lines)} targets are met, with {new.onednn} as the rival.",
        table(["Target", "Over", "Goal", "Figure", f"Against {old.onednn}"], lines),
        *([folded("The rows that miss a target", "\n".join(misses))] if misses else []),
    ]


def means_table(new: Report, old: Report) -> str:
    def mean(report: Report, group: str, rival: str) -> str:
        ratios = [row.ratio(rival) for row in report.group(group) if row.median(rival)]
        return f"{statistics.geometric_mean(ratios):.2f}×" if ratios else ""

    lines = [
        [
            title,
            mean(new, group, LIMIT),
            mean(new, group, PLAIN),
            mean(new, group, BEST),
            mean(old, group, BEST),
        ]
        for group, title in {**SECTIONS, "sweep": "The sweep", "threads": "All threads"}.items()
    ]
    return table(["Group", LIMIT, PLAIN, new.onednn, old.onednn], (line for line in lines if any(line[1:])))


def folded(title: str, text: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{text}\n\n</details>"


def page(new: Report, old: Report) -> str:
    furthest = [new.rows[name] for name in new.data["furthest"]]
    parts = [
        hardware(new),
        f"![Throughput against tensor size, for eltjit, its rivals and the copy limit]({new.chart})",
        "### Targets",
        *targets(new, old),
        "### Geometric means",
        "Against oneDNN, only rows for which it has JIT code count.",
        means_table(new, old),
        "### The sweep's ten furthest from the limit",
        table(
            ["Problem", "eltjit", LIMIT],
            ([f"`{row.name}`", cell(row, "eltjit"), cell(row, LIMIT)] for row in furthest),
        ),
        "### Every row",
        *(folded(title.replace("`", ""), group_table(group, new, old)) for group, title in SECTIONS.items()),
    ]
    if new.group("threads"):
        parts.append(folded("All threads", threads_table(new, old)))
    return "\n\n".join(parts)


def draw(report: Report, path: Path) -> None:
    rows = report.group("curve")
    chart = Chart(figsize=(9, 4.6), layout="constrained")
    axes = chart.subplots()
    for contender, label, style in (
        (LIMIT, "Copy limit", {"color": "#b8bcc2", "linewidth": 6}),
        (PLAIN, "Plain loop, -O3 -march=native", {"color": "#009e73", "marker": "^", "linestyle": "--"}),
        (BEST, f"{report.onednn}, on its fastest layout", {"color": "#d55e00", "marker": "s"}),
        ("eltjit", "eltjit", {"color": "#0060b0", "marker": "o", "linewidth": 2.2}),
    ):
        timed = [row for row in rows if row.median(contender)]
        speeds = [row.moved / row.median(contender) / 1e9 for row in timed]
        axes.plot([row.moved / 2 for row in timed], speeds, label=label, markersize=4, **style)
    for level, size in enumerate(report.data["caches"], 1):
        # The input and the output share the cache.
        axes.axvline(size / 2, color="#999999", linewidth=0.8, linestyle=":")
        axes.annotate(f"fills L{level}", (size / 2, 0), (3, 4), textcoords="offset points", color="#666666")
    ticks = [2**power for power in (10, 12, 14, 16, 18, 20, 22, 24, 26, 29)]
    axes.set_xscale("log", base=2)
    axes.set_xticks(ticks, [size_text(tick) for tick in ticks])
    axes.set(xlabel="Size of one tensor", ylabel="GB/s read and written", ylim=(0, None))
    axes.set_title("f32 nChw16c × nc, one thread", loc="left")
    axes.grid(axis="y", color="#eeeeee")
    axes.spines[["top", "right"]].set_visible(False)
    handles, labels = axes.get_legend_handles_labels()
    axes.legend(handles[::-1], labels[::-1], loc="upper right", edgecolor="none", framealpha=1)
    # The same figures give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "eltjit"}):
        chart.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("new", type=Path, help="every row, against the newer oneDNN")
    parser.add_argument("old", type=Path, help="the rows against the older oneDNN")
    parser.add_argument("docs", type=Path, help="the directory of performance.md")
    arguments = parser.parse_args()
    new, old = Report(arguments.new), Report(arguments.old)

    path = arguments.docs / "performance.md"
    begin = BEGIN.format(new.backend)
    before, rest = path.read_text().split(begin)
    path.write_text(f"{before}{begin}\n\n{page(new, old)}\n\n{END}{rest.split(END, 1)[1]}")
    draw(new, arguments.docs / new.chart)


if __name__ == "__main__":
    main()
