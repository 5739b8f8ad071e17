"""The tip's path at a target, and the poses from which it sets out."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise, product, starmap

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.errors import PathBlocked
from cellcal.model.camera import BOARD_UNCERTAINTY
from cellcal.model.targets import Target
from cellcal.motion.scene import NEAR_STEP, Move, Scene

# Of a ball's side touches, from its pole. The shank would strike at about 108°.
WIDE_SPREAD = np.radians(65)
# Near the pole, a sideways error hardly changes how soon the contact comes.
NARROW_SPREAD = np.radians(20)
# Of the reference in a new orientation, on a poor arm.
NEW_ORIENTATION_UNCERTAINTY = 5 * g.MM
OVERRUN = 0.5 * g.MM  # beyond the target's uncertainty, where a touch ends


@dataclass(frozen=True)
class TouchPattern:
    """One orientation of the tool at one target, from and back to the pose `hover`."""

    scene: Scene
    hover: Array
    target: Target

    @cached_property
    def base_R_tool(self) -> Array:
        return self.scene.base_R_tool(self.hover)

    @property
    def contact_radius(self) -> float:
        return self.scene.workcell.contact_radius(self.target)

    @property
    def depth(self) -> float:
        """How far past the expected contact a touch ends, if the probe never trips."""
        return min(self.target.uncertainty + OVERRUN, self.target.max_depth)

    def normals(self, spread: float = WIDE_SPREAD) -> Array:
        """Outward from the target, in the order of the touches."""
        return self.target.touch_normals(self.base_R_tool, spread)

    def approach(self, last: Array | None, normal: Array) -> Array:
        """Waypoints from the start of the `last` touch to the start of the next."""
        return self._joints(self._way_round(last, normal))

    def step_back(self, joints: Array, last: Array | None) -> Array:
        """No waypoint, or one if the `last` touch has shown the target to be near the tip.

        A move that starts there is slow for all its length, so it is best kept short.
        """
        tip = g.transform_point(self.scene.chain.flange(joints), self.scene.tip)
        gap = np.linalg.norm(tip - self.target.centre) - self.contact_radius
        is_near = gap < self.target.uncertainty + NEAR_STEP / 2  # as the path's check sees it
        if last is None or not (is_near and self.scene.pace.leaves_straight):
            return np.empty((0, len(joints)))
        return self.approach(None, last)

    def end_of_touch(self, normal: Array) -> Array:
        return np.asarray(self._joints((self.contact_radius - self.depth) * normal[None])[0])

    def departure(self, last: Array | None) -> Array:
        """Waypoints from the start of the `last` touch to the hover."""
        away = self.target.departure(self.base_R_tool, self.contact_radius, self._standoff)
        tip = g.transform_point(self.scene.chain.flange(self.hover), self.scene.tip)
        is_hover_beyond = (tip - self.target.centre - away) @ away > 0
        is_at_the_pole = last is not None and np.allclose(last, self.normals()[0])
        if self.scene.pace.leaves_straight and (is_hover_beyond or is_at_the_pole):
            return self.hover[None]
        return np.vstack([self._joints(away[None]), self.hover])

    def moves(self) -> list[Move]:
        """The whole pattern with the target where it is expected, or PathBlocked."""
        ways = self._ways_round()
        joints = iter(self._joints(np.vstack([*ways, self.contact_radius * self.normals()])))
        routes = [list(islice(joints, len(way))) for way in ways]
        moves, here = [], self.hover
        for route, contact in zip(routes, joints, strict=True):
            moves += [self.scene.near(*ends, self.target) for ends in pairwise([here, *route])]
            here = route[-1]
            touch = self.scene.near(here, contact, self.target, touching=True)
            moves += [touch, self.scene.retraction(contact, here, self.target)]
        self.check_touches()
        leaving = pairwise([here, *self.departure(self.normals()[-1])])
        return moves + [self.scene.near(*ends, self.target) for ends in leaving]

    def check_touches(self) -> None:
        """Raise PathBlocked unless the deepest pose of each touch is allowed."""
        for deepest in self._joints(self._deepest()):
            self.scene.near(deepest, deepest, self.target, touching=True)

    def require_room(self, offset: Array) -> None:
        """Raise PathBlocked unless it fits with the target off by this along each of its axes."""
        tips = np.vstack([*self._ways_round(), self._deepest()])
        corners = np.unique(offset * list(product((-1, 0, 1), (-1, 0, 1), (-1, 1))), axis=0)
        offsets = g.matvec(self.target.pose[:3, :3], corners)
        joints = self._joints((offsets[:, None] + tips).reshape(-1, 3))
        self.scene.require_room(np.vstack([self.hover, joints]), self.target)
        self.moves()

    @property
    def _standoff(self) -> float:
        """From the target's centre to the start of a touch."""
        return self.contact_radius + self.target.uncertainty + self.scene.pace.run_up

    def _way_round(self, last: Array | None, normal: Array) -> Array:
        if last is None:
            return self._standoff * normal[None]
        # A straight line would cut into a ball, so go by where the two tangents meet.
        return self._standoff * np.array([(last + normal) / (1 + last @ normal), normal])

    def _ways_round(self) -> list[Array]:
        return list(starmap(self._way_round, pairwise([None, *self.normals()])))

    def _deepest(self) -> Array:
        return (self.contact_radius - self.depth) * self.normals()

    def _joints(self, tips_from_centre: Array) -> Array:
        poses = self.scene.flange_with_tip_at(
            self.base_R_tool, self.target.centre + tips_from_centre
        )
        joints, reached = self.scene.inverse(poses, self.hover)
        if not reached.all():
            raise PathBlocked(
                f"The arm cannot reach all round {self.target.name}. Move it nearer the base."
            )
        return joints


def reference_in_any_orientation(scene: Scene) -> Target:
    return scene.reference_target(max(scene.uncertainty, NEW_ORIENTATION_UNCERTAINTY))


def hover_poses(scene: Scene, base_R_tool: Array, target: Target, height: float) -> Array:
    """Flange poses with the tip backed from a target along its axis, to clear this height."""
    workcell, axes = scene.workcell, base_R_tool[..., 2]
    rise = height + workcell.clearance + scene.uncertainty + workcell.tool.tip_radius + 5 * g.MM
    steepness = np.maximum(-axes @ target.normal, 0.5)[..., None]
    return scene.flange_with_tip_at(base_R_tool, target.centre - axes * rise / steepness)


def over_reference(scene: Scene, base_R_tool: Array) -> Array:
    target = scene.reference_target(scene.uncertainty)
    # One that is no obstacle itself may lie on a board, whose height is known less well.
    on_a_board = 0.0 if target.obstacles else BOARD_UNCERTAINTY
    return hover_poses(scene, base_R_tool, target, target.radius + scene.uncertainty + on_a_board)
