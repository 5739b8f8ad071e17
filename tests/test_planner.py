"""A plan holds wherever the tiles really lie, as far as the cell has room for that."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from benchmarks.scouting import coarse_truth, scene_of
from cellcal import geometry as g
from cellcal.errors import PathBlocked
from cellcal.model.stations import PLACEMENT_UNCERTAINTY, SURFACE_R_PATTERN
from cellcal.motion.aiming import facing, random_tilts, reach, tilted
from cellcal.motion.probing import TouchPattern
from cellcal.motion.stations import plan_stations, station_hovers, tight_stations, typed_target
from cellcal.records.cell import Cell
from cellcal.sim.folder import read_world


def is_clear(check, *arguments):
    try:
        check(*arguments)
    except PathBlocked:
        return False
    return True


def has_room(pattern):
    return is_clear(pattern.require_room, PLACEMENT_UNCERTAINTY)


@pytest.mark.parametrize("name", ["left", "max reach"])
def test_the_steepest_accepted_orientation_has_room_wherever_its_tile_lies(planned, name):
    bench = planned("wrist-camera")
    cell, random = Cell(bench.folder), np.random.default_rng(1)
    scene, workcell = scene_of(cell, read_world(cell), bench.plan.coarse), cell.workcell
    station = workcell.test.station(name)
    typed = typed_target(workcell, station)
    near = facing(scene, typed.centre)
    tilts, *others = random_tilts(random, 60, np.radians(55), workcell.arm.wrist3_range)
    rotations = tilted(scene.base_R_tool(near), -g.Z_AXIS, np.sort(tilts)[::-1], *others)
    hovers, allowed = reach(scene, station_hovers(scene, station, rotations), near)
    patterns = [TouchPattern(scene, hover, typed) for hover in hovers[allowed]]
    steepest = next(filter(has_room, patterns))
    assert steepest is not patterns[0]

    for corner in product((-1, 1), repeat=3):
        middle = station.position + PLACEMENT_UNCERTAINTY * corner
        rotation = g.rotation_matrix(random.uniform(0, 2 * np.pi) * g.Z_AXIS) @ SURFACE_R_PATTERN
        base_T_tile = g.pose_with_point_at(station.tile.pattern.centre, rotation, middle)
        ball = station.tile.target.transformed(base_T_tile)
        target = ball.at(ball.centre, typed.uncertainty)
        assert is_clear(TouchPattern(scene, steepest.hover, target).moves), corner


def test_a_station_in_a_tight_place_is_planned_with_less_room(taught):
    """Four low walls stand round the `left` station."""
    x, y, gap, height = 500, 280, 68, 70
    walls = [
        {"min_mm": [x - gap - 5, y - gap, 0], "max_mm": [x - gap, y + gap, height]},
        {"min_mm": [x + gap, y - gap, 0], "max_mm": [x + gap + 5, y + gap, height]},
        {"min_mm": [x - gap, y - gap - 5, 0], "max_mm": [x + gap, y - gap, height]},
        {"min_mm": [x - gap, y + gap, 0], "max_mm": [x + gap, y + gap + 5, height]},
    ]
    cell = taught.with_settings({"workspace.keep_out": walls})
    world, workcell = read_world(cell), cell.workcell
    coarse = coarse_truth(cell, world)
    scene = scene_of(cell, world, coarse)
    tours = plan_stations(scene, coarse)
    patterns = {
        name: TouchPattern(
            scene, tour.joints[-1], typed_target(workcell, workcell.test.station(name))
        )
        for name, tour in tours.items()
    }
    assert all(is_clear(pattern.moves) for pattern in patterns.values())
    assert [name for name, pattern in patterns.items() if not has_room(pattern)] == ["left"]
    assert tight_stations(scene, tours) == ["left"]


def test_a_touch_is_not_planned_at_the_very_end_of_the_cables_range(planned):
    bench = planned("wrist-camera")
    cell = Cell(bench.folder)
    scene = scene_of(cell, read_world(cell), bench.plan.coarse)
    target, hover = scene.reference_target(scene.uncertainty), bench.plan.touches.joints[0]

    def has_room_with(spare_deg):
        end = np.degrees(hover[5] - scene.taught.posture[5]) + spare_deg
        arm = replace(scene.workcell.arm, wrist3_range=np.radians([-180, end]))
        tight = replace(scene, workcell=replace(scene.workcell, arm=arm))
        return is_clear(tight.require_room, hover[None], target)

    assert has_room_with(2)
    assert not has_room_with(0.1)
