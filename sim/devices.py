"""The machine behind the drivers' protocols, in this process and on a virtual clock."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from cellcal.arrays import Array
from cellcal.drivers.protocols import ArmState, Devices, Frame, Operator, ProbeState
from cellcal.errors import BadInput, DeviceFault
from cellcal.kinematics.identity import ArmIdentity
from cellcal.sim.machine import Machine
from cellcal.sim.physics import controller_links
from cellcal.sim.render import Renderer
from cellcal.sim.world import Resting, World

COMMAND_DELAY = 0.15
FRAME_TIME = 0.1
AT_REST_WITHIN = 5.0
PAYLOAD_KG = 0.8


class VirtualClock:
    def __init__(self) -> None:
        self._time = 0.0

    def now(self) -> float:
        return self._time

    def sleep(self, seconds: float) -> None:
        self._time += seconds


class SimArm:
    def __init__(
        self,
        machine: Machine,
        clock: VirtualClock,
        remember: Callable[[Array], None] = lambda _: None,
    ) -> None:
        """`remember` is told where the arm will come to rest, whenever that changes."""
        self._machine, self._clock, self._remember = machine, clock, remember

    def identity(self) -> ArmIdentity:
        arm = self._machine.world.arm
        return ArmIdentity(arm.model, arm.serial, controller_links(arm), PAYLOAD_KG, np.zeros(6))

    def require_free(self) -> None:
        self.moving()

    def state(self, at: float | None = None) -> ArmState:
        time = self._clock.now() if at is None else at
        return ArmState(time, self._machine.joints(time), self._machine.reported_flange(time))

    def move(self, joints: Array, speed: float, acceleration: float) -> None:
        self._clock.sleep(COMMAND_DELAY)
        self._machine.move(self._clock.now(), joints, speed, acceleration)
        self._remember(joints)

    def moving(self) -> bool:
        if incident := self._machine.incident(self._clock.now()):
            raise DeviceFault(
                "simulated-incident",
                f"The simulator stopped the arm: {incident}. Check that cell.toml and the taught "
                "poses describe the cell as it is.",
            )
        return self._machine.moving(self._clock.now())

    def stop(self) -> None:
        self._machine.stop(self._clock.now())
        with suppress(BadInput):  # stopping never depends on the disk
            self._remember(self._machine.joints(self._clock.now() + AT_REST_WITHIN))

    def release(self) -> None:
        self.stop()


class SimProbe:
    notes = ()

    def __init__(self, machine: Machine, clock: VirtualClock) -> None:
        self._machine, self._clock = machine, clock
        self._read_at = clock.now()
        self._state = ProbeState(machine.triggered(self._read_at), self._read_at)

    def read(self) -> ProbeState:
        before, now = self._read_at, self._clock.now()
        self._read_at, triggered = now, self._machine.triggered(now)
        if triggered != self._state.triggered:
            # A driver stamps the edge when it arrives, not when it is asked.
            while now - before > 1e-4:
                middle = (before + now) / 2
                before, now = (
                    (before, middle)
                    if self._machine.triggered(middle) == triggered
                    else (middle, now)
                )
            self._state = ProbeState(triggered, now)
        return self._state


class SimCamera:
    notes = ()

    def __init__(self, machine: Machine, clock: VirtualClock, random: np.random.Generator) -> None:
        self._machine, self._clock, self._random = machine, clock, random
        self._renderer = Renderer(machine.world)

    def frame(self, after: float) -> Frame:
        self._clock.sleep(max(0.0, after - self._clock.now()) + FRAME_TIME)
        exposed = self._clock.now() - FRAME_TIME / 2
        return Frame(
            exposed, self._renderer.image(self._machine.true_flange(exposed), self._random)
        )


def simulate(
    world: World,
    resting: Resting,
    operator: Operator,
    remember: Callable[[Array], None] = lambda _: None,
) -> Devices:
    mechanics, optics = np.random.default_rng([world.seed, resting.uses]).spawn(2)
    machine, clock = Machine(world, resting.joints, mechanics), VirtualClock()
    camera = SimCamera(machine, clock, optics)
    return Devices(
        SimArm(machine, clock, remember), camera, SimProbe(machine, clock), clock, operator
    )
