"""Turn a fit into the result that people read, with the warnings that it deserves."""

from collections.abc import Iterator, Mapping

import numpy as np

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.result import (
    TRANSFORM_KEYS,
    CorrectedArm,
    Finding,
    Mount,
    Point,
    Result,
    Transform,
    info,
    warning,
)
from cellcal.solve.estimator import Fit
from cellcal.solve.export import export_changes
from cellcal.solve.handeye import MORE_VIEWS, HandEye
from cellcal.solve.noise import arm_is_noisy, for_people
from cellcal.solve.opencv_methods import compare_with_opencv
from cellcal.solve.readings.pairs import predict_boards
from cellcal.solve.region import Region
from cellcal.solve.turns import weak_turns
from cellcal.vision.detect import seen

ADVISED_VIEWS = 12
OFF_SCALE = 0.005


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def describe_point(fit: Fit, block: str, change: Array | float = 0.0) -> Point:
    sigma = np.hypot(fit.sigma({block: np.eye(3)}), change)
    return Point(xyz_mm=(fit.values[block] + change) / g.MM, sigma_mm=sigma / g.MM)


def _describe_frames(fit: Fit, mount: Mount, changes: Mapping[str, Array]) -> dict[str, object]:
    """A change for export widens the sigma, so that it still covers the physical part."""
    frames: dict[str, object] = {}
    for block, key in zip(("camera", "board"), TRANSFORM_KEYS[mount], strict=True):
        value, change = fit.values[block], changes.get(block, np.zeros(6))
        in_parent = g.diagonal_blocks(value[:3, :3], value[:3, :3])
        sigma = np.hypot(fit.sigma({block: in_parent}), in_parent @ change)
        frames[key] = Transform(
            matrix_m=g.step(value, change),
            sigma_mm=sigma[:3] / g.MM,
            sigma_deg=np.degrees(sigma[3:]),
        )
    if "tip" in fit.model:
        frames["tcp"] = describe_point(fit, "tip", changes.get("tip", 0.0))
    return frames


def describe_handeye(views: HandEye, fit: Fit, region: Region | None = None) -> Result:
    changes = export_changes(views, fit, region)
    values, kept = fit.values, fit.kept[0]
    exported = values | {name: fit.model[name].moved(by).value for name, by in changes.items()}
    flanges, measured = views.arm.base_T_flange, views.measured_boards(values)
    predicted = predict_boards(flanges, views.mount, exported)
    apart = np.linalg.norm(predicted[:, :3, 3] - measured[:, :3, 3], axis=1)
    residual = {
        "board_mm": rms(apart[kept]) / g.MM,
        "board_deg": float(np.degrees(rms(g.angle_between(predicted, measured)[kept]))),
    }
    peers, dissent = compare_with_opencv(
        exported["camera"], flanges[kept], views.mount, measured[kept]
    )
    result = Result(
        mount=views.mount,
        observability=fit.observability(),
        samples=views.total,
        excluded=np.setdiff1d(np.arange(views.total), views.rows[kept]).tolist(),
        noise=for_people(fit.levels),
        opencv=peers,
    ).updated(
        *_findings(views, fit, residual), *dissent, **_describe_frames(fit, views.mount, changes)
    )
    if views.camera:
        sightings = views.camera.sightings
        errors = np.linalg.norm(sightings.errors(values, predicted), axis=-1)
        residual["corner_px"] = rms(errors[kept][seen(sightings.pixels[kept])])
        lens, scale = sightings.lens(values), 1 + float(values["board_scale"][0])
        result = result.updated(intrinsics=lens.to_intrinsics(), board_scale=scale)
    if "links" in values:
        links = values["links"].reshape(-1, 6)
        errors_by_joint = {
            "link_shift_mm": links[:, :3] / g.MM,
            "link_turn_deg": np.degrees(links[:, 3:]),
        }
        corrected = CorrectedArm.model_validate(
            errors_by_joint | _describe_frames(fit, views.mount, {})
        )
        result = result.updated(corrected_arm=corrected)
    return result.updated(residual=residual)


def _findings(views: HandEye, fit: Fit, residual: Mapping[str, float]) -> Iterator[Finding]:
    kept = fit.kept[0]
    if unseen := views.total - len(views.rows):
        yield warning(
            "board-not-found",
            f"The board was not found in {unseen} of {views.total} views, which are left out. "
            "Check the light and the focus, and keep the board in sight.",
        )
    if lost := int(np.sum(~kept)):
        yield warning(
            "outliers",
            f"{lost} of {views.total} views disagree with the rest, and are left out. "
            "Check that each goes with its own pose, and that the arm stood still for it.",
        )
    if kept.sum() < ADVISED_VIEWS:
        yield warning(
            "few-views", f"Only {kept.sum()} views were used, and 15 are advised. {MORE_VIEWS}"
        )
    yield from weak_turns(views.arm.base_T_flange[kept])
    if arm_is_noisy(fit.levels):
        yield warning(
            "poses-disagree",
            f"The arm's poses and the camera disagree by {residual['board_mm']:.1f} mm and "
            f"{residual['board_deg']:.2f}° RMS. Expect misses of that size. Check the arm's own "
            "accuracy, that it had settled, and that camera and board are mounted rigidly.",
        )
    if views.camera and abs(scale := float(fit.values["board_scale"][0])) > OFF_SCALE:
        yield warning(
            "board-scale",
            f"The board's scale fits best at {1 + scale:.4f} of its stated size, and the result "
            "allows for that. Measure the board to confirm it.",
        )
    if views.arm.joints is None:
        yield info(
            "no-joints",
            "Without joint angles, the sigmas leave out the arm's own link errors and may be too "
            "small. For a UR arm, add the columns q1 to q6 and give --robot.",
        )
