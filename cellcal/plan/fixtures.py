"""What stands in the cell, as far as it is known."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.config.settings import Config
from cellcal.plan.shapes import Solid

TABLE = "the table"
REFERENCE_BALL = "the reference ball"
# How far a tile may be from its typed place: sideways, and in height.
TILE_PLACE_DOUBT = np.array([15, 15, 5]) * g.MM
BORDER = 10 * g.MM  # of a plate, around its pattern
PLATE_THICKNESS = 20 * g.MM
BOARD_DOUBT = 10 * g.MM


@dataclass(frozen=True)
class Target:
    """A ball to touch. It may be `doubt` from `centre`, as the tip sees it."""

    name: str
    centre: Array
    radius: float
    doubt: float
    support: Solid

    @property
    def ball(self) -> Solid:
        return Solid.capsule(self.name, self.centre, self.centre, self.radius)

    def at(self, centre: Array) -> Self:
        return replace(self, centre=centre, support=self.support.shifted(centre - self.centre))


def tile_name(station: str) -> str:
    return f"the {station} tile"


def reference_target(config: Config, centre: Array, doubt: float) -> Target:
    """The ball stands on an upright post, half as thick as itself."""
    foot = np.array([centre[0], centre[1], config.workspace.table_z])
    radius = config.probe.reference_ball / 2
    post = Solid.capsule(REFERENCE_BALL, foot, centre, radius / 2)
    return Target(REFERENCE_BALL, centre, radius, doubt, post)


def tile_target(config: Config, station: str, base_T_tile: Array, doubt: float) -> Target:
    tile, name = config.test.tile, tile_name(station)
    low, high = np.array([-BORDER, -BORDER, 0]), np.append(tile.spec.size + BORDER, PLATE_THICKNESS)
    plate = Solid.box(name, low, high, base_T_tile)
    return Target(name, g.place(base_T_tile, tile.ball_in_tile), tile.ball / 2, doubt, plate)


def fixtures(
    config: Config, ball: Array, ball_doubt: float, base_T_board: Array | None
) -> list[Solid]:
    """Each is grown by what is unknown about its place. Until it is seen, the board is not one."""
    table_top = np.array([100, 100, config.workspace.table_z])
    solids = [Solid.box(TABLE, np.full(3, -100.0), table_top)]
    for number, box in enumerate(config.workspace.keep_out, start=1):
        solids.append(Solid.box(f"keep-out box {number}", box.min, box.max))
    reference = reference_target(config, ball, ball_doubt)
    solids += [
        replace(s, radius=s.radius + ball_doubt) for s in (reference.ball, reference.support)
    ]

    tile = config.test.tile
    # A tile may be turned any way about its middle.
    wide = float(np.linalg.norm(tile.spec.size / 2 + BORDER))
    for station, place in config.test.places.by_station().items():
        low = place - [wide, wide, PLATE_THICKNESS] - TILE_PLACE_DOUBT
        high = place + np.array([wide, wide, tile.ball_height + tile.ball / 2]) + TILE_PLACE_DOUBT
        solids.append(Solid.box(tile_name(station), low, high))
    if base_T_board is not None:
        board = config.board.spec
        edge = np.array([1, 1, 0]) * (board.pitch + BORDER)
        low, high = board.points.min(axis=0) - edge, board.points.max(axis=0) + edge
        plate = Solid.box("the board", low, high + PLATE_THICKNESS * g.UP, base_T_board)
        solids.append(replace(plate, radius=BOARD_DOUBT))
    return solids
