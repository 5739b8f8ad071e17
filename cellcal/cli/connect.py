"""From a cell's settings to its devices. This is the one place that opens drivers."""

import ipaddress
import pkgutil
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import NamedTuple

from cellcal.drivers.camera import open_camera
from cellcal.drivers.clock import RealClock
from cellcal.drivers.lock import lock_arm
from cellcal.drivers.probes.open import open_probe
from cellcal.drivers.protocols import (
    Arm,
    Camera,
    Clock,
    Devices,
    NoProbe,
    Operator,
    Probe,
    ProbeInputs,
    Sensors,
)
from cellcal.drivers.terminal import TerminalOperator
from cellcal.errors import BadInput, DeviceFault
from cellcal.formats.files import read_text
from cellcal.records.cell import Cell
from cellcal.sim.folder import OPERATOR, ServedClock, simulated_devices
from cellcal.sim.operator import SimOperator
from cellcal.sim.servers.person import RemotePerson


class OwnDevices(NamedTuple):
    """Those that a caller of the API has opened, to be used in place of the cell's."""

    arm: Arm | None = None
    camera: Camera | None = None
    probe: Probe | None = None


class Wiring:
    """Opens each device when it is first asked for. The stack closes them."""

    def __init__(self, cell: Cell, stack: ExitStack, operator: Operator, own: OwnDevices) -> None:
        self._cell, self._config, self._stack, self._operator = cell, cell.config, stack, operator
        self._own = own
        if own.arm is not None:
            self._claim(own.arm)
        in_process = cell.config.simulated and not cell.config.robot.host
        self._simulated = self._simulate() if in_process else None
        self.clock: Clock = self._simulated.clock if self._simulated else RealClock()
        if self._simulated:
            self._operator = self._simulated.operator
        elif cell.config.simulated and (cell.folder / OPERATOR).exists():
            person = RemotePerson(read_text(cell.folder / OPERATOR).strip())
            self._operator, self.clock = SimOperator(operator, person), ServedClock(cell)

    def _claim(self, arm: Arm) -> None:
        if self._config.simulated:
            raise BadInput(
                "not-simulated",
                f"{self._cell.folder} is a simulated cell, which is spared checks that a real arm "
                "needs. To drive your own arm, give a cell without `simulated`.",
            )
        self._stack.enter_context(lock_arm(f"serial number {arm.identity().serial}"))
        # The commands lock the address. Without one, they cannot reach this cell's arm either.
        with suppress(BadInput):
            _ = self._locked_address

    def _simulate(self) -> Devices:
        self._stack.enter_context(lock_arm(str(self._cell.folder)))
        return simulated_devices(self._cell, self._operator)

    @cached_property
    def _controller(self) -> Arm:
        model = self._config.robot.model
        driver = pkgutil.resolve_name(model.driver)
        try:
            arm: Arm = self._stack.enter_context(driver(self._locked_address, model.name))
        except DeviceFault as fault:
            if fault.code != "arm-unreachable" or not self._config.simulated:
                raise
            raise DeviceFault(
                fault.code,
                f"Cannot talk to the simulated controller at {self._locked_address}. Run `cellcal "
                "sim serve` with this cell's folder in another terminal, and leave it running.",
            ) from None
        return arm

    @cached_property
    def _locked_address(self) -> str:
        address = self._address()
        self._stack.enter_context(lock_arm(address))
        return address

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
        if self._own.arm is not None:
            return self._own.arm
        return self._simulated.arm if self._simulated else self._controller

    def camera(self) -> Camera:
        if self._own.camera is not None:
            return self._own.camera
        if self._simulated:
            return self._simulated.camera
        return self._stack.enter_context(open_camera(self._config.camera))

    def probe(self) -> Probe:
        if self._own.probe is not None:
            return self._own.probe
        settings = self._config.probe
        if settings is None:
            return NoProbe()
        if self._simulated:
            return self._simulated.probe
        if settings.wiring == "controller-input" and settings.input is not None:
            if not isinstance(self._controller, ProbeInputs):
                raise BadInput(
                    "unknown-input",
                    f"The driver for a {self._config.robot.model.name} reads no digital inputs. "
                    "Wire the probe to this computer, and change probe.wiring in cell.toml.",
                )
            return self._controller.input_probe(
                settings.input, settings.triggered_when == "high", settings.silence_limit
            )
        return self._stack.enter_context(open_probe(settings))

    def devices(self, *, to_move: bool, probing: bool = True) -> Devices:
        arm = self.arm()
        if to_move:
            arm.require_free()
        sensors = arm if isinstance(arm, Sensors) else None
        probe = self.probe() if probing else NoProbe()
        return Devices(arm, self.camera(), probe, self.clock, self._operator, sensors)


@contextmanager
def wired(cell: Cell, *, approved: bool = False, own: OwnDevices | None = None) -> Iterator[Wiring]:
    with ExitStack() as stack:
        operator = stack.enter_context(TerminalOperator(approved=approved))
        yield Wiring(cell, stack, operator, own or OwnDevices())
