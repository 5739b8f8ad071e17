"""The simulator never listens where a real network could reach it."""

import ipaddress
from contextlib import suppress

from cellcal.errors import BadInput


def require_loopback(host: str) -> None:
    with suppress(ValueError):
        if ipaddress.IPv4Address(host).is_loopback:
            return
    raise BadInput(
        "not-loopback", f"The simulator serves on loopback only, not on {host!r}. Use 127.0.0.N."
    )
