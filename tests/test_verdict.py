"""The guard band, and the touch test in cells that were changed after their calibration."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import quick
from cellcal import geometry as g
from cellcal.evaluate.touch_test import judge_run
from cellcal.evaluate.verdict import TouchEvidence, decide, judge_station
from cellcal.result import StationResult
from cellcal.sim.devices import SimProbe
from cellcal.sim.folder import read_world, store_world
from cellcal.sim.world import Fault
from tests.support import STATIONS, cellcal, change_world, codes, errors, said


@pytest.mark.parametrize(
    ("miss", "uncertainty", "verdict"),
    [
        (0.375, 0.125, "pass"),
        (0.376, 0.125, "unproven"),
        (0.625, 0.125, "unproven"),
        (0.626, 0.125, "fail"),
        (0.0, 0.6, "unproven"),
        (np.nan, 0.1, "unproven"),
        (0.1, np.nan, "unproven"),
    ],
)
def test_the_guard_band(miss, uncertainty, verdict):
    assert judge_station(miss, uncertainty, 0.5) == verdict


@pytest.mark.parametrize(
    ("verdicts", "overall"),
    [
        (["pass"] * 5, "pass"),
        (["pass"] * 4 + ["unproven"], "unproven"),
        (["unproven", "fail", "pass", "pass", "pass"], "fail"),
    ],
)
def test_every_station_must_be_measured_and_pass(verdicts, overall):
    points = [
        StationResult(name=name, verdict=verdict)
        for name, verdict in zip(STATIONS, verdicts, strict=True)
    ]
    assert decide(TouchEvidence(0.5 * g.MM, points)).outcome == overall


def test_a_station_that_the_run_never_came_to_is_no_pass(calibrated):
    run = calibrated.active_run()
    run.samples[:] = [sample for sample in run.samples if sample.name != "left"]
    result = judge_run(run, run.read_result())
    assert (result.verdict, result.exit_code) == ("unproven", 3)
    assert "left station" in said(result, "station-not-measured")


def verify(cell):
    return cellcal("verify", "--cell", cell.folder, "--yes")


def slip(cell, twist):
    change_world(
        cell,
        "camera",
        flange_T_camera=g.retract(read_world(cell).camera.flange_T_camera, np.array(twist)),
    )


def bend(cell, by):
    change_world(cell, "probe", tip=read_world(cell).probe.tip + by)


def share_an_error(cell):
    """It would read zero if a station were viewed and touched in one orientation."""
    by = np.array([0.8e-3, 0, 0])
    change_world(
        cell,
        "camera",
        flange_T_camera=g.pose(position=by) @ read_world(cell).camera.flange_T_camera,
    )
    bend(cell, by)


@pytest.mark.parametrize(
    "disturb",
    [
        lambda cell: slip(cell, [0, 0, 0, np.radians(0.3), 0, 0]),
        lambda cell: slip(cell, [0, 0, 0, 0, 0, np.radians(2)]),
        lambda cell: bend(cell, [0, 1e-3, 0]),
        lambda cell: change_world(cell, "camera", focal=read_world(cell).camera.focal * 1.005),
        share_an_error,
    ],
    ids=["camera slipped", "camera rolled", "stylus bent", "focus shifted", "shared error"],
)
def test_a_disturbed_cell_fails_and_the_miss_measured_is_the_true_one(calibrated, disturb):
    disturb(calibrated)
    result = quick.verify(calibrated)
    assert (result.verdict, result.exit_code) == ("fail", 1), result.findings
    worst = max(result.touch_test.points, key=lambda point: point.distance_mm)
    assert result.truth.worst_miss_mm > 0.5
    assert worst.distance_mm == pytest.approx(
        result.truth.worst_miss_mm, abs=1.5 * worst.uncertainty_mm
    )


def test_the_miss_is_where_the_camera_sends_the_tip_less_where_the_ball_is(calibrated):
    world = read_world(calibrated)
    near, *others = world.tiles
    moved = replace(
        near, ball=replace(near.ball, centre=near.ball.centre + np.array([2.6e-3, -1e-3, 0]))
    )
    store_world(calibrated, replace(world, tiles=[moved, *others]))
    points = quick.verify(calibrated).touch_test.points
    assert points[0].miss_mm == pytest.approx([-2.6, 1, 0], abs=0.25)
    assert [point.verdict for point in points] == ["fail"] + ["pass"] * 4


def test_a_ball_that_a_live_probe_cannot_find_is_a_failed_test(calibrated):
    slip(calibrated, [0, 0, 0.0035, 0, 0, 0])
    result = quick.verify(calibrated).model_dump()
    assert (result["verdict"], result["exit_code"]) == ("fail", 1), errors(result)
    assert {"ball-not-found", "cause-camera"} <= set(codes(result))


@pytest.mark.parametrize("early_mm", [0.1, 0.2, 0.4, 1.5])
def test_a_false_trip_at_the_pole_is_within_u_or_gives_no_miss(calibrated, monkeypatch, early_mm):
    station = calibrated.workcell.test.visiting_order[0].name
    touch, earlies = quick.QuickRig.touch, [early_mm]

    def chattering(rig, end):
        early, depth = earlies.pop() * g.MM if earlies else 0, quick.physics.pre_travel
        with monkeypatch.context() as patch:
            patch.setattr(quick.physics, "pre_travel", lambda *given: depth(*given) - early)
            return touch(rig, end)

    def at_the_station(result):
        return next(point for point in result.touch_test.points if point.name == station)

    clean = at_the_station(quick.verify(calibrated))
    monkeypatch.setattr(quick.QuickRig, "touch", chattering)
    result = quick.verify(calibrated)
    point = at_the_station(result)
    if point.miss_mm is None:
        assert result.verdict == "unproven"
        assert "tripped falsely" in said(result.model_dump(), "station-not-measured")
    else:
        assert np.linalg.norm(point.miss_mm - clean.miss_mm) < point.uncertainty_mm


def test_with_a_dead_probe_it_is_a_device_fault(calibrated):
    change_world(calibrated, "probe", alive=False)
    result = verify(calibrated)
    assert (result["exit_code"], codes(result)) == (4, ["no-contact"])


def test_a_missing_or_misplaced_tile_is_never_a_pass(calibrated):
    world = read_world(calibrated)
    near, far, *others = world.tiles
    aside = replace(far, base_T_plate=g.pose(position=[0, 0, 0.015]) @ far.base_T_plate)
    store_world(
        calibrated,
        replace(
            world,
            tiles=[
                replace(near, base_T_plate=g.pose(position=[0, 0.3, 0]) @ near.base_T_plate),
                aside,
                *others,
            ],
        ),
    )
    result = quick.verify(calibrated).model_dump()
    assert (result["verdict"], result["exit_code"]) == ("unproven", 3)
    assert {"tile-not-seen", "tile-misplaced"} <= set(codes(result))
    assert [point["miss_mm"] for point in result["touch_test"]["points"][:2]] == [None, None]


def test_a_tile_that_is_not_seen_gets_no_cause_from_the_other_stations(calibrated):
    world = read_world(calibrated)
    near = world.tiles[0]
    away = replace(near, base_T_plate=g.pose(position=[0, 0.3, 0]) @ near.base_T_plate)
    store_world(calibrated, world.with_plate(near, away))
    result = quick.verify(calibrated)
    assert (result.verdict, result.touch_test.causes) == ("unproven", [])


def test_tiles_of_doubtful_size_cannot_prove_the_tolerance_and_are_named(calibrated):
    result = quick.verify(calibrated.with_settings({"test.tile.scale_sigma_percent": 0.13}))
    assert (result.verdict, result.exit_code) == ("unproven", 3)
    assert "largest uncertainty is tile scale" in said(result, "undecided")


def test_a_probe_that_dies_at_a_station_is_a_device_fault_too(calibrated, monkeypatch):
    read, trips = SimProbe.read, set()

    def dying(probe):
        state = read(probe)
        trips.update([state.since] if state.triggered else [])
        return state if len(trips) <= 3 else replace(state, triggered=False, since=0)

    monkeypatch.setattr(SimProbe, "read", dying)
    assert codes(verify(calibrated)) == ["no-contact"]


def test_a_large_sideways_miss_fails_without_a_hard_contact(calibrated):
    slip(calibrated, [5.5 * g.MM, 0, 0, 0, 0, 0])
    result = verify(calibrated)
    assert (result["verdict"], result["exit_code"]) == ("fail", 1), errors(result)


@pytest.mark.parametrize("what", ["board", "stylus"])
def test_a_change_beyond_the_margins_is_refused_before_any_fast_move(calibrated, what):
    if what == "board":
        raised = g.pose(position=0.09 * g.Z_AXIS) @ read_world(calibrated).board.base_T_plate
        change_world(calibrated, "board", base_T_plate=raised)
    else:
        bend(calibrated, 0.003 * g.Z_AXIS)
    result = verify(calibrated)
    assert (result["exit_code"], codes(result), what in errors(result)) == (3, ["cell-moved"], True)


def test_every_try_since_the_last_pass_is_shown_with_the_next(calibrated):
    sound = read_world(calibrated)
    bend(calibrated, [1e-3, 0, 0])
    failed = quick.verify(calibrated)
    calibrated.store_tries([*calibrated.tries(), "one that was killed"])
    store_world(calibrated, sound)
    passed = quick.verify(calibrated)
    assert passed.verdict == "pass"
    first, second = passed.touch_test.earlier_tries
    assert (first.verdict, first.worst_miss_mm) == ("fail", failed.touch_test.worst_miss_mm)
    assert second.verdict == "unfinished"
    assert "This is try 3" in said(passed, "earlier-tries")
    assert calibrated.tries() == []


def test_u_is_made_of_its_terms_and_the_result_says_what_was_covered(demo):
    test = demo[1]["touch_test"]
    for point in test["points"]:
        terms = point["uncertainty_terms_mm"]
        assert set(terms) == {"pixels", "tile scale", "ball place", "arm", "probing", "pre-travel"}
        assert max(terms.values()) < point["uncertainty_mm"] <= np.linalg.norm([*terms.values()])
    scope = test["scope"]
    assert (test["tool"], scope["arm"], round(scope["tilt_deg"])) == ("stylus", "controller", 25)
    assert scope["region_min_mm"] == pytest.approx([325, -280, 20], abs=12)
    assert scope["region_max_mm"] == pytest.approx([705, 280, 20], abs=12)
    assert any("absolute accuracy" in words for words in scope["not_measured"])


def test_a_tile_that_hides_a_focus_shift_does_not_make_it_pass(planned, tmp_path):
    """The two cancel in depth, so the five misses alone look sound."""
    cell = planned("wrist-camera")
    faults = [Fault("focus-shift", 0.32), Fault("tile-scale", -0.32)]
    result = cell.calibrate(cell.copy(tmp_path / "cell", 1, faults))
    assert result.truth.worst_miss_mm > 0.55 > result.touch_test.worst_miss_mm + 0.1
    assert result.verdict != "pass"
    assert {"focus", "tile-scale"} <= set(result.touch_test.causes)
