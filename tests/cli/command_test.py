"""Runs the eltjit command as a user would. Its path is the first argument."""

import json
import subprocess
import sys
import unittest
from typing import Any

COMMAND = sys.argv.pop(1)
PROBLEM = ["z = tanh(x * y)", "x=f32:2x24x5x5:nChw16c", "y=f32:2x24:nc"]


def run(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([COMMAND, *arguments], capture_output=True, text=True, check=False)


class Command(unittest.TestCase):
    def output(self, *arguments: str) -> str:
        result = run(*arguments)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def report(self, *arguments: str) -> Any:
        return json.loads(self.output(*arguments, "--json"))

    def test_check_runs_the_backend_that_info_names(self) -> None:
        backend = self.report("info")["backend"]
        self.assertIn(backend, self.output("info"))
        self.assertIn(f"ok: {backend} agrees", self.output("check", *PROBLEM))

    def test_check_takes_every_option(self) -> None:
        options = ["--backend", "oneDNN", "--threads", "2", "--accuracy", "FAST", "--ties", "split"]
        report = self.report("check", "--gradient", "y,x", *PROBLEM, *options)
        self.assertEqual((report["backend"], report["threads"], report["ok"]), ("onednn", 2, True))
        self.assertEqual([tensor["name"] for tensor in report["outputs"]], ["dy", "dx"])

    def test_bench_times_eltjit_onednn_and_the_limit(self) -> None:
        for gradient in ("", "--gradient all"):
            timings = self.report("bench", *PROBLEM, *gradient.split())["timings"]
            self.assertLessEqual({"eltjit", "oneDNN same", "limit"}, {row["name"] for row in timings})
            self.assertTrue(all(row["seconds"] > 0 for row in timings))
        self.assertIn("GB/s", self.output("bench", *PROBLEM))

    def test_search_times_other_schedules(self) -> None:
        timings = self.report("bench", "z = softmax(x, 1)", "x=f32:64x768", "--search")["timings"]
        steps = [timing["runs"] for timing in timings if timing["name"].startswith("step")]
        self.assertLessEqual({"no value kept", "blocks x 2", "tiles / 2"}, set(steps))

    def test_bench_says_why_onednn_is_left_out(self) -> None:
        problem = ["z = min(log(x), y)", *PROBLEM[1:]]  # oneDNN's min drops a NaN.
        self.assertIn("is wrong", self.report("bench", *problem)["onednn_left_out"])
        self.assertNotIn("onednn_left_out", self.report("bench", *problem, "--positive"))

    def test_explain_shows_the_plan_and_the_code(self) -> None:
        report = self.report("explain", *PROBLEM)
        self.assertIn("tanh", report["plan"])
        if report["backend"].startswith("avx"):
            self.assertTrue(any("vmulps" in line for line in report["disassembly"]))
            self.assertIn("on 64 threads", self.output("explain", "z = -x", "x=f32:99999999", "-t", "64"))
            self.assertIn("vzeroupper", self.output("explain", *PROBLEM))

    def test_info_names_the_cpu_and_its_tuning(self) -> None:
        report = self.report("info")
        self.assertIn(report["vendor"], ("Intel", "AMD", "other"))
        self.assertLessEqual(report["last_cache_share"], report["last_cache_bytes"])
        self.assertIn(report["tuning"], self.output("explain", *PROBLEM))

    def test_check_reports_a_stray_index(self) -> None:
        result = run("check", "z = t[i]", "t=f32:2", "i=s32:50")
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("is outside axis 0, of extent 2", result.stderr)

    def test_check_and_bench_take_types_reductions_views_and_extents(self) -> None:
        backend = self.report("info")["backend"]
        for problem in (
            ["z = select(uniform(k) < 0.1, 0, x) * (index(1) & 3)", "x=double:[3, 40]", "k=int64:[]"],
            ["z = softmax(x / 8, -1)\nm = mean(x, [0, 1])", "x=bf16:5x33", "--accuracy", "native"],
            ["z = layer_norm(x, 1, 1e-5f) * g", "x=f32:5x33", "g=f32:33", "-g", "x, g"],
            ["z = x + y", "x=f32:4x9:-9x-1", "y=f32:4x20.slice(1,5,9)", "z=f32:8x9.slice(0,4,4)"],
            ["z = rms_norm(x, -1, 1e-6) + b", "x=f32:d0x3xd1", "b=f32:d1", "--extents", "2,37"],
            ["z = reduce_max(x, 2)", "x=f32:3x40.pad(1,1,1).window(1,3,2).outside(-inf)"],
            ["z = reduce_sum(x * w, 2)", "x=f32:3x40.pad(1,1,1).window(1,3)", "w=f32:3", "-g", "x, w"],
            ["z = t[i, index(1), outside=-1] + x", "t=f32:9x20", "i=s16:7x1", "x=f32:7x20"],
            [
                "require(i < 99); h[mod(i, 5)] += x; g[i & 3] = x",
                "i=s32:50",
                "x=f32:50",
                "h=f32:5",
                "g=f32:4",
            ],
        ):
            report = self.report("check", *problem)
            self.assertEqual((report["ok"], report["backend"]), (True, backend), problem)
            self.assertGreater(self.report("bench", *problem)["timings"][0]["seconds"], 0, problem)
        report = self.report("explain", "z = x", "x=f32:d0x3")
        self.assertEqual(report["inputs"][0]["dims"], ["dynamic(0)", 3])

    def test_a_failed_write_is_a_failure(self) -> None:
        for arguments in (["info"], ["--help"], ["--version"], ["check", *PROBLEM], ["explain", *PROBLEM]):
            with open("/dev/full", "w") as full:
                result = subprocess.run([COMMAND, *arguments], stdout=full, stderr=subprocess.PIPE, text=True)
            self.assertEqual(result.returncode, 2, arguments)
            self.assertIn("cannot write", result.stderr)

    def test_a_mistake_is_named_and_exits_with_2(self) -> None:
        cases: dict[str, list[str]] = {
            "Subcommands": [],
            "chekc": ["chekc"],
            "expression is required": ["check"],
            "z = x +\n         ^": ["check", "z = x +", "x=f32:8"],
            "'sse' is none of": ["check", *PROBLEM, "--backend", "sse"],
            "--threads": ["bench", *PROBLEM, "--threads", "0"],
            "nothing to time": ["bench", "z = x", "x=f32:0x3"],
            "up to d1, but gives 1": ["check", "z = x", "x=f32:d0xd1", "-e", "3"],
            "--extents: in x": ["bench", "z = x", "x=f32:d0", "--extents=-3"],
            "no tensor has a run-time": ["check", "z = x", "x=f32:3", "-e", "3"],
            "this machine has": ["check", "z = x", "x=f32:1000000x1000000"],
        }
        for message, arguments in cases.items():
            result = run(*arguments)
            self.assertEqual((result.returncode, result.stdout), (2, ""), arguments)
            self.assertIn(message, result.stderr)


unittest.main()
