import itertools
import pathlib
import sys
import time

import pytest


def pytest_addoption(parser):
    parser.addoption("--minutes", type=float, help="the long mode: each generated test runs for so long")
    parser.addoption("--share", type=float, default=1, help="how much of each generated test to run")
    parser.addoption("--seed", type=int, help="the first seed; by default 0, or in the long mode the time")


@pytest.fixture
def seeds(request):
    """Gives `count` seeds, or in the long mode fresh ones until the time is up."""
    minutes, first = request.config.getoption("minutes"), request.config.getoption("seed")

    def quick(count):
        return range(first or 0, (first or 0) + int(count * request.config.getoption("share")))

    def long(_):
        start = seed = int(time.time()) * 1000 if first is None else first
        end = time.monotonic() + 60 * minutes
        for seed in itertools.takewhile(lambda _: time.monotonic() < end, itertools.count(start)):
            yield seed
        print(f"\n{request.node.name}: {seed - start + 1} seeds from {start}")

    return quick if minutes is None else long


@pytest.fixture(scope="session")
def generates_code():
    """Whether this CPU gets generated kernels, which a test may then insist on."""
    return " avx2 " in pathlib.Path("/proc/cpuinfo").read_text()


@pytest.fixture(autouse=True)
def seeded():
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(0)
