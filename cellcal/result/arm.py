"""What a result says about the arm itself."""

from typing import Annotated

from cellcal.arrays import Array, shaped
from cellcal.result.parts import Frames, Part


class CorrectedArm(Frames):
    """Fitted link errors, a row for each joint, and the frames that go with them."""

    link_shift_mm: Annotated[Array, shaped(6, 3)]
    link_turn_deg: Annotated[Array, shaped(6, 3)]


class ArmKeys(Part):
    corrected_arm: CorrectedArm | None = None
