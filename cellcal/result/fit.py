"""What a result says about the fit behind it."""

from typing import Annotated, Literal

from pydantic import Field

from cellcal.arrays import Array, shaped
from cellcal.result.parts import Part


class Observability(Part):
    rank: int
    parameters: int
    condition: float
    amplification: (
        float  # one over the least singular value: the loosest direction's sigma, in units
    )


class Parameter(Part):
    """One block of the model. Values and sigmas are in `unit`."""

    name: str
    status: Literal["free", "fixed", "absent"]
    unit: str = ""
    value: list[float] | None = None
    sigma: list[float] | None = None
    source: str | None = None
    # An error of this size, in its worst number, would move the camera or the tip this far.
    error_of: float | None = None
    costs_mm: float | None = None
    # What freeing it would gain. By chance alone the two are about equal.
    chi_square: float | None = None
    freedom: int | None = None
    weak: bool = False
    absorbed_by: list[str] = Field(default_factory=list)
    separated_by: str | None = None


class Check(Part):
    """It has no limit where the user stated nothing to judge it by, and advice only if it fails."""

    name: str
    value: float
    unit: str
    limit: float | None = None
    advice: str | None = None


class SampleResult(Part):
    row: int
    kept: bool
    miss_mm: float
    surprise: float  # against a fit of the others, in sigmas: about 1 by chance
    movement_mm: float  # of the answer, if this sample were left out


class PeerAnswer(Part):
    """The camera's pose by one of OpenCV's methods, and how far it is from ours."""

    method: str
    matrix_m: Annotated[Array, shaped(4, 4)] | None = None
    apart_mm: float | None = None
    apart_deg: float | None = None
