"""report.html: one page that needs no other file."""

import base64
import io

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from cellcal.config.settings import Config
from cellcal.report.wording import headline, tables
from cellcal.result import Result, TouchTest

_COLOURS = {"pass": "#1a7f45", "fail": "#c22f2f", "unproven": "#b07500"}


def render_report(result: Result, config: Config, facts: dict[str, str]) -> str:
    """`facts` describe the run: when it was made, and on which arm."""
    pages = Environment(
        loader=PackageLoader("cellcal.report", ""), autoescape=True, undefined=StrictUndefined
    )
    return pages.get_template("report.html").render(
        result=result,
        config=config,
        facts=facts,
        headline=headline(result),
        tables=tables(result),
        chart=_miss_chart(result.touch_test) if result.touch_test else None,
    )


def _miss_chart(test: TouchTest) -> str:
    figure = Figure(figsize=(7.5, 2.5), layout="constrained")
    axes = figure.subplots()
    for row, point in enumerate(test.points):
        colour = _COLOURS[point.verdict]
        if point.distance_mm is None:
            axes.annotate(" not measured", (0, row), va="center", color=colour)
        else:
            axes.errorbar(
                point.distance_mm, row, xerr=point.uncertainty_mm, fmt="o", capsize=4, color=colour
            )
    axes.axvline(test.tolerance_mm, color="#222", linestyle="--", linewidth=1)
    axes.annotate(" tolerance", (test.tolerance_mm, -0.2), va="center")
    axes.set_xlim(0, max(axes.get_xlim()[1], 1.2 * test.tolerance_mm))
    axes.set_ylim(len(test.points) - 0.5, -0.5)
    axes.set_yticks(range(len(test.points)), [point.name for point in test.points])
    axes.set_xlabel("Miss ± U, mm")
    axes.spines[["top", "right"]].set_visible(False)
    picture = io.BytesIO()
    figure.savefig(
        picture, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"])
    )
    return base64.b64encode(picture.getvalue()).decode()
