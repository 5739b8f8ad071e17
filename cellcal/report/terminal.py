"""A result's summary in the terminal."""

import rich.table
from rich import box
from rich.console import Console
from rich.text import Text

from cellcal.report.table import Table
from cellcal.report.wording import headline, tables
from cellcal.result import Result

_COLOURS = {
    "ok": "green",
    "pass": "green",
    "fail": "red",
    "error": "red",
    "refused": "red",
    "info": "cyan",
}


def print_summary(result: Result, *, to_stderr: bool) -> None:
    console = Console(stderr=to_stderr, markup=False, highlight=False, emoji=False)
    # The touch test matters most, so it goes last, where the eye lands.
    shown = [table for table in tables(result) if not (table.is_detail and result.run_dir)]
    for table in sorted(shown, key=lambda table: table.title.startswith("Touch")):
        console.print(Text(f"\n{table.title}", "bold"), _grid(table), sep="\n")
        if table.note:
            console.print(Text(f"  {table.note}", "dim"))
    console.print()
    for finding in result.findings:
        label = (f"{finding.severity}: ", _COLOURS.get(finding.severity, "yellow"))
        console.print(Text.assemble(label, finding.message), soft_wrap=True)
    verdict, meaning = headline(result)
    colour = _COLOURS.get(verdict.lower(), "yellow")
    console.print(
        Text.assemble((f" {verdict} ", f"bold reverse {colour}"), " ", meaning), soft_wrap=True
    )
    if result.run_dir:
        console.print(f"Run folder, with report.html: {result.run_dir}", soft_wrap=True)


def _grid(table: Table) -> rich.table.Table:
    grid = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False, show_header=bool(table.header))
    for index, name in enumerate(table.header):
        grid.add_column(name, justify="right" if index else "left", no_wrap=True)
    if not table.header:
        for _ in table.rows[0][1:]:
            grid.add_column(no_wrap=True)
        grid.add_column(overflow="fold")
    for row in table.rows:
        grid.add_row(*(Text(cell, _COLOURS.get(cell, "")) for cell in row))
    return grid
