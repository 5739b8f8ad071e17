"""A whole simulated cell on loopback, with a cell.toml that names the real drivers."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cellcal.records.cell import Cell
from cellcal.sim.folder import create_demo_cell, is_simulated, read_world, use_arm
from cellcal.sim.machine import Machine
from cellcal.sim.servers.live import LiveMachine
from cellcal.sim.servers.loopback import require_loopback
from cellcal.sim.servers.mjpeg import MjpegCamera
from cellcal.sim.servers.serial_probe import SerialProbe
from cellcal.sim.servers.ur_controller import UrController


@dataclass(frozen=True)
class Served:
    cell: Cell
    live: LiveMachine
    controller: UrController
    camera: MjpegCamera
    probe: SerialProbe


@contextmanager
def serve_cell(folder: Path, host: str, seed: int, time_scale: float) -> Iterator[Served]:
    """A folder that was served before keeps its world, and gets the new addresses."""
    require_loopback(host)
    cell = Cell(folder) if is_simulated(folder) else create_demo_cell(folder, seed)
    world, resting = read_world(cell), use_arm(cell)
    # Like a real controller, it lets any client go as fast as the arm can.
    world = replace(world, arm=replace(world.arm, speed_limit=math.inf))
    machine = Machine(world, resting.joints, np.random.default_rng([world.seed, resting.uses]))
    live = LiveMachine(machine, time_scale)
    with (
        UrController(live, host) as controller,
        MjpegCamera(live, host) as camera,
        SerialProbe(live, host) as probe,
    ):
        wiring = {f"camera.{key}": value for key, value in camera.settings.items()}
        wiring |= {f"probe.{key}": value for key, value in probe.settings.items()}
        yield Served(
            cell.with_settings({"robot.host": host, **wiring}), live, controller, camera, probe
        )
