"""The exported numbers of a result, in the units of the code."""

from dataclasses import dataclass
from typing import Self

from cellcal import geometry as g
from cellcal.arrays import Array
from cellcal.errors import BadInput
from cellcal.result import Result
from cellcal.vision.lens import Lens


@dataclass(frozen=True)
class Calibration:
    tip_in_flange: Array
    flange_T_camera: Array
    lens: Lens

    @classmethod
    def from_result(cls, result: Result) -> Self:
        if not (result.tcp and result.flange_T_camera and result.intrinsics):
            raise BadInput(
                "no-calibration", "The stored result holds no calibration. Run `cellcal calibrate`."
            )
        lens = Lens.from_intrinsics(result.intrinsics)
        return cls(result.tcp.xyz_mm * g.MM, result.flange_T_camera.matrix_m, lens)
