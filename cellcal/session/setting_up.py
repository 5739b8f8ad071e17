"""Set a cell up: its settings, its prints, its taught poses, and a check of all three."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from cellcal.config.questions import Interviewer, interview
from cellcal.console import working
from cellcal.errors import BadInput
from cellcal.model.arm_model import arm_model
from cellcal.procedures.doctor import doctor as doctor_procedure
from cellcal.procedures.teach import PLACES, POSES, Lesson
from cellcal.procedures.teach import teach as teach_procedure
from cellcal.records.cell import Cell
from cellcal.records.status import status_of
from cellcal.report.prints import even_rows, write_prints
from cellcal.result import Result, info, warning
from cellcal.result.status import Level
from cellcal.session.devices import Supplied, connect
from cellcal.session.live_picture import LivePicture
from cellcal.session.simulating import world_differences
from cellcal.sim import catalogue
from cellcal.sim.folder import create_demo_cell
from cellcal.sim.world import Fault


def init(
    folder: Path,
    example: str,
    *,
    robot: str | None,
    simulate: bool,
    seed: int,
    faults: Sequence[str] = (),
) -> Result:
    """Write an example's cell.toml, with a simulated world behind it if `simulate`."""
    if simulate and robot:
        raise BadInput("usage", "A simulated example has its own arm. Leave --robot out.")
    if simulate:
        planned = [Fault(*catalogue.parse(text)) for text in faults]
        cell = create_demo_cell(folder, seed, example, planned, taught=False)
        outcome = f"It is a simulated {example} cell. Next: `cellcal teach`."
    else:
        settings = {"robot.model": arm_model(robot).name} if robot else {}
        cell = Cell.create(folder, settings, example)
        outcome = (
            f"It is the {example} example. Put in your own addresses and sizes, since paths are "
            "checked against them. Next: `cellcal board`, then `cellcal teach`."
        )
    return Result(files=[str(cell.folder / "cell.toml")], outcome=outcome)


def init_by_questions(folder: Path, ask: Interviewer) -> Result:
    """Write a cell.toml from a person's answers. Its table and stations are then to be taught."""
    Cell.require_none_in(folder)
    answers = interview(ask)
    cell = Cell.from_text(folder, answers.text)
    result = Result(
        files=[str(cell.folder / "cell.toml")],
        outcome="Rehearse it with `cellcal calibrate --dry-run`. At the robot, go on with "
        "`cellcal teach`.",
    )
    if not answers.unasked:
        return result
    message = (
        "Paths are checked against these sizes in cell.toml, which are still the example's. "
        f"Measure and correct each: {', '.join(answers.unasked)}."
    )
    return result.updated(warning("example-sizes", message))


def board(folder: Path) -> Result:
    """Write true-scale PDFs of the board and the tiles."""
    cell = Cell(folder)
    with working("Drawing"):
        paths = write_prints(cell.config, cell.workcell, cell.folder / "prints")
    return Result(
        findings=even_rows(cell.config, cell.workcell),
        files=[str(path) for path in paths],
        outcome="Print at 100%, and measure the ruler on each page. "
        "Once all is mounted: `cellcal teach`.",
    )


def teach(
    folder: Path,
    supplied: Supplied,
    subjects: Sequence[str] = (),
    *,
    tool: str | None = None,
    now: bool = False,
    picture: bool = False,
    camera: str | None = None,
    stations: Sequence[str] = (),
    sloping: bool = False,
) -> Result:
    """Record the poses that a person puts the arm in. With none named, all that the tool needs."""
    for name in subjects:
        if name not in (*POSES, *PLACES):
            known = ", ".join((*POSES, *PLACES))
            raise BadInput("usage", f"No pose is called {name!r}. Use {known}.")
    is_one_station = len(stations) == 1 and not sloping and set(subjects) <= {"stations"}
    is_one_pose = len(subjects) == 1 and subjects[0] in POSES
    if now and not (is_one_station or is_one_pose or (camera and not subjects)):
        raise BadInput(
            "usage", "--now records one pose. Name it, as in `cellcal teach park --now`."
        )
    cell = Cell(folder, tool)
    if not subjects and (stations or sloping):
        subjects = ["stations"]
    elif not subjects and (camera or tool):
        subjects = ["view"] if camera else ["reference"]
    lesson = Lesson(subjects or [*cell.config.to_teach, *POSES], now, camera, stations, sloping)
    with connect(cell, supplied) as connection, ExitStack() as stack:
        devices = connection.devices(to_move=False)
        if not picture:
            return teach_procedure(cell, devices, lesson, show=lambda *_: None)
        live = stack.enter_context(LivePicture())
        print(f"Live picture: {live.url}", file=sys.stderr)
        return teach_procedure(cell, devices, lesson, show=live.show)


def doctor(folder: Path, supplied: Supplied) -> Result:
    """Check every device and setting, and the calibration's status, without moving."""
    cell = Cell(folder)
    with connect(cell, supplied) as connection:
        result = doctor_procedure(
            cell, connection.clock, connection.arm, connection.camera, connection.probe
        )
    status = status_of(cell)
    result = status.stated_in(result.updated(*world_differences(cell)))
    if status.level is Level.NONE:  # as in every cell that is being set up
        return result
    if status.level is Level.VALID:
        return result.updated(info("status", f"The calibration {status.calibration} is valid."))
    if not result.exit_code:
        outcome = f"The devices work, but the calibration in force is {status.level}."
        result = result.updated(outcome=outcome)
    return result.updated(*status.findings)
