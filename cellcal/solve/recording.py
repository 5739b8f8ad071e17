"""Hand-eye calibration of a recording that was made elsewhere."""

from dataclasses import replace

import numpy as np

from cellcal import geometry as g
from cellcal.result import Result, warning
from cellcal.solve.describe import describe_handeye
from cellcal.solve.handeye import HandEye, fit_handeye
from cellcal.solve.noise import arm_is_noisy

PRINT_ERROR = 0.06  # "fit to page" between A4 and Letter


def solve_recording(views: HandEye) -> Result:
    fit = fit_handeye(views)
    if views.camera is None:
        return describe_handeye(views, fit)
    scale = 1 + float(fit.values["board_scale"][0])
    if abs(scale - 1) < PRINT_ERROR or not arm_is_noisy(fit.levels):
        return describe_handeye(views, fit)

    # No printer errs this much, and the poses disagree even so. The scale may be soaking up
    # some other fault, so the user's size stands until they have measured it.
    model = {**views.camera.model, "board_scale": views.camera.model["board_scale"].fixed()}
    as_stated = replace(views, camera=replace(views.camera, model=model))
    held = fit_handeye(as_stated)
    moved = np.linalg.norm((fit.values["camera"] - held.values["camera"])[:3, 3]) / g.MM
    pitch = views.camera.sightings.board.pitch / g.MM
    message = (
        f"The board's scale was held at its stated pitch of {pitch:g} mm. A pitch of "
        f"{scale * pitch:.1f} mm fits better, though still poorly, and would move the camera by "
        f"{moved:.0f} mm. Measure the board before you use this result."
    )
    return describe_handeye(as_stated, held).updated(warning("board-size-doubtful", message))
