"""What the page can start, and the process that runs it. Each job is one use case."""

import inspect
import io
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass
from pathlib import Path

from cellcal import session
from cellcal.config.form import FormInterviewer
from cellcal.errors import explain
from cellcal.procedures.watching.progress import Progress
from cellcal.records.cell import Cell
from cellcal.result import Result
from cellcal.session import Supplied
from cellcal.session.by_hand import Subject
from cellcal.web.link import Order, Outbox, Pipe, Signals
from cellcal.web.operator import PageOperator, RecordingOperator, RehearsalOperator

LOOKS_EVERY = 0.1  # s


@dataclass(frozen=True)
class Job:
    run: Callable[..., Result]  # given the folder, what is supplied, and the order's options
    moves: bool = False
    operator: type[PageOperator] = PageOperator

    def takes(self, options: Mapping[str, object]) -> bool:
        try:
            inspect.signature(self.run).bind("folder", "supplied", **options)
        except TypeError:
            return False
        return True


def _simulate(folder: Path, _: Supplied, *, kit: str, faults: Sequence[str] = ()) -> Result:
    return session.init(folder, kit, robot=None, simulate=True, seed=0, faults=faults)


def _create(folder: Path, _: Supplied, *, answers: Mapping[str, object]) -> Result:
    return session.init_by_questions(folder, FormInterviewer(answers))


def _connect(folder: Path, supplied: Supplied) -> Result:
    """The page connects before it teaches, so untaught poses are nothing wrong yet."""
    result = session.doctor(folder, supplied)
    findings = [finding for finding in result.findings if finding.code != "not-taught"]
    if not result.exit_code:
        return result.updated(findings=findings)
    if any(finding.severity == "error" for finding in findings):
        return result.updated(findings=findings, outcome="Put this right, and check again.")
    return Result(findings=findings, outcome="Every device answers.")


def _teach(folder: Path, supplied: Supplied, *, subjects: Sequence[str] = ()) -> Result:
    return session.teach(folder, supplied, subjects)


def _record(
    folder: Path, supplied: Supplied, *, subject: Subject = "hand-eye", resume: bool = False
) -> Result:
    def show(progress: Progress) -> None:
        outline = progress.hint.outline_px if progress.hint else None
        supplied.screen.show_hint(progress.text, outline)

    return session.record(folder, supplied, subject, resume=resume, show=show)


def _resume(folder: Path, supplied: Supplied) -> Result:
    run = Cell(folder).unfinished_run()
    if run and run.info.is_watched:
        return _record(folder, supplied, resume=True)
    return session.resume(folder, supplied)


def _export(folder: Path, _: Supplied, *, simulated: bool = False) -> Result:
    return session.export(folder, allow_simulated=simulated)


JOBS = {
    "simulate": Job(_simulate),
    "create": Job(_create),
    "rebuild": Job(lambda folder, _: session.rebuild(folder)),
    "print": Job(lambda folder, _: session.board(folder)),
    "connect": Job(_connect),
    "teach": Job(_teach),
    "rehearse": Job(
        lambda folder, supplied: session.dry_run(folder, supplied=supplied),
        operator=RehearsalOperator,
    ),
    "calibrate": Job(lambda folder, supplied: session.calibrate(folder, supplied), moves=True),
    "resume": Job(_resume, moves=True),
    "record": Job(_record, operator=RecordingOperator),
    "verify": Job(lambda folder, supplied: session.verify(folder, supplied), moves=True),
    "approve-checks": Job(session.approve_checks, moves=True),
    "check": Job(lambda folder, supplied: session.check(folder, supplied), moves=True),
    "export": Job(_export),
}


def work(folder: Path, pipe: Pipe, signals: Signals) -> None:
    """Carry out orders one at a time, until the server closes or has gone."""
    outbox = Outbox(pipe)
    # The terminal's spinners are for a command that runs there.
    with suppress(EOFError, OSError, KeyboardInterrupt), redirect_stderr(io.StringIO()):
        while not signals.closing.value:
            if pipe.poll(LOOKS_EVERY) and isinstance(order := pipe.recv(), Order):
                job = JOBS[order.job]
                operator = job.operator(pipe, outbox, signals)
                outbox.put(result=_outcome(job, folder, operator, order), question=None)


def _outcome(job: Job, folder: Path, operator: PageOperator, order: Order) -> Result:
    try:
        return job.run(folder, Supplied(operator=operator, screen=operator), **order.options)
    except (Exception, KeyboardInterrupt) as error:
        return Result().ended_by(explain(error))
