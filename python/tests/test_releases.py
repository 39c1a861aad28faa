"""The frozen programs of earlier releases."""

import pathlib
import subprocess
import sys

import pytest

RELEASES = pathlib.Path(__file__).parents[2] / "tests/releases"


@pytest.mark.parametrize("release", ["0.2"])
def test_a_program_of_a_release_still_works(release):
    subprocess.run([sys.executable, RELEASES / release / "program.py"], check=True)
