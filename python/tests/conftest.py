import pathlib
import sys

import pytest


@pytest.fixture(scope="session")
def generates_code():
    """Whether this CPU gets generated kernels, which a test may then insist on."""
    return " avx2 " in pathlib.Path("/proc/cpuinfo").read_text()


@pytest.fixture(autouse=True)
def seeded():
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(0)
