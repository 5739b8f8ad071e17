"""A simulated cell on disk: the user's files, and beside them a folder with the truth."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cellcal.arrays import Array
from cellcal.drivers.protocols import Devices, Operator
from cellcal.errors import BadInput
from cellcal.records import storage
from cellcal.records.cell import Cell
from cellcal.sim.devices import simulate
from cellcal.sim.invent import invent_world, teach
from cellcal.sim.world import Resting, World

WORLD, ARM = Path("simulation", "world.json"), Path("simulation", "arm.json")
BOARD_MIDDLE = np.array([0.515, 0.0, 0.012])
REFERENCE_BALL = np.array([0.36, -0.24, 0.075])
VIEW_DISTANCE = 0.33
_DEMO_SETTINGS = {"simulated": True, "robot.speed_mm_s": 250}


def create_demo_cell(folder: Path, seed: int) -> Cell:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise BadInput(
            "folder-in-use",
            f"{folder} is not an empty folder. Give a new one for the simulated cell.",
        )
    cell = Cell.create(folder, _DEMO_SETTINGS)
    world = invent_world(cell.config, seed, BOARD_MIDDLE, REFERENCE_BALL)
    furnish(cell, world, VIEW_DISTANCE)
    return cell


def furnish(cell: Cell, world: World, view_distance: float) -> None:
    """Put this world behind a cell, teach its poses, and leave the arm at `park`."""
    poses = teach(world, view_distance)
    (cell.folder / WORLD).parent.mkdir()
    cell.store_taught(poses)
    store_resting(cell, Resting(poses["park"]))
    store_world(cell, world)


def is_simulated(folder: Path) -> bool:
    return (folder / WORLD).exists()


def read_world(cell: Cell) -> World:
    return storage.read_json(cell.folder / WORLD, World)


def store_world(cell: Cell, world: World) -> None:
    storage.write_whole(cell.folder / WORLD, storage.to_json(world, indent=1))


def store_resting(cell: Cell, resting: Resting) -> None:
    storage.write_whole(cell.folder / ARM, storage.to_json(resting), durable=False)


def use_arm(cell: Cell) -> Resting:
    """The arm as the last command left it. This use is counted, so the next gets other noise."""
    resting = storage.read_json(cell.folder / ARM, Resting)
    store_resting(cell, replace(resting, uses=resting.uses + 1))
    return resting


def simulated_devices(cell: Cell, operator: Operator) -> Devices:
    """Where each move will end is stored as it starts, so a killed run leaves the arm there."""
    world, resting = read_world(cell), use_arm(cell)

    def remember(joints: Array) -> None:
        store_resting(cell, Resting(joints, resting.uses + 1))

    return simulate(world, resting, operator, remember)
