"""Where the records of the standard logger `cellcal` go: to a run's file, and to the terminal."""

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

_PACKAGE = logging.getLogger("cellcal")


class _UtcFormatter(logging.Formatter):
    converter = staticmethod(time.gmtime)
    default_msec_format = "%s.%03dZ"
    default_time_format = "%Y-%m-%dT%H:%M:%S"


class _FileHandler(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """Drop the record. A full disk is reported by the journal, which needs it more."""


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a progress bar replaces it to keep its own line whole.
        print(self.format(record), file=sys.stderr)


class _ToRoot(logging.Handler):
    """Passes records on to the calling program's own handlers."""

    def emit(self, record: logging.LogRecord) -> None:
        if logging.root.handlers:
            logging.root.callHandlers(record)


class _Capture:
    """Lets every record reach our handlers, while the calling program gets only what it asked for.

    The logger's own level and propagation come back when the last of our handlers leaves.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._handlers = 0
        self._to_root = _ToRoot()
        self._level = logging.NOTSET
        self._propagate = True

    def add(self, handler: logging.Handler) -> None:
        with self._lock:
            if self._handlers == 0:
                self._level = _PACKAGE.level
                self._propagate = _PACKAGE.propagate
                if _PACKAGE.propagate:
                    self._to_root.setLevel(_PACKAGE.getEffectiveLevel())
                    _PACKAGE.addHandler(self._to_root)
                _PACKAGE.propagate = False
                _PACKAGE.setLevel(logging.DEBUG)
            self._handlers += 1
            _PACKAGE.addHandler(handler)

    def remove(self, handler: logging.Handler) -> None:
        with self._lock:
            _PACKAGE.removeHandler(handler)
            self._handlers -= 1
            if self._handlers == 0:
                _PACKAGE.removeHandler(self._to_root)
                _PACKAGE.propagate = self._propagate
                _PACKAGE.setLevel(self._level)


_CAPTURE = _Capture()


def logging_to_file(path: Path) -> AbstractContextManager[None]:
    """Append every record to this file while the context lasts."""
    return _logging_to(_FileHandler(path, encoding="utf-8", errors="backslashreplace"))


def logging_to_terminal(level: int = logging.DEBUG) -> AbstractContextManager[None]:
    """Print the records of this level or above on standard error while the context lasts."""
    return _logging_to(_ToStandardError(level))


@contextmanager
def _logging_to(handler: logging.Handler) -> Iterator[None]:
    handler.setFormatter(_UtcFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    _CAPTURE.add(handler)
    try:
        yield
    finally:
        _CAPTURE.remove(handler)
        with suppress(OSError):
            handler.close()
