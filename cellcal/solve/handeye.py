"""Hand-eye calibration: pose the problem from pose pairs or from pixels, and fit it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from cellcal import geometry as g
from cellcal.arrays import Array, Mask
from cellcal.errors import Refusal
from cellcal.result import Mount
from cellcal.solve import closed_form
from cellcal.solve.camera import CameraFit, camera_blocks, fit_camera, guess_lens, trusting
from cellcal.solve.corner_order import one_corner_order
from cellcal.solve.estimator import Fit, fit
from cellcal.solve.model import Block, Model, Readings, Values, values_of
from cellcal.solve.noise import EXPECTED
from cellcal.solve.readings.arm import ArmPoses
from cellcal.solve.readings.pairs import Pairs, predict_boards
from cellcal.solve.readings.views import Views
from cellcal.solve.screen import consensus, require_majority, screened_fit
from cellcal.solve.turns import require_turns
from cellcal.vision.board_pose import locate_boards
from cellcal.vision.boards import Board
from cellcal.vision.detect import usable
from cellcal.vision.lens import Lens

MIN_VIEWS = 5
MOST_LOST = 0.25
# Scatter is an angle: the board's turn, or its shift as seen from the camera.
NEVER_GROSS = np.radians(0.5)
NO_RIGID_FIT = np.radians(6)
OFFSET = "the position of the camera"
MORE_VIEWS = "Add views that turn by 30° or more about two axes, at several distances."
CHECK_PAIRING = (
    "Check that each view goes with its own pose, that the arm stood still for each, "
    "and that neither board nor camera moved on its mount."
)


@dataclass(frozen=True)
class HandEye:
    """The usable views of a recording. `rows` holds their places among all `total` of them."""

    arm: ArmPoses
    mount: Mount
    camera_T_board: Array
    rows: NDArray[np.intp]
    total: int
    camera: CameraFit | None = None

    @classmethod
    def from_pairs(cls, arm: ArmPoses, mount: Mount, camera_T_board: Array) -> Self:
        _require_views(len(arm), len(arm), "Record more pose pairs")
        require_turns(arm.base_T_flange, OFFSET)
        return cls(arm, mount, camera_T_board, np.arange(len(arm)), len(arm))

    @classmethod
    def from_pixels(
        cls,
        arm: ArmPoses,
        mount: Mount,
        board: Board,
        size: tuple[int, int],
        pixels: Array,
        given: Lens | None = None,
        *,
        fix_lens: bool = False,
    ) -> Self:
        rows = np.flatnonzero([usable(view, board) for view in pixels])
        total, arm, pixels = len(pixels), arm[rows], pixels[rows]
        remedy = "Check the board's description, the focus and the light, and record more views"
        _require_views(len(rows), total, remedy)
        require_turns(arm.base_T_flange, OFFSET)
        lens = given or guess_lens(board, size, pixels)
        if len(board.symmetries()) > 1:
            rough = locate_boards(lens, board.points, pixels)
            pixels = one_corner_order(board, pixels, rough, arm.base_T_flange)
        model = camera_blocks(board, lens)
        camera = fit_camera(
            board, size, pixels, trusting(model, fully=fix_lens) if given else model
        )
        return cls(arm, mount, camera.sightings.camera_T_board, rows, total, camera)

    def readings(self, at: Values) -> Readings:
        if self.camera is None:
            return Pairs(self.arm, self.mount, self.camera_T_board)
        return Views.from_sightings(self.camera.sightings, self.arm, self.mount, at)

    def measured_boards(self, values: Values) -> Array:
        return self.camera.sightings.poses(values) if self.camera else self.camera_T_board

    def scatter(self, subset: NDArray[np.intp]) -> Array:
        """Each view's distance from the closed form of some of them."""
        flanges, measured = self.arm.base_T_flange, self.camera_T_board
        values = closed_form.hand_eye(flanges[subset], self.mount, measured[subset])
        predicted = predict_boards(flanges, self.mount, values)
        shift = np.linalg.norm(predicted[:, :3, 3] - measured[:, :3, 3], axis=1)
        distance = max(float(np.median(np.linalg.norm(measured[:, :3, 3], axis=1))), g.MM)
        return np.asarray(np.hypot(shift / distance, g.angle_between(predicted, measured)))

    def agreement(self) -> tuple[Mask, float]:
        """The views that agree, and their typical scatter."""
        plausible = consensus(self.arm.base_T_flange, self.scatter, NEVER_GROSS)
        return plausible, float(np.median(self.scatter(np.flatnonzero(plausible))))


def fit_handeye(
    views: HandEye, more_blocks: Model | None = None, more_readings: Sequence[Readings] = ()
) -> Fit:
    """The screened fit. Other readings of the same arm can join it, with their own blocks."""
    plausible = _plausible_views(views)
    start = closed_form.hand_eye(
        views.arm.base_T_flange[plausible], views.mount, views.camera_T_board[plausible]
    )
    model = {name: Block.of_pose(value) for name, value in start.items()}
    model |= {**views.arm.blocks(), **(more_blocks or {})}
    levels = dict(EXPECTED)
    if views.camera:
        model |= views.camera.model
        levels["pixel"] = views.camera.pixel_noise

    values = values_of(model)
    others = [np.ones(len(more.rows(values).residual), dtype=bool) for more in more_readings]
    result = screened_fit(
        model, [views.readings(values), *more_readings], levels, [plausible, *others]
    )
    if views.camera:
        # The arm has taught the lens something, so pack the views again about the better one.
        readings = [views.readings(result.values), *more_readings]
        result = fit(result.model, readings, result.levels, kept=result.kept)

    kept = result.kept[0]
    require_majority(kept, MOST_LOST, "views", CHECK_PAIRING)
    _require_views(int(kept.sum()), views.total, CHECK_PAIRING.removesuffix("."))
    require_turns(views.arm.base_T_flange[kept], OFFSET, result.levels["flange_turn"])
    result.require_answer(MORE_VIEWS)
    return result


def _plausible_views(views: HandEye) -> Mask:
    plausible, scatter = views.agreement()
    other: Mount = "eye-to-hand" if views.mount == "eye-in-hand" else "eye-in-hand"
    if scatter > NEVER_GROSS and replace(views, mount=other).agreement()[1] < scatter / 4:
        raise Refusal(
            "wrong-mount",
            f"These views do not fit {views.mount}, but they fit {other}. Either the mount is "
            f"{other}, or one input is inverted: poses must be the flange in the base, and "
            "target poses the board in the camera.",
        )
    if not scatter < NO_RIGID_FIT:
        raise Refusal(
            "no-rigid-fit",
            f"No rigid mount explains these views: the best one is {np.degrees(scatter):.0f}° off. "
            "Check the poses' units (metres, radians) and rotation convention (a rotation vector, "
            f"made with the right quaternion order), and the board's size. {CHECK_PAIRING}",
        )
    return plausible


def _require_views(good: int, total: int, remedy: str) -> None:
    if good < MIN_VIEWS:
        raise Refusal(
            "too-few-views",
            f"Only {good} of {total} views are usable, and {MIN_VIEWS} are needed. {remedy}: "
            "15 to 25 are best, turning by 30° or more about two axes.",
        )
