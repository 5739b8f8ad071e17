"""From a run's samples at the stations to one camera's misses."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cellcal import geometry as g
from cellcal.estimate.calibration import Calibration
from cellcal.estimate.cell.joint_zero import TURN_PER_METRE
from cellcal.evaluate import tiles
from cellcal.evaluate.arm_noise import with_measured_repeatability
from cellcal.evaluate.miss import Miss, Sighting, TileEstimate, locate_tile, measure_miss, sight
from cellcal.evaluate.recording import Recording, contacts_in
from cellcal.model.camera import Camera
from cellcal.model.sample import Sample, Stage
from cellcal.model.stations import PLACEMENT_UNCERTAINTY, Station
from cellcal.model.workcell import Workcell
from cellcal.result import Finding, Result, problem
from cellcal.result.touch_test import TileResult

CUT_SHORT, NOT_FOUND, MISPLACED = "station-not-measured", "ball-not-found", "tile-misplaced"
MAX_TILE_TILT = np.radians(10)
# On a rough arm, a tile that lies where it should can seem this much further off. It is far less
# than the clearance of the paths around a tile.
SIGHTING_ERROR = 1.5 * g.MM
REVERSAL_TURNS = SCALE_VIEWS = 4
CONTRADICTS = 3.5  # sigmas


def turn_name(station: str, turn: int) -> str:
    return f"{station}, turn {turn + 1}"


@dataclass(frozen=True)
class StationMisses:
    """Each answer is from the journal as it stands, or is a finding that says why there is none."""

    run: Recording
    fitted: Result
    camera: Camera
    corrected: bool

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration.from_result(self.fitted, self.run.workcell, corrected=self.corrected)

    @cached_property
    def as_measured(self) -> Workcell:
        own = self.fitted.by_camera()[self.camera.name]
        return with_measured_repeatability(self.run, own, self.camera)

    def scale(self, station: Station) -> tuple[float, float] | None:
        """Its tile's, with a sigma, by the arm's straight moves if they were made and saw it."""
        workcell, tile = self.run.workcell, station.tile
        views = self.run.taken("scale", station.measured_at)[-SCALE_VIEWS:]
        if not views:
            return None
        lens = self.calibration.cameras[views[0].camera].lens
        located = [locate_tile(tile, lens, row) for row in self.run.pixels(views, tile.pattern)]
        middles = [g.transform_point(found[0], tile.pattern.centre) for found in located if found]
        if len(middles) < tiles.LEAST_VIEWS:
            return None
        flanges = self.run.arm_poses(
            [view for view, found in zip(views, located, strict=True) if found]
        )
        # As learnt, but never far below what is stated: a few poses can flatter an arm.
        noise, stated = (
            self.fitted.by_camera()[views[0].camera].noise or {},
            workcell.arm.link_error,
        )
        translation = max(noise.get("link_shift_mm", stated / g.MM) * g.MM, stated / 2)
        rotation = max(np.radians(noise.get("link_turn_deg", 0)), TURN_PER_METRE * translation)
        position = self._measured_at(station).position
        by_links = tiles.scale_sigma_by_links(flanges, position, translation, rotation)
        joint_error = np.radians(noise.get("joint_deg", 0))
        by_joints = tiles.scale_sigma_by_joints(flanges, position, joint_error)
        scale, scatter = tiles.scale_by_straight_moves(flanges, np.array(middles))
        # The scatter shows the joints' errors too, but so few views can hide them.
        return scale, float(np.hypot(by_links, max(by_joints, scatter)))

    def scale_conflict(self, station: Station) -> str | None:
        """In words, if the arm finds another size than the certificate states."""
        certified, measured = station.tile.scale_sigma, self.scale(station)
        if not (certified and measured):
            return None
        if abs(measured[0] - 1) < CONTRADICTS * np.hypot(measured[1], certified):
            return None
        return (
            f"The arm's straight moves put the tile scale at {measured[0]:.4f} ± {measured[1]:.4f} "
            "of the certified size, which misleads the test in depth. Correct test.tile.spec, or "
            "remove scale_sigma_percent, so that the arm measures each tile."
        )

    def sized(self, station: Station) -> TileEstimate | Finding:
        """Its tile with its size, but with its ball as drawn."""
        workcell = self.run.workcell
        known = TileEstimate.as_stated(workcell, station.tile)
        if station.tile.scale_sigma or not (workcell.test and workcell.test.measures_depth):
            return known
        if (measured := self.scale(station)) is None:
            return problem(
                "tile-not-seen",
                f"Too little of {station.tile.name} was seen to measure its size. Check its place, "
                "its marker ids and the light.",
            )
        return replace(known, scale=measured[0], scale_sigma=measured[1])

    def known(self, station: Station) -> TileEstimate | Finding:
        known = self.sized(station)
        if isinstance(known, Finding) or not station.tile.is_reversed:
            return known
        first, turns = self._measured_at(station), []
        for turn in range(REVERSAL_TURNS):
            miss = self._miss("reversal", turn_name(first.name, turn), first, known)
            if isinstance(miss, Finding):
                return miss
            turns.append(miss)
        offset, sigma = tiles.offset_by_reversal(turns)
        return replace(
            known, offset=offset, offset_sigma=np.array([sigma, sigma, known.offset_sigma[2]])
        )

    def measured_tile(self, station: Station) -> TileResult | None:
        if station.name != station.measured_at:
            return None
        fields: dict[str, object] = {}
        if scale := self.scale(station):
            fields |= {"scale": scale[0], "scale_sigma": scale[1]}
        if station.tile.is_reversed and isinstance(known := self.known(station), TileEstimate):
            fields["ball_offset_mm"] = known.offset / g.MM
            fields["ball_sigma_mm"] = known.offset_sigma[0] / g.MM
        name = station.tile.name.removeprefix("the ")
        return TileResult.model_validate({"name": name, **fields}) if fields else None

    def sighting(self, station: Station, view: Sample, known: TileEstimate) -> Sighting | Finding:
        """Where the camera puts a station's tile, or why it must not be touched."""
        tile, run = station.tile, self.run
        pixels, arm = run.pixels([view], tile.pattern)[0], run.arm_poses([view])
        sighting = sight(self.as_measured, self.calibration, self.camera, tile, known, arm, pixels)
        if sighting is None:
            return problem(
                "tile-not-seen",
                f"Too little of {tile.name} was seen at the {station.name} station. Check its "
                "place, its marker ids and the light.",
            )
        middle = g.transform_point(sighting.base_T_tile, tile.pattern.centre)
        apart = np.abs(g.transform_point(g.invert(station.pose), middle))
        tilt = g.angle_between_vectors(-sighting.base_T_tile[:3, 2], station.normal)
        if (apart > PLACEMENT_UNCERTAINTY + SIGHTING_ERROR).any() or tilt > MAX_TILE_TILT:
            return problem(
                MISPLACED,
                f"At the {station.name} station, the camera puts {tile.name} at "
                f"{np.round(middle / g.MM).tolist()} mm, leaning by {np.degrees(tilt):.0f}°. That "
                "is not near its typed place or slope, so it was not touched. If it is really "
                "there, correct the station in cell.toml. If not, the camera has moved or the "
                "tile's size is wrong.",
            )
        return sighting

    def miss(self, station: Station) -> Miss | Finding:
        run, name = self.run, station.name
        if not (
            run.taken("test", name)
            or run.taken("scale", name)
            or run.taken("reversal", turn_name(name, 0))
        ):
            return _cut_short(station)
        known = self.known(station)
        return known if isinstance(known, Finding) else self._miss("test", name, station, known)

    def _measured_at(self, station: Station) -> Station:
        assert self.run.workcell.test
        return self.run.workcell.test.station(station.measured_at)

    def _miss(
        self, stage: Stage, name: str, station: Station, known: TileEstimate
    ) -> Miss | Finding:
        workcell, target = self.as_measured, station.tile.target
        taken = [
            s for s in self.run.samples if s.stage in (stage, "probe-check") and s.name == name
        ]
        # A station that was interrupted is begun again, with a new view.
        starts = [
            row for row, s in enumerate(taken) if s.kind == "view" and s.camera == self.camera.name
        ]
        if not starts:
            return _cut_short(station)
        view, *later = taken[starts[-1] :]
        if isinstance(sighting := self.sighting(station, view, known), Finding):
            return sighting
        touches = [sample for sample in later if sample.stage == stage and sample.kind != "view"]
        if len(contacts := contacts_in(touches)) >= target.contacts_needed:
            if touches[-1].kind == "no-contact":
                return problem(
                    CUT_SHORT,
                    f"The probe met the top of the {station.name} ball once and not again, so it "
                    "may have tripped falsely. Check its cable, and run `cellcal verify`.",
                )
            poses = self.run.arm_poses(contacts)
            visits = map(self.calibration.poses, self.run.visits(stage))
            return measure_miss(workcell, self.calibration, station, sighting, poses, list(visits))
        # Only a probe that was then seen to be alive shows that the ball was not there.
        if any(sample.stage == "probe-check" for sample in contacts_in(later)):
            return problem(
                NOT_FOUND,
                f"The probe works, but the {station.name} ball is not within "
                f"{target.max_depth / g.MM:g} mm of where the camera puts it.",
            )
        return _cut_short(station)


def _cut_short(station: Station) -> Finding:
    return problem(CUT_SHORT, f"The run ended before it had measured the {station.name} station.")
