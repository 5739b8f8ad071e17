"""A run's report, from its folder and its result."""

from cellcal.records.run import Run
from cellcal.report.page import render_report
from cellcal.result import Result


def write_report(run: Run, result: Result) -> None:
    run.store_report(render_report(result, run.config, run.facts()))
