"""The keys of cell.toml that say where the touch test is made, and on what."""

from dataclasses import replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from cellcal.arrays import Array
from cellcal.config.fields import (
    FROM_DEG,
    FROM_MM,
    BoardSpec,
    Direction,
    Name,
    Position,
    Section,
    Sigma,
    ViewDistance,
    require_millimetres,
)
from cellcal.vision.boards import Board

LEAST_STATIONS, MOST_STATIONS = 5, 20
USUAL_JOG_SIGMA_MM = 0.15
FROM_PERCENT = AfterValidator(lambda percent: percent / 100)


def _in_millimetres(position: Array) -> Array:
    require_millimetres(position)
    return position


Place = Annotated[Position, AfterValidator(_in_millimetres)]


class TileSection(Section):
    """The tiles' drawing. With a `scale_sigma`, the spec holds their certified size."""

    spec: BoardSpec
    first_id: int = Field(ge=0)
    scale_sigma: Annotated[float, Field(gt=0, le=5), FROM_PERCENT] | None = Field(
        None, alias="scale_sigma_percent"
    )
    ball: Annotated[float, Field(ge=1, le=5000), FROM_MM] = Field(alias="ball_mm")
    ball_height: Annotated[float, Field(ge=0.1, le=5000), FROM_MM] = Field(alias="ball_height_mm")
    ball_sigma: Sigma = Field(alias="ball_sigma_mm")
    reversal: bool = False

    def pattern(self, number: int) -> Board:
        """Marker ids run on from one tile to the next."""
        return replace(self.spec, first_id=self.first_id + len(self.spec.marker_ids) * number)


class StationSection(Section):
    name: Name
    position: Place = Field(alias="place_mm")  # of the middle of its tile's face, roughly
    normal: Direction | None = None  # the table's


class Places(Section):
    """The five usual stations, which lie as the table does."""

    near: Place
    far: Place
    left: Place
    right: Place
    max_reach: Place


class Test(Section):
    tiles: Literal["mounted", "moved", "board"]
    view: ViewDistance | None = Field(None, alias="view_mm")
    tilt: Annotated[float, Field(ge=15, le=35), FROM_DEG] = Field(25, alias="tilt_deg")
    roll: Annotated[float, Field(ge=30, le=180), FROM_DEG] = Field(90, alias="roll_deg")
    depth: Literal["pattern", "plane"] = "pattern"
    jog_sigma: Annotated[float, Field(ge=0.05, le=5), FROM_MM] = Field(
        USUAL_JOG_SIGMA_MM, alias="jog_sigma_mm"
    )
    places: Places | None = Field(None, alias="places_mm")
    stations: list[StationSection] = Field([])
    tile: TileSection | None = None

    @property
    def every_station(self) -> list[StationSection]:
        """However they were given."""
        if self.places is None:
            return self.stations
        return [
            StationSection.model_construct(name=key.replace("_", " "), position=position)
            for key, position in self.places
        ]

    @property
    def scale_station(self) -> str:
        """Near the base, a straight move turns the joints most, and so is least true in length."""
        if self.places:
            return "far"
        return max(self.stations, key=lambda station: np.hypot(*station.position[:2])).name

    @property
    def tile_count(self) -> int:
        return len(self.every_station) if self.tiles == "mounted" else 1

    @model_validator(mode="after")
    def _has_its_stations(self) -> Self:
        if (self.places is None) == (not self.stations):
            raise ValueError("should have either [test.places_mm] or [[test.stations]]")
        names = [station.name.casefold() for station in self.every_station]
        if not LEAST_STATIONS <= len(names) <= MOST_STATIONS:
            raise ValueError(
                f"should have {LEAST_STATIONS} to {MOST_STATIONS} stations, not {len(names)}"
            )
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"should give each station its own name, but has {repeated[0]} twice")
        return self

    @model_validator(mode="after")
    def _has_its_tiles(self) -> Self:
        if (self.tile is None) != (self.tiles == "board"):
            raise ValueError('should have a [test.tile] section, unless tiles = "board"')
        if self.tile:
            spec = self.tile.spec
            needed = self.tile.first_id + self.tile_count * len(spec.marker_ids)
            if spec.marker and needed > len(spec.codes().bytesList):
                raise ValueError(
                    f"needs marker ids up to {needed - 1} for its tiles, and {spec.dictionary} has "
                    "too few. Name a larger dictionary in test.tile.spec, or lower first_id"
                )
        return self
