"""The simulated operator of a served cell, who is asked over XML-RPC on loopback."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit
from xmlrpc.client import Error, ServerProxy
from xmlrpc.server import SimpleXMLRPCServer

from cellcal.errors import DeviceFault
from cellcal.sim.operator import Person
from cellcal.sim.servers.loopback import require_loopback


@contextmanager
def serve_person(person: Person, host: str) -> Iterator[str]:
    """Gives the address."""
    with SimpleXMLRPCServer((host, 0), logRequests=False, allow_none=True) as server:
        calls: list[Any] = [person.carry_out, person.press, person.teach]
        for call in calls:
            server.register_function(call)
        thread = threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True)
        thread.start()
        try:
            yield f"http://{host}:{server.server_address[1]}"
        finally:
            server.shutdown()
            thread.join()


class RemotePerson:
    """Implements `Person`."""

    def __init__(self, address: str) -> None:
        require_loopback(urlsplit(address).hostname or "")
        self._address = address

    def carry_out(self, kind: str, subject: str) -> None:
        self._ask("carry_out", kind, subject)

    def press(self, station: str | None) -> list[float] | None:
        shift: list[float] | None = self._ask("press", station)
        return shift

    def teach(self, pose: str) -> bool:
        return bool(self._ask("teach", pose))

    def _ask(self, method: str, *arguments: str | None) -> Any:
        try:
            with ServerProxy(self._address, allow_none=True) as proxy:
                return getattr(proxy, method)(*arguments)
        except (OSError, Error):
            raise DeviceFault(
                "operator-lost", "The simulated operator is gone. Run `cellcal sim serve` again."
            ) from None
