"""Lets each pending fault strike when its time has come.

It learns how far the job is as any onlooker could: from the journal in the cell's folder.
"""

import os
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from cellcal.errors import BadInput
from cellcal.records.cell import Cell
from cellcal.sim.catalogue import FAULTS
from cellcal.sim.faults import OF_THE_SETTINGS, OF_THE_WORLD, random_for, struck
from cellcal.sim.machine import Machine
from cellcal.sim.world import Fault, World

EARLY = 1e-3


class Levers(Protocol):
    """The faults that are a device's, and not the world's."""

    def protective_stop(self) -> None: ...

    def freeze_arm(self) -> None: ...

    def run_program(self) -> None: ...

    def set_tcp(self, length: float) -> None: ...

    def unplug_camera(self) -> None: ...

    def step_clock(self, seconds: float) -> None: ...


@dataclass(frozen=True)
class Progress:
    """Of the calibration that is under way."""

    folder: Path | None = None
    rows: int = 0
    touches: int = 0
    views: int = 0
    planned_touches: int = 1
    planned_views: int = 1000
    has_plan: bool = False


class Onlooker:
    def __init__(self, folder: Path) -> None:
        self._cell, self._seen, self._size = Cell(folder), Progress(), -1

    def _is_planned(self) -> bool:
        """Whether the plan is known, if there is one by now."""
        seen = self._seen
        return seen.has_plan or not (seen.folder and (seen.folder / "plan.json").exists())

    def progress(self) -> Progress:
        folder = self._seen.folder
        if (
            folder
            and self._size == (folder / "journal.jsonl").stat().st_size
            and self._is_planned()
        ):
            return self._seen
        with suppress(BadInput):
            if run := self._cell.unfinished_run():
                self._size = (run.folder / "journal.jsonl").stat().st_size
                taken = Counter((sample.stage, sample.kind) for sample in run.samples)
                seen = replace(self._seen, folder=run.folder, rows=len(run.samples))
                if run.has_plan and not seen.has_plan:
                    plan, each = run.read_plan(), 5 if run.config.touching == "ball" else 1
                    seen = replace(seen, planned_touches=each * len(plan.touches.stops))
                    seen = replace(seen, planned_views=len(plan.views.stops), has_plan=True)
                self._seen = replace(
                    seen, touches=taken["tcp", "contact"], views=taken["hand-eye", "view"]
                )
        return self._seen


class Saboteur:
    def __init__(
        self,
        folder: Path,
        machine: Machine,
        levers: Levers,
        change: Callable[[World], None],
    ) -> None:
        self._folder, self._machine, self._levers, self._change = folder, machine, levers, change
        self._onlooker, self._progress = Onlooker(folder), Progress()

    def poll(self, *, moving: bool = False, approving: bool = False) -> None:
        self.look()
        self.act(moving=moving, approving=approving)

    def look(self) -> None:
        """This reads files, so a server does it without holding the machine."""
        if self._machine.world.pending:
            self._progress = self._onlooker.progress()

    def act(self, *, moving: bool = False, approving: bool = False) -> None:
        now = self._progress
        self._machine.sight, self._machine.trips_early = "clear", 0.0
        for fault in self._machine.world.pending:
            if self._is_over(fault, now, moving, approving):
                world = self._machine.world
                world = struck(world, fault) if fault.name in OF_THE_WORLD else world
                self._change(replace(world, pending=[f for f in world.pending if f is not fault]))

    def _is_over(self, fault: Fault, now: Progress, moving: bool, approving: bool) -> bool:
        """Act, if it is time to. One that comes and goes is over when its stage is."""
        name, size, levers = fault.name, fault.size, self._levers
        if name in ("stale-frame", "board-hidden"):
            share = size / 100 * now.planned_views if name == "board-hidden" else size
            if now.views in self._chosen(fault, share, now.planned_views) and now.has_plan:
                self._machine.sight = "hidden" if name == "board-hidden" else "stale"
            return now.views >= now.planned_views
        if name == "probe-chatter":
            # The first cannot be told from the scout's, so it is spared.
            if now.touches - 1 in self._chosen(fault, size, now.planned_touches - 1):
                self._machine.trips_early = EARLY
            return now.touches >= now.planned_touches
        due = {
            "start": True,
            "approval": approving or now.folder is not None,
            "views": now.views >= (4 if name == "camera-lost" else 9),
            "after tcp": now.touches >= now.planned_touches,
            "half way": now.views >= now.planned_views // 2,
            "after views": now.views >= now.planned_views,
        }[FAULTS[name].when]
        if not due or (name in ("protective-stop", "arm-lost") and not moving):
            return False
        if name in OF_THE_SETTINGS:
            cell = Cell(self._folder)
            cell.with_settings(OF_THE_SETTINGS[name](cell.config))
        actions: dict[str, Callable[[], None]] = {
            "protective-stop": levers.protective_stop,
            "arm-lost": levers.freeze_arm,
            "cell-busy": levers.run_program,
            "active-tcp": lambda: levers.set_tcp(size / 1000),
            "camera-lost": levers.unplug_camera,
            "clock-step": lambda: levers.step_clock(size),
            "disk-full": lambda: _fill_disk(now),
        }
        actions.get(name, lambda: None)()
        return True

    def _chosen(self, fault: Fault, count: float, among: int) -> set[int]:
        order = random_for(self._machine.world, fault).permutation(among)
        return set(order[: round(count)].tolist())


def _fill_disk(now: Progress) -> None:
    """For the next image. Windows has no full device, so there its path is merely blocked."""
    assert now.folder
    partial = now.folder / "images" / f".{now.rows:04d}.png.partial"
    if os.name == "posix":
        partial.symlink_to("/dev/full")
    else:
        partial.mkdir()
