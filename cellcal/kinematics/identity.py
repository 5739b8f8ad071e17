"""Which arm this is, as its controller tells it."""

from dataclasses import dataclass
from typing import Annotated

from cellcal.arrays import Array, Links, shaped


@dataclass(frozen=True)
class ArmIdentity:
    model: str
    serial: str
    links_m: Links  # the controller's own calibrated `Chain`
    payload_kg: float
    active_tcp: Annotated[Array, shaped(6)]  # as the pendant has it: metres, and a rotation vector
