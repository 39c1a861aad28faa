"""Times two builds of eltjit-bench in turns, and lists the rows that moved by more than the noise."""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

# Few enough that a slow spell of the machine falls on both builds.
ROWS_A_TURN = 8
# A row that seems to have moved gets further rounds, up to the second number.
FIRST_ROUNDS, MOST_ROUNDS = 2, 6
LEAST_CHANGE = 1.05


@dataclass
class Times:
    old: list[float] = field(default_factory=list)
    new: list[float] = field(default_factory=list)

    def speed_up(self) -> float:
        return statistics.median(old / new for old, new in zip(self.old, self.new, strict=True))

    def has_moved(self) -> bool:
        """Both in the median of the rounds, and at each build's best."""
        both = self.speed_up(), min(self.old) / min(self.new)
        return min(both) > LEAST_CHANGE or max(both) < 1 / LEAST_CHANGE


def rows_of(bench: Path, options: Sequence[str]) -> list[str]:
    listed = subprocess.check_output([bench, *options, "--benchmark_list_tests"], text=True)
    return [line.partition("/iterations:")[0] for line in listed.splitlines()]


def time_rows(bench: Path, rows: Sequence[str], options: Sequence[str]) -> dict[str, float]:
    pattern = "|".join(re.sub(r"[][.()+*?^$|{}]", r"\\\g<0>", row) for row in rows)
    with tempfile.NamedTemporaryFile() as report:
        command = [str(bench), *options, "--only-onednn", "--no-onednn", "--report", report.name]
        done = subprocess.run(
            [*command, f"--benchmark_filter=^({pattern})/iter"], capture_output=True, text=True
        )
        if done.returncode != 0:
            sys.exit(f"{bench} failed:\n{done.stdout}{done.stderr}")
        return {row["name"]: row["figures"][0]["median"] for row in json.load(report)["rows"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to eltjit-bench.")
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    arguments, options = parser.parse_known_args()
    known = set(rows_of(arguments.old, options))
    times = {row: Times() for row in rows_of(arguments.new, options) if row in known}
    for number in range(MOST_ROUNDS):
        rows = [row for row in times if number < FIRST_ROUNDS or times[row].has_moved()]
        print(f"round {number + 1}: {len(rows)} rows", file=sys.stderr)
        for first in range(0, len(rows), ROWS_A_TURN):
            for build in ("old", "new") if number % 2 else ("new", "old"):
                found = time_rows(getattr(arguments, build), rows[first : first + ROWS_A_TURN], options)
                for row, seconds in found.items():
                    getattr(times[row], build).append(seconds)
    moved = sorted((one.speed_up(), row) for row, one in times.items() if one.has_moved())
    for speed_up, row in moved:
        print(f"{speed_up:6.2f}x  {row}")
    mean = statistics.geometric_mean(one.speed_up() for one in times.values())
    print(f"{len(moved)} of {len(times)} rows moved. On average the new build is {mean:.3f}x as fast.")


if __name__ == "__main__":
    main()
