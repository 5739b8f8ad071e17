"""Turn a fit into the result that people read."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.result import (
    TRANSFORM_KEYS,
    CorrectedArm,
    Mount,
    Point,
    Result,
    SampleResult,
    Transform,
)
from cellcal.solve import checks
from cellcal.solve.checks import NO_BUDGET, Budget
from cellcal.solve.estimator import Fit
from cellcal.solve.export import export_changes
from cellcal.solve.handeye import MORE_VIEWS, HandEye
from cellcal.solve.handeye_checks import handeye_checks, handeye_findings
from cellcal.solve.model import columns_of
from cellcal.solve.noise import for_people
from cellcal.solve.opencv_methods import compare_with_opencv
from cellcal.solve.parameters import with_parameters
from cellcal.solve.region import Region
from cellcal.solve.statistics import rms
from cellcal.vision.detect import seen

# A thin prism in a lens looks just like a tilt of the camera by twice as much, with the principal
# point and the tangential terms moved to suit. No image shows it, so it only widens the sigma.
LENS_AXIS_SIGMA = 2e-4
_AXIS = ("camera", "pinhole", "distortion")
_UNMOVED = np.zeros(6)


def describe_point(fit: Fit, block: str, change: Array | float = 0.0) -> Point:
    sigma = np.hypot(fit.sigma({block: np.eye(3)}), change)
    return Point(xyz_mm=(fit.values[block] + change) / g.MM, sigma_mm=sigma / g.MM)


def describe_samples(
    fit: Fit, group: int, rows: NDArray[np.intp], misses: Array, movements: Array
) -> list[SampleResult]:
    """Each sample against the rest."""
    scores = fit.scores()[group] / fit.groups[group].residual.shape[1]
    columns = rows, fit.kept[group], misses / g.MM, np.sqrt(scores), movements / g.MM
    return [
        SampleResult(row=row, kept=kept, miss_mm=miss, surprise=surprise, movement_mm=moved)
        for row, kept, miss, surprise, moved in zip(
            *(column.tolist() for column in columns), strict=True
        )
    ]


def answer_points(views: HandEye, fit: Fit) -> list[dict[str, Array]]:
    """Derivatives of what users rely on: the camera, a point that it sees, and the tip."""
    ahead = np.median(g.place(views.camera_T_board, views.middle), axis=0)
    points = [{"camera": g.point_by_twist(np.eye(4), point)} for point in (0 * ahead, ahead)]
    return points + ([{"tip": np.eye(3)}] if "tip" in fit.model else [])


def describe_pose(fit: Fit, block: str, change: Array = _UNMOVED) -> Transform:
    """A change for export widens the sigma, so that it still covers the physical part."""
    value = fit.values[block]
    in_parent = g.diagonal_blocks(value[:3, :3], value[:3, :3])
    sigma = np.hypot(fit.sigma({block: in_parent}), in_parent @ change)
    if block == "camera" and set(_AXIS) <= set(columns_of(fit.model)):
        sigma = np.hypot(sigma, LENS_AXIS_SIGMA * np.linalg.norm(in_parent[:, 3:5], axis=1))
    return Transform(
        matrix_m=g.step(value, change), sigma_mm=sigma[:3] / g.MM, sigma_deg=np.degrees(sigma[3:])
    )


def describe_links(fit: Fit) -> dict[str, object]:
    """The keys of `corrected_arm` that say where the joints really put the flange."""
    links, sag = fit.values["links"].reshape(-1, 6), fit.values.get("sag", np.zeros(2))
    curves = fit.values.get("joint_curves", np.zeros(0))
    return {
        "link_shift_mm": links[:, :3] / g.MM,
        "link_turn_deg": np.degrees(links[:, 3:]),
        "sag_deg_m": np.degrees(sag) if sag.any() else None,
        "joint_curves_deg": np.degrees(curves).reshape(len(links), -1, 2) if curves.any() else None,
    }


def _describe_frames(fit: Fit, mount: Mount, changes: Mapping[str, Array]) -> dict[str, object]:
    frames: dict[str, object] = {}
    for block, key in zip(("camera", "board"), TRANSFORM_KEYS[mount], strict=True):
        frames[key] = describe_pose(fit, block, changes.get(block, _UNMOVED))
    if "tip" in fit.model:
        frames["tcp"] = describe_point(fit, "tip", changes.get("tip", 0.0))
    return frames


def _corrected_arm(fit: Fit, mount: Mount) -> CorrectedArm | None:
    if "links" not in fit.model or not (fit.model["links"].free or fit.values["links"].any()):
        return None
    return CorrectedArm.model_validate(describe_links(fit) | _describe_frames(fit, mount, {}))


def describe_handeye(
    views: HandEye, fit: Fit, region: Region | None = None, budget: Budget = NO_BUDGET
) -> Result:
    """Residuals are those of the exported numbers, with the controller's own poses."""
    values, kept, measured = fit.values, fit.kept[0], views.measured_boards(fit.values)
    changes = export_changes(views, fit, measured, region)
    exported = values | {name: fit.model[name].moved(by).value for name, by in changes.items()}
    predicted = views.predicted_boards(exported)
    apart = np.linalg.norm(g.place(predicted - measured, views.middle), axis=1)
    residual = {
        "board_mm": rms(apart[kept]) / g.MM,
        "board_deg": float(np.degrees(rms(g.angle_between(predicted, measured)[kept]))),
    }
    if views.camera:
        sightings = views.camera.sightings
        errors = np.linalg.norm(sightings.errors(values, predicted), axis=-1)
        residual["corner_px"] = rms(errors[kept][seen(sightings.pixels[kept])])
    # OpenCV knows of one board pose only, so it is given the views as if the board had not moved.
    steadied = measured @ g.invert(views.board_shifts(values))
    peers = compare_with_opencv(
        exported["camera"], views.arm.base_T_flange[kept], views.mount, steadied[kept]
    )
    movements = checks.movements(fit, 0, answer_points(views, fit))

    result = Result(
        mount=views.mount,
        intrinsics=views.camera.sightings.lens(values).to_intrinsics() if views.camera else None,
        board_scale=1 + float(values["board_scale"][0]),
        corrected_arm=_corrected_arm(fit, views.mount),
        observability=fit.observability(),
        samples=views.total,
        excluded=np.setdiff1d(np.arange(views.total), views.rows[kept]).tolist(),
        residual=residual,
        noise=for_people(fit.levels),
        opencv=peers,
        per_sample=describe_samples(fit, 0, views.rows, apart, movements),
    )
    result = result.updated(
        *handeye_findings(views, fit, result), **_describe_frames(fit, views.mount, changes)
    )
    result = result.checked(
        *handeye_checks(views, fit, peers, budget),
        checks.leave_one_out(movements, budget, MORE_VIEWS),
    )
    return with_parameters(result, fit)
