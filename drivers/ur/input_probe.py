"""A probe wired to a digital input of the controller or the tool."""

from cellcal.drivers.protocols import ProbeState
from cellcal.drivers.ur import modes
from cellcal.drivers.ur.stream import INPUT_BITS, Stream
from cellcal.errors import BadInput
from cellcal.result import warning

_UNPROVEN = warning(
    "probe-unproven",
    "This input reads clear while it is low, and so would a cut cable. Wire the probe normally "
    "closed.",
)


class InputProbe:
    """Its level shares a packet with the joints. An edge is put midway between two packets."""

    def __init__(self, stream: Stream, bit: int, triggered_when_high: bool, stale: float) -> None:
        if bit not in INPUT_BITS:
            raise BadInput(
                "unknown-input",
                f"The controller has no digital input {bit}. Use 0 to 7 (standard), 8 to 15 "
                "(configurable), or 16 or 17 (tool).",
            )
        self._stream, self._bit, self._triggered_when_high = stream, bit, triggered_when_high
        self._stale, self.notes = stale, [_UNPROVEN] if triggered_when_high else []

    def read(self) -> ProbeState:
        packet = self._stream.recent(self._stale)
        if self._bit >= 16 and packet.robot_mode < modes.IDLE:
            raise modes.unpowered()  # and so are the tool's inputs
        high = bool(packet.inputs >> self._bit & 1)
        return ProbeState(high == self._triggered_when_high, packet.inputs_since[self._bit])
