"""Beside PyTorch, the process has one OpenMP runtime and one team of its threads."""

import subprocess
import sys

import pytest

PROGRAM = """
import os, pathlib, re
import {order}
torch.set_num_threads(2)
x = torch.ones(1 << 22)
x.add_(1)
threads = len(os.listdir("/proc/self/task"))
eltjit.jit(lambda x: x * x + 1)(x)
assert len(os.listdir("/proc/self/task")) == threads
assert len(set(re.findall(r"\\S*/lib[gi]?omp\\S*", pathlib.Path("/proc/self/maps").read_text()))) == 1
"""


@pytest.mark.parametrize("order", ["eltjit, torch", "torch, eltjit"])
def test_in_either_order_of_import(order):
    subprocess.run([sys.executable, "-c", PROGRAM.format(order=order)], check=True)
