"""A simulated cell on disk: the user's files, and beside them a folder with the truth."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from cellcal.drivers.protocols import Devices, Operator
from cellcal.errors import BadInput, CellBusy
from cellcal.records import storage
from cellcal.records.cell import Cell
from cellcal.sim.devices import simulate
from cellcal.sim.invent import invent_world, teach
from cellcal.sim.world import Resting, World

BOARD_MIDDLE = np.array([0.515, 0.0, 0.012])
REFERENCE_BALL = np.array([0.36, -0.24, 0.075])
VIEW_DISTANCE = 0.33


def create_demo_cell(folder: Path, seed: int) -> Cell:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(
            "folder-in-use", f"{folder} is not an empty folder. Give a new one for the demo's cell."
        )
    (folder / "simulation").mkdir(parents=True)
    storage.write_whole(
        folder / "cell.toml", files("cellcal.sim").joinpath("demo_cell.toml").read_bytes()
    )
    cell = Cell(folder)
    world = invent_world(cell.config, seed, BOARD_MIDDLE, REFERENCE_BALL)
    poses = teach(world, VIEW_DISTANCE)
    cell.store_taught(poses)
    store_world(cell, world)
    _store_resting(cell, Resting(poses["park"]))
    return cell


def read_world(cell: Cell) -> World:
    return storage.read_json(cell.folder / "simulation" / "world.json", World)


def store_world(cell: Cell, world: World) -> None:
    storage.write_whole(cell.folder / "simulation" / "world.json", storage.to_json(world, indent=1))


def _store_resting(cell: Cell, resting: Resting) -> None:
    storage.write_whole(cell.folder / "simulation" / "arm.json", storage.to_json(resting))


@contextmanager
def simulated_devices(cell: Cell, operator: Operator) -> Iterator[Devices]:
    """The arm starts where the last command left it."""
    world = read_world(cell)
    try:
        lock = FileLock(cell.folder / "simulation" / "arm.lock").acquire(timeout=0)
    except Timeout:
        raise CellBusy(
            "cell-busy", "Another cellcal is using this cell. Wait until it ends."
        ) from None
    with lock:
        resting = storage.read_json(cell.folder / "simulation" / "arm.json", Resting)
        devices = simulate(world, resting, operator)
        try:
            yield devices
        finally:
            devices.clock.sleep(2)
            _store_resting(cell, Resting(devices.arm.state().joints, resting.uses + 1))
