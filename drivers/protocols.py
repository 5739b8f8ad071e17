"""The devices as the engine sees them. These docstrings are each driver's contract.

Times are seconds on the `Clock`. Any method raises DeviceFault if it cannot keep its promise.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from cellcal.arrays import Array, Image
from cellcal.kinematics.identity import ArmIdentity
from cellcal.result import Finding


class Clock(Protocol):
    def now(self) -> float:
        """A time that never steps."""

    def sleep(self, seconds: float) -> None: ...


@dataclass(frozen=True)
class ArmState:
    time: float
    joints: Array
    base_T_flange: Array


class Arm(Protocol):
    """Only `move` takes control. Reading works while a person or a program drives the arm."""

    def identity(self) -> ArmIdentity: ...

    def require_free(self) -> None:
        """Raise unless the arm could be driven now: CellBusy if a program has it."""

    def state(self, at: float | None = None) -> ArmState:
        """What the controller reports now, or reported at a time within the last second."""

    def move(self, joints: Array, speed: float, acceleration: float) -> None:
        """Start a straight move in joint space, paced by the joint that turns most, and return."""

    def moving(self) -> bool:
        """Whether a move or stop is still under way. Raises if anything else stopped the arm.

        It is also the caller's sign of life: after 0.3 s without it, a driver may stop the arm.
        """

    def stop(self) -> None:
        """Start braking, at `settings.BRAKING` or harder. Safe at any time, and never raises."""

    def release(self) -> None:
        """Give up the control that `move` took, once at rest, as before a prompt. Never raises."""


@dataclass(frozen=True)
class Frame:
    time: float
    image: Image


class Camera(Protocol):
    @property
    def notes(self) -> Sequence[Finding]:
        """What could not be locked or read back."""

    def frame(self, after: float) -> Frame:
        """A grey image whose exposure began after this time."""


@dataclass(frozen=True)
class ProbeState:
    triggered: bool
    since: float


class Probe(Protocol):
    @property
    def notes(self) -> Sequence[Finding]:
        """What the wiring cannot vouch for."""

    def read(self) -> ProbeState:
        """The present state, or once a trip that is over already. Raises if unknown or stale."""


class Operator(Protocol):
    def approve(self, plan: str) -> None:
        """Show what the arm is about to do. Return only if a person agrees."""

    def deflect(self, tripped: Callable[[], bool]) -> bool:
        """Ask for the stylus to be pushed by hand, and wait for it. False if nobody attends."""

    def pose(self, instruction: str, feedback: Callable[[], str]) -> None:
        """Ask a person to move the arm, and show fresh feedback until they say that it is done."""

    def progress(self, stage: str, done: int, total: int) -> None: ...


@dataclass(frozen=True)
class Devices:
    arm: Arm
    camera: Camera
    probe: Probe
    clock: Clock
    operator: Operator
