"""A run's report, from its folder and its result."""

from collections.abc import Sequence

from cellcal.records.run import Run
from cellcal.report.evidence import Evidence
from cellcal.report.page import render_report
from cellcal.result import Result


def write_report(run: Run, result: Result) -> None:
    run.store_report(report_of_run(run, result))


def report_of_run(run: Run, result: Result, notes: Sequence[str] = ()) -> str:
    rows = {each.row for each in result.per_sample or []}
    fitted = {row: sample for row, sample in enumerate(run.samples) if row in rows} if rows else {}
    plan = run.folder / "plan.png"
    evidence = Evidence(
        {row: sample.base_T_flange_m for row, sample in fitted.items()},
        {row: run.folder / sample.image for row, sample in fitted.items() if sample.image},
        run.config.board.spec,
        plan if fitted and plan.exists() else None,
    )
    return render_report(result, run.config, run.facts(), evidence, notes)
