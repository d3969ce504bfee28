"""Inputs that the tests share."""

import os
import subprocess
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

import brownian

SAMPLE = Path(__file__).parents[3] / "samples/street.png"


@pytest.fixture(scope="session")
def sample() -> Path:
    return SAMPLE


@pytest.fixture(scope="session")
def street() -> np.ndarray:
    image = brownian.open(SAMPLE)
    image.flags.writeable = False
    return image


@pytest.fixture(scope="session")
def cpu() -> brownian.Engine:
    return brownian.Engine("cpu", threads=2)


@pytest.fixture(scope="session")
def gpu() -> brownian.Engine:
    if not os.environ.get("BROWNIAN_REQUIRE_GPU") and not brownian.devices()["adapters"]:
        pytest.skip("no GPU adapter")
    return brownian.Engine("gpu")


@pytest.fixture(scope="session", params=["cpu", "gpu"])
def engine(request: pytest.FixtureRequest) -> brownian.Engine:
    found: brownian.Engine = request.getfixturevalue(request.param)
    return found


@pytest.fixture
def fresh_python() -> Callable[[str], str]:
    """Runs a program that has `street`, in a process that has opened nothing yet."""

    def run(program: str) -> str:
        start = f"import os, signal, time, numpy as np, brownian\nstreet = brownian.open({str(SAMPLE)!r})\n"
        command = [sys.executable, "-c", start + textwrap.dedent(program)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=120).stdout

    return run
