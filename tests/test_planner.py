"""A plan must hold wherever the tiles really lie."""

from itertools import product

import numpy as np
import pytest

from cellcal import geometry as g
from cellcal.errors import PathBlocked
from cellcal.kinematics.chain import Chain
from cellcal.plan.aiming import leaning, random_leans, reach, view_turned_to
from cellcal.plan.fixtures import TILE_PLACE_DOUBT, station_target
from cellcal.plan.probing import Visit
from cellcal.plan.stations import station_hovers, typed_target
from cellcal.records.cell import Cell
from cellcal.sim.folder import read_world
from cellcal.sim.physics import controller_links


def is_clear(check, *arguments):
    try:
        check(*arguments)
    except PathBlocked:
        return False
    return True


@pytest.mark.parametrize("station", ["left", "max reach"])
def test_the_steepest_accepted_orientation_has_room_wherever_its_tile_lies(planned, station):
    bench = planned("wrist-camera")
    cell, random = Cell(bench.folder), np.random.default_rng(1)
    chain = Chain(controller_links(read_world(cell).arm))
    scene, config = bench.plan.survey.scene(cell.config, cell.taught, chain), cell.config
    typed = typed_target(config, station)
    near = view_turned_to(scene, typed.centre)
    tilts, *others = random_leans(random, 60, np.radians(55), config.robot.wrist3_range)
    rotations = leaning(chain.flange(near)[:3, :3], -g.UP, np.sort(tilts)[::-1], *others)
    hovers, allowed = reach(scene, station_hovers(scene, station, rotations), near)
    visits = [Visit(scene, hover, typed) for hover in hovers[allowed]]
    rejected = next(n for n, v in enumerate(visits) if is_clear(v.require_room, TILE_PLACE_DOUBT))
    assert rejected > 0

    for corner in product((-1, 1), repeat=3):
        place = config.test.places.by_station()[station] + TILE_PLACE_DOUBT * corner
        turned = g.turn(random.uniform(0, 2 * np.pi) * g.UP) @ np.diag([1.0, -1.0, -1.0])
        base_T_tile = g.holding(config.piece(station).pattern.centre, turned, place)
        target = station_target(config, station, base_T_tile, typed.doubt)
        assert is_clear(Visit(scene, visits[rejected].hover, target).moves), corner
