"""Times eltjit on NumPy functions and pretrained models, beside its rivals. Prints tables and a chart."""

import argparse
import json
import os
import pathlib
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import report
import tqdm

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parents[1]
CORES = sorted(os.sched_getaffinity(0))
RIVALS = ("Inductor", "ONNX Runtime", "aot_eager")


def in_new_process(module: str, arguments: Sequence[Any], threads: int) -> Any:
    """What the module's `measure` gives. It may use only so many cores, which is all that JAX heeds."""
    program = f"import json, {module}; print(json.dumps({module}.measure(*{arguments!r})))"
    with tempfile.TemporaryDirectory() as cache:
        done = subprocess.run(
            [sys.executable, "-c", program],
            cwd=HERE,
            env=os.environ | {"TORCHINDUCTOR_CACHE_DIR": cache, "TORCHINDUCTOR_COMPILE_THREADS": "1"},
            preexec_fn=lambda: os.sched_setaffinity(0, CORES[:threads]),
            capture_output=True,
            text=True,
        )
    if done.returncode != 0:
        sys.exit(f"{done.stderr}\n{module} failed on {arguments}")
    return json.loads(done.stdout.splitlines()[-1])


def jobs_of(
    row: str, rivals: Sequence[str], one_thread: bool
) -> Iterator[tuple[str, str, Sequence[Any], int]]:
    """Each has a name, and the arguments of `in_new_process`."""
    if row in report.FUNCTIONS:
        yield report.THREADS[0], "measure_functions", [row], 1
        return
    kind = report.MODELS[row][1]
    contenders = ["eager", "eltjit", "Inductor"]
    contenders += ["eltjit, frozen", "Inductor, frozen", "ONNX Runtime"] if kind == "inference" else []
    contenders = [one for one in contenders if one.removesuffix(", frozen") in ("eager", "eltjit", *rivals)]
    for name, threads in zip(report.THREADS, [1] if one_thread else [1, len(CORES)], strict=False):
        yield name, "measure_models", [row, threads, contenders], threads
    if "aot_eager" in rivals:
        yield "aot_eager", "measure_models", [row, 1, ["eager", "aot_eager"]], 1


def main() -> None:
    groups = {"functions": [*report.FUNCTIONS], "models": [*report.MODELS]}
    known = [*groups, *report.FUNCTIONS, *report.MODELS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(known)}; all by default")
    parser.add_argument(
        "--without", action="append", default=[], choices=RIVALS, help="leave out a rival of the models"
    )
    parser.add_argument("--one-thread", action="store_true", help="leave out the runs on all threads")
    parser.add_argument(
        "--results",
        type=pathlib.Path,
        default=ROOT / "build-python/results.json",
        help="where measurements are kept; rows that are not run stay as they are there",
    )
    parser.add_argument(
        "--chart", type=pathlib.Path, default=ROOT / "docs/python.svg", help="the file to draw"
    )
    parser.add_argument("--report-only", action="store_true", help="measure nothing")
    options = parser.parse_args()
    if unknown := set(options.rows) - set(known):
        parser.error(f"no such row: {', '.join(unknown)}")
    results = json.loads(options.results.read_text()) if options.results.exists() else {}
    rows = (
        []
        if options.report_only
        else [row for name in options.rows or groups for row in groups.get(name, [name])]
    )
    rivals = [one for one in RIVALS if one not in options.without]
    jobs = [(row, *job) for row in rows for job in jobs_of(row, rivals, options.one_thread)]
    for row, name, module, arguments, threads in (progress := tqdm.tqdm(jobs, unit="run")):
        progress.set_description(f"{row}, {name}")
        results.setdefault(row, {})[name] = in_new_process(module, arguments, threads)
        options.results.parent.mkdir(parents=True, exist_ok=True)
        options.results.write_text(json.dumps(results, indent=1) + "\n")
    print(report.tables(results))
    report.draw(results, options.chart)


if __name__ == "__main__":
    main()
