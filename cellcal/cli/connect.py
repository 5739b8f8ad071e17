"""From a cell's settings to its devices."""

from collections.abc import Iterator
from contextlib import contextmanager

from cellcal.drivers.protocols import Devices
from cellcal.drivers.terminal import TerminalOperator
from cellcal.errors import BadInput
from cellcal.records.cell import Cell
from cellcal.sim.folder import simulated_devices


@contextmanager
def connect(cell: Cell, *, approved: bool) -> Iterator[Devices]:
    if not cell.config.simulated:
        raise BadInput(
            "no-drivers",
            f"{cell.folder / 'cell.toml'} is not a simulated cell, and this version has no "
            "drivers for real devices. Use `cellcal solve` on recorded files, or a cell made by "
            "`cellcal demo`.",
        )
    with (
        TerminalOperator(approved=approved) as operator,
        simulated_devices(cell, operator) as devices,
    ):
        yield devices
