"""From a cell's settings to its devices. This is the one place that chooses drivers."""

import ipaddress
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property

from cellcal.drivers.camera import open_camera
from cellcal.drivers.clock import RealClock
from cellcal.drivers.lock import lock_arm
from cellcal.drivers.probes.open import open_probe
from cellcal.drivers.protocols import Arm, Camera, Clock, Devices, NoProbe, Operator, Probe
from cellcal.drivers.terminal import TerminalOperator
from cellcal.drivers.ur.arm import UrArm
from cellcal.errors import BadInput
from cellcal.formats.files import read_text
from cellcal.records.cell import Cell
from cellcal.sim.devices import SimArm
from cellcal.sim.folder import OPERATOR, ServedClock, simulated_devices
from cellcal.sim.operator import SimOperator
from cellcal.sim.servers.person import RemotePerson


class Wiring:
    """Opens each device when it is first asked for. The stack closes them."""

    def __init__(self, cell: Cell, stack: ExitStack, operator: Operator) -> None:
        self._cell, self._config, self._stack, self._operator = cell, cell.config, stack, operator
        in_process = cell.config.simulated and not cell.config.robot.host
        self._simulated = self._simulate() if in_process else None
        self.clock: Clock = self._simulated.clock if self._simulated else RealClock()
        if self._simulated:
            self._operator = self._simulated.operator
        elif cell.config.simulated and (cell.folder / OPERATOR).exists():
            person = RemotePerson(read_text(cell.folder / OPERATOR).strip())
            self._operator, self.clock = SimOperator(operator, person), ServedClock(cell)

    def _simulate(self) -> Devices:
        self._stack.enter_context(lock_arm(str(self._cell.folder)))
        return simulated_devices(self._cell, self._operator)

    @cached_property
    def _ur(self) -> UrArm:
        address = self._address()
        self._stack.enter_context(lock_arm(address))
        return self._stack.enter_context(UrArm(address, self._config.robot.model.name))

    def _address(self) -> str:
        where, host = self._cell.folder / "cell.toml", self._config.robot.host
        if not host:
            raise BadInput(
                "no-host", f"{where}: robot.host is missing. Give the controller's address."
            )
        try:
            address = socket.gethostbyname(host)
        except (OSError, ValueError, TypeError):
            raise BadInput(
                "bad-host", f"{where}: robot.host, {host!r}, is no known address. Correct it."
            ) from None
        if self._config.simulated and not ipaddress.ip_address(address).is_loopback:
            raise BadInput(
                "not-simulated",
                f"{where}: a simulated arm must be on loopback. For a real one, remove "
                "`simulated`.",
            )
        return address

    def arm(self) -> Arm:
        return self._simulated.arm if self._simulated else self._ur

    def camera(self) -> Camera:
        if self._simulated:
            return self._simulated.camera
        return self._stack.enter_context(open_camera(self._config.camera))

    def probe(self) -> Probe:
        settings = self._config.probe
        if settings is None:
            return NoProbe()
        if self._simulated:
            return self._simulated.probe
        if settings.wiring == "controller-input" and settings.input is not None:
            return self._ur.input_probe(
                settings.input, settings.triggered_when == "high", settings.silence_limit
            )
        return self._stack.enter_context(open_probe(settings))

    def devices(self, *, to_move: bool, probing: bool = True) -> Devices:
        arm = self.arm()
        if to_move:
            arm.require_free()
        sensors = arm if isinstance(arm, UrArm | SimArm) else None
        probe = self.probe() if probing else NoProbe()
        return Devices(arm, self.camera(), probe, self.clock, self._operator, sensors)


@contextmanager
def wired(cell: Cell, *, approved: bool = False) -> Iterator[Wiring]:
    with ExitStack() as stack:
        yield Wiring(cell, stack, stack.enter_context(TerminalOperator(approved=approved)))
