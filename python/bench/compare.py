"""Times eltjit against NumPy, numexpr, eager PyTorch and Inductor. Prints a table, and draws it."""

import argparse
import json
import os
import pathlib
import subprocess
import sys
import tempfile
from typing import Any

import report
import tqdm

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parents[1]
COMPILERS = ("eltjit", "aot_eager", "inductor")


def in_new_process(call: str, cache: str) -> Any:
    """The result of a call of a function of measure.py."""
    environment = {**os.environ, "TORCHINDUCTOR_CACHE_DIR": cache, "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    # Without this, conda-forge's Inductor silently makes scalar code.
    if (sleef := pathlib.Path(sys.prefix, "lib", "libsleef.so")).exists():
        environment["LD_PRELOAD"] = str(sleef)
    command = [sys.executable, "-c", f"import json, measure; print(json.dumps(measure.{call}))"]
    done = subprocess.run(command, cwd=HERE, env=environment, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{done.stderr}\n{call} failed")
    return json.loads(done.stdout.splitlines()[-1])


def measure(rows: list[str], results: dict[str, Any], file: pathlib.Path) -> None:
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as caches:
        jobs = []
        for row in rows:
            for name in () if row in report.ARRAY_ROWS else COMPILERS:
                jobs.append((row, f"cold {name}", f"cold_compile({row!r}, {name!r})", name))
            for name, threads in zip(report.THREADS, (1, cores), strict=True):
                jobs.append((row, name, f"speed({row!r}, {threads})", "inductor"))
        for row, name, call, cache in (progress := tqdm.tqdm(jobs, unit="run")):
            progress.set_description(f"{row}, {name}")
            results.setdefault(row, {})[name] = in_new_process(call, f"{caches}/{row}/{cache}")
            file.write_text(json.dumps(results, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "rows", nargs="*", metavar="ROW", help=f"of {', '.join(report.TITLES)}; all by default"
    )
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
    if unknown := set(options.rows) - set(report.TITLES):
        parser.error(f"no such row: {', '.join(unknown)}")
    results = json.loads(options.results.read_text()) if options.results.exists() else {}
    if not options.report_only:
        options.results.parent.mkdir(parents=True, exist_ok=True)
        measure(options.rows or list(report.TITLES), results, options.results)
    print(report.tables(results))
    report.draw(results, options.chart)


if __name__ == "__main__":
    main()
