"""The touch test."""

from cellcal.report.table import Table, numbers
from cellcal.result import Result, StationResult


def tables(result: Result) -> list[Table]:
    return [_stations(result), _truth(result)]


def _station(point: StationResult) -> list[str]:
    if point.miss_mm is None:
        return [point.name, *["-"] * 5, point.verdict]
    sizes = f"{point.distance_mm:.3f}", f"{point.uncertainty_mm:.3f}"
    return [point.name, *numbers(point.miss_mm, 3, "+"), *sizes, point.verdict]


def _stations(result: Result) -> Table:
    points = result.touch_test.points if result.touch_test else []
    return Table(
        "Touch test, mm",
        ["Station", "X", "Y", "Z", "Miss", "U", "Verdict"],
        [_station(point) for point in points],
        "Along the base's axes. U is the test's own uncertainty, at two sigma.",
    )


def _truth(result: Result) -> Table:
    rows = []
    if truth := result.truth:
        rows = [
            ["TCP error", f"{truth.tcp_error_mm:.3f} mm"],
            ["Camera error", f"{truth.camera_error_mm:.3f} mm, {truth.camera_error_deg:.4f} deg"],
            ["Worst miss", f"{truth.worst_miss_mm:.3f} mm"],
        ]
    return Table("The simulator's truth, which the run never saw", [], rows)
