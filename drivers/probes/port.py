"""Open a serial port, and say what its failures mean."""

import contextlib
import sys
import warnings
from collections.abc import Iterator

import serial

from cellcal.errors import BadInput, DeviceFault

if sys.platform == "win32":
    PORT_ERRORS: tuple[type[Exception], ...] = (OSError, ValueError)
else:
    import termios

    # pyserial lets termios.error through, and that is no OSError.
    PORT_ERRORS = (OSError, ValueError, termios.error)

NETWORK_SCHEMES = ("socket", "rfc2217")


def scheme(name: str) -> str:
    """Of a URL. A device has none."""
    start, is_url, _ = name.partition("://")
    return start.lower() if is_url else ""


@contextlib.contextmanager
def open_port(name: str, baud: int) -> Iterator[serial.Serial]:
    """Reads from it never wait."""
    if scheme(name) not in ("", *NETWORK_SCHEMES):
        raise BadInput(
            "probe-port",
            f"No probe can be behind {name}. Set probe.port to a serial device, such as "
            "/dev/ttyUSB0 or COM3.",
        )
    try:
        with warnings.catch_warnings():
            # pyserial 3.5 starts its RFC 2217 thread through deprecated calls.
            warnings.filterwarnings("ignore", category=DeprecationWarning, module="serial")
            port = serial.serial_for_url(name, baudrate=baud, timeout=0, exclusive=True)
    except PORT_ERRORS as error:
        raise DeviceFault(
            "probe-unreachable",
            f"The probe's port {name} cannot be opened: {error}. Check probe.port and the cable, "
            "that no other program has the port, and on Linux that you are in the dialout group.",
        ) from None
    try:
        # FTDI chips otherwise hold short lines back for 16 ms. Most other ports have no such mode.
        if sys.platform == "linux" and not scheme(name):
            with contextlib.suppress(*PORT_ERRORS):
                port.set_low_latency_mode(True)
        yield port
    finally:
        with contextlib.suppress(*PORT_ERRORS):
            port.close()


def lost(name: str, error: Exception) -> DeviceFault:
    return DeviceFault(
        "probe-lost", f"The probe's port {name} failed: {error}. Check its cable and its power."
    )
