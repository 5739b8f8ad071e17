"""One process for the simulated controller, shared by every file that names this plugin."""

import pytest

from tests.ur_support import Served


@pytest.fixture(scope="session")
def simulator_process():
    with Served() as process:
        yield process


@pytest.fixture
def simulator(simulator_process):
    """It serves from `restart` until the test ends."""
    yield simulator_process
    simulator_process("running.close()")


@pytest.fixture
def served(simulator):
    """A UR5e at rest, in real time."""
    return simulator.restart()
