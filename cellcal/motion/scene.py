"""Whether a move may be driven, and how fast. The planner and the motion gate both ask here."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array, Mask
from cellcal.errors import PathBlocked
from cellcal.model.body import Body, Parent, Part
from cellcal.model.chain import Chain
from cellcal.model.inverse import inverse
from cellcal.model.singularities import LEAST_MARGIN
from cellcal.model.targets import Target
from cellcal.model.workcell import TaughtPoses, Workcell
from cellcal.motion.collision import (
    IGNORED,
    Collision,
    Encounter,
    Envelope,
    Indices,
    Obstacles,
    Sweep,
)
from cellcal.motion.pace import PACE, Pace

TRAVEL_STEP = 4 * g.MM
NEAR_STEP = 0.4 * g.MM
JOINT_ROOM = np.radians(0.5)  # for a target that is found elsewhere than it was planned
STYLUS_CLEARANCE = 1 * g.MM  # while probing, from everything but the target


@dataclass(frozen=True)
class Move:
    """A checked move. Angle, speed and acceleration are those of the joint that turns most."""

    end: Array
    angle: float
    speed: float
    acceleration: float
    clearance: float  # the least gap to any obstacle, leaving out a stylus that is probing

    @property
    def duration(self) -> float:
        peak = min(self.speed, np.sqrt(self.angle * self.acceleration))
        return float(self.angle / peak + peak / self.acceleration)


@dataclass(frozen=True)
class Scene:
    """A cell as far as it is known, and as it is arranged at one time."""

    workcell: Workcell
    taught: TaughtPoses
    chain: Chain
    tip: Array
    reference: Array  # its centre
    uncertainty: float  # of the tip and of the reference
    boards: Mapping[str, Array] = field(default_factory=dict)  # by camera, once they are seen
    board_is_on: bool = True  # the flange, for one that comes off
    board_stations: Collection[str] = ()  # where a board that is laid at stations may lie
    pace: Pace = PACE

    def arranged(self, *, board_is_on: bool, board_stations: Collection[str]) -> "Scene":
        return replace(self, board_is_on=board_is_on, board_stations=board_stations)

    @cached_property
    def for_touching(self) -> "Scene":
        """As the reference is touched: a board that comes off may lie where a check watches it."""
        watched = map(self.workcell.watched_station, self.workcell.cameras)
        names = [station.name for station in watched if station]
        return self.arranged(board_is_on=False, board_stations=names)

    def with_board_at(self, *stations: str) -> "Scene":
        return self.arranged(board_is_on=False, board_stations=stations)

    def reference_target(self, uncertainty: float, centre: Array | None = None) -> Target:
        assert self.workcell.reference, "only a cell with a reference touches one"
        return self.workcell.reference.at(self.reference if centre is None else centre, uncertainty)

    @cached_property
    def bodies(self) -> list[Body]:
        """All but the arm's links."""
        cell = self.workcell
        bodies = list(cell.fixtures)
        if cell.reference:
            parts = self.reference_target(self.uncertainty).obstacles
            bodies += [replace(body, uncertainty=self.uncertainty) for body in parts]
        # No record says where a tile was left, so one that is moved may be at any station.
        for station in cell.stations:
            if station.tile_body.part is Part.TILE or station.name in self.board_stations:
                bodies.append(station.tile_body)
        for camera in cell.cameras:
            if camera.parent is Parent.FLANGE:
                bodies.append(camera.body)
            if self.board_is_on or not camera.board_comes_off:
                bodies += camera.board_bodies(self.boards.get(camera.name))
        return bodies + cell.tool.bodies(self.tip, self.uncertainty)

    @cached_property
    def obstacles(self) -> list[Body]:
        return [body for body in self.bodies if body.parent is Parent.BASE]

    @cached_property
    def envelope(self) -> Envelope:
        carried = [body for body in self.bodies if body.parent is Parent.FLANGE]
        return Envelope(self.workcell.arm.model, self.chain, carried)

    def inverse(self, base_T_flange: Array, near: Array) -> tuple[Array, Mask]:
        """Joints for poses [n, 4, 4], and which were reached in the configuration of `near`."""
        return inverse(self.chain, base_T_flange, near, self.workcell.arm.singularities)

    def base_R_tool(self, joints: Array) -> Array:
        return self.chain.flange(joints)[..., :3, :3] @ self.workcell.tool.flange_R_tool

    def flange_with_tip_at(self, base_R_tool: Array, position: Array) -> Array:
        rotation = base_R_tool @ self.workcell.tool.flange_R_tool.T
        return g.pose_with_point_at(self.tip, rotation, position)

    def allows(self, joints: Array) -> Mask:
        """Which poses [n, 6] a travel move may start or end at."""
        allowed = ((joints >= self._limits[0]) & (joints <= self._limits[1])).all(axis=1)
        allowed &= (self._singularity_margins(joints) >= LEAST_MARGIN).all(axis=1)
        allowed &= ~self.workcell.arm.model.folds_into_itself(joints)
        poses = self.envelope.standing(joints[allowed], TRAVEL_STEP)
        clear = self._for_travel.allows(poses)
        for _, _, spare in self.envelope.self_gaps(poses, self._margins, moving=False):
            clear &= (spare >= 0).all(axis=1)
        allowed[allowed] = clear
        return np.asarray(allowed)

    def travel(
        self, start: Array, end: Array, speed: float = np.inf, step: float = TRAVEL_STEP
    ) -> Move:
        """A move that stays clear of everything."""
        sweep = self._sweep(start, end, step)
        return self._paced(sweep, speed, np.inf, _require_clear(self._for_travel, sweep))

    def closest_approach(self, start: Array, end: Array) -> Encounter:
        """Where a travel move comes nearest to any obstacle."""
        return self._for_travel.closest(self.envelope.sweep(start, end, TRAVEL_STEP))

    def near(self, start: Array, end: Array, target: Target, *, touching: bool = False) -> Move:
        """A move of the tip around a target. Only if `touching` may it reach the target.

        It goes at probing speed if the stylus comes within the target's uncertainty of anything.
        Otherwise it goes just slowly enough to stop within the overtravel after a contact.
        """
        sweep = self._sweep(start, end, NEAR_STEP)
        clearance, nearest = self._require_clear_at(target, sweep, touching=touching)
        is_slow = touching or nearest < target.uncertainty
        tip_speed = target.touch_speed if is_slow else target.approach_speed
        return self._paced(sweep, np.inf, tip_speed, clearance)

    def retraction(self, start: Array, end: Array, target: Target) -> Move:
        """Back along a touch. The tip has just come this way, so it can meet nothing new."""
        sweep = self._sweep(start, end, NEAR_STEP)
        clearance, _ = self._require_clear_at(target, sweep, touching=True)
        tip_speed = max(target.touch_speed, min(target.approach_speed, self.pace.retract_speed))
        return self._paced(sweep, np.inf, tip_speed, clearance)

    def _require_clear_at(
        self, target: Target, sweep: Sweep, *, touching: bool
    ) -> tuple[float, float]:
        """Gives the least gap of the arm and the tool's body, and that of the stylus."""
        others = [*self._all_but(target), *target.beside]
        from_target = np.full_like(self._margins, target.uncertainty + STYLUS_CLEARANCE)
        clearance = min(
            _require_clear(self._for_body(others, self._margins), sweep),
            _require_clear(self._for_body([target.surface, target.support], from_target), sweep),
        )
        for_stylus = self._for_stylus(target.stylus_obstacles(others))
        nearest = _require_clear(for_stylus, sweep, target.uncertainty)
        return clearance, min(nearest, self._require_gentle(sweep, target, touching=touching))

    def require_room(self, joints: Array, target: Target) -> None:
        """Raise unless poses [n, 6] at a target clear all other obstacles, with room to spare."""
        self._require_in_range(np.vstack([joints - JOINT_ROOM, joints + JOINT_ROOM]))
        poses, others = self.envelope.standing(joints, TRAVEL_STEP), self._all_but(target)
        self._require_sound(poses, moving=False)
        _require_clear(self._for_body(others, self._margins), poses, 0.0)
        # The target stands on the table, so its own shapes keep the stylus off that.
        above_table = [body for body in others if body.part is not Part.TABLE]
        _require_clear(self._for_stylus(above_table), poses, 0.0)

    def withdrawal(self, start: Array, end: Array) -> Move:
        """A move at probing speed, on which nothing that is within its margin comes nearer."""
        sweep, every_cell = self._sweep(start, end, NEAR_STEP), np.arange(len(self._margins))
        for body in self.obstacles:
            for solid in body.solids:
                grown = solid.grown(body.uncertainty)
                at_start = self.envelope.gaps(sweep, grown, every_cell, self._margins)[0]
                # An obstacle's position is only known so well, so "away" may err a little.
                margins = np.minimum(self._margins, at_start - STYLUS_CLEARANCE)
                obstacle = Obstacles(self.envelope, [replace(body, solids=(solid,))], margins)
                _require_clear(obstacle, sweep)
        return self._paced(sweep, np.inf, self.workcell.touch_speed, 0.0)

    def _require_gentle(self, sweep: Sweep, target: Target, *, touching: bool) -> float:
        """Raise unless only the tip meets the target, and not too deep. Gives the least gap."""
        (surface,), cells = target.surface.solids, np.flatnonzero(self._stylus)
        gaps = self.envelope.gaps(sweep, surface, cells, 0.0)
        is_tip = self._tip_cell == cells
        tip_gap = gaps[:, is_tip]
        if tip_gap.min() < -(target.max_depth + NEAR_STEP if touching else 0):
            raise PathBlocked(
                f"The path would push the stylus tip {-tip_gap.min() / g.MM:.1f} mm into "
                f"{target.name}."
            )
        # Only a curved surface can meet the shank first. Inside a flat one, gaps tell nothing.
        if target.radius and (gaps[:, ~is_tip] < np.minimum(tip_gap, 0)).any():
            raise PathBlocked(
                f"The path would touch {target.name} with the stylus shank before its tip."
            )
        return float(gaps.min())

    def _all_but(self, target: Target) -> list[Body]:
        return [body for body in self.obstacles if not target.stands_for(body)]

    def _for_body(self, obstacles: list[Body], margins: Array) -> Obstacles:
        return Obstacles(self.envelope, obstacles, np.where(self._stylus, IGNORED, margins))

    def _for_stylus(self, obstacles: list[Body]) -> Obstacles:
        margins = np.where(self._stylus, STYLUS_CLEARANCE, IGNORED)
        return Obstacles(self.envelope, obstacles, margins)

    @cached_property
    def _for_travel(self) -> Obstacles:
        return Obstacles(self.envelope, self.obstacles, self._margins)

    @cached_property
    def _margins(self) -> Array:
        return np.asarray(self.workcell.clearance + self.envelope.uncertainties)

    @cached_property
    def _stylus(self) -> Mask:
        return self.envelope.of(Part.TIP, Part.SHANK)

    @cached_property
    def _tip_cell(self) -> int:
        return int(self.envelope.of(Part.TIP).argmax())

    @cached_property
    def _limits(self) -> Array:
        limits = self.workcell.arm.model.joint_limits.copy()
        cable = self.taught.posture[5] + self.workcell.arm.wrist3_range
        limits[:, 5] = np.clip(cable, *limits[:, 5])
        return limits

    @cached_property
    def _configuration(self) -> Array:
        margins = self.workcell.arm.singularities.margins(self.chain, self.taught.posture)
        return np.asarray(np.sign(margins))

    def _singularity_margins(self, joints: Array) -> Array:
        """Positive on the side on which the arm was taught."""
        return self.workcell.arm.singularities.margins(self.chain, joints) * self._configuration

    def _sweep(self, start: Array, end: Array, step: float) -> Sweep:
        """Sample a move, and check all that depends on the arm alone."""
        self._require_in_range(np.array([start, end]))
        sweep = self.envelope.sweep(start, end, step)
        self._require_sound(sweep, moving=True)
        return sweep

    def _require_sound(self, sweep: Sweep, *, moving: bool) -> None:
        """Raise unless it keeps away from the singularities, and from the arm's own links."""
        arm, margins = self.workcell.arm, self._singularity_margins(sweep.joints)
        if margins.min() < LEAST_MARGIN:
            raise PathBlocked(
                f"The path comes too near {arm.singularities.names[margins.min(axis=0).argmin()]}. "
                "Teach every pose with the elbow and wrist well bent, and all the same way."
            )
        if (folded := arm.model.folds_into_itself(sweep.joints)).any():
            raise PathBlocked(
                "The path folds the wrist back against the arm, with the joints at "
                f"{np.rint(np.degrees(sweep.joints[folded][0])).astype(int).tolist()}°. Teach "
                "every pose with the wrist turned away from the forearm."
            )
        for link, cells, spare in self.envelope.self_gaps(sweep, self._margins, moving=moving):
            if (spare < 0).any():
                met = self._self_encounter(sweep, link, cells, spare)
                raise Collision(
                    f"The path brings {met.moving} too near {met.other}. Teach a more open pose, "
                    "or check the envelopes in cell.toml.",
                    met,
                )

    def _self_encounter(self, sweep: Sweep, frame: int, cells: Indices, spare: Array) -> Encounter:
        pose, column = np.unravel_index(spare.argmin(), spare.shape)
        cell, link = cells[column], self.workcell.arm.model.links[frame]
        capsule = link.capsule.transformed(sweep.frames[pose, frame])
        return Encounter(
            self.envelope.names[cell],
            link.name,
            float(spare[pose, column] + self._margins[cell]),
            float(self._margins[cell]),
            sweep.joints[pose],
            capsule.nearest_to(sweep.centres[pose, cell]),
        )

    def _require_in_range(self, joints: Array) -> None:
        outside = ~((joints >= self._limits[0]) & (joints <= self._limits[1]))
        if outside.any():
            pose, joint = np.argwhere(outside)[0]
            low, high = np.degrees(self._limits[:, joint])
            cable = ", which wrist3_range_deg sets about the taught view" if joint == 5 else ""
            raise PathBlocked(
                f"Joint {joint + 1} would be at {np.degrees(joints[pose, joint]):.0f}°, outside "
                f"its range of {low:.0f}° to {high:.0f}°{cable}. Keep the arm and its taught poses "
                "within it."
            )

    def _paced(self, sweep: Sweep, speed: float, tip_speed: float, clearance: float) -> Move:
        """The move, as fast as keeps every point within `speed` and the tip within `tip_speed`."""
        arm, steps = self.workcell.arm, len(sweep.joints) - 1
        angle = max(float(np.abs(sweep.joints[-1] - sweep.joints[0]).max()), 1e-9)
        angle_per_metre = angle / np.maximum(sweep.steps * steps, 1e-9)
        joint_speed = min(
            arm.model.joint_speed,
            self.pace.speed_share * min(speed, arm.speed) * angle_per_metre.min(),
            tip_speed * angle_per_metre[self._tip_cell],
        )
        acceleration = min(
            arm.model.joint_acceleration, self.pace.acceleration * angle_per_metre.min()
        )
        return Move(sweep.joints[-1], angle, joint_speed, acceleration, clearance)


def _require_clear(obstacles: Obstacles, sweep: Sweep, of_interest: float = 0.05) -> float:
    """Raise unless every margin is kept. Gives the least gap."""
    least, met = obstacles.nearest(sweep, of_interest)
    if met:
        raise Collision(
            f"The path brings {met.moving} within {np.floor(max(met.gap, 0) / g.MM):.0f} mm of "
            f"{met.other}, and {np.ceil(met.margin / g.MM - 1e-6):.0f} mm must stay free. Move "
            "them apart, or correct cell.toml or the taught poses.",
            met,
        )
    return least
