"""What another program needs to run training as its child: a progress file, and ways to stop it."""

import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from typing import Any

from xraypose.io.files import blaming

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 10.0
CANCELLED_STATUS = 130


class ProgressFile:
    """One JSON object a line, added to what the file holds."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with blaming(path):
            path.open("a").close()

    def write(self, event: dict[str, Any]) -> None:
        # A full disk is for the checkpoint to report.
        with suppress(OSError), self._path.open("a", encoding="ascii") as file:
            file.write(json.dumps(event) + "\n")


class Stop:
    """True once a signal, the cancel file or the parent's end asks training to save and stop."""

    def __init__(self, cancel_file: Path | None, parent: int | None) -> None:
        self._cancel_file, self._asked = cancel_file, Event()
        if parent:
            Thread(target=self._end_with, args=(parent,), daemon=True).start()

    def __call__(self) -> bool:
        return self._asked.is_set() or bool(self._cancel_file and self._cancel_file.exists())

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """The first Ctrl+C or SIGTERM asks; a second acts as usual."""
        usual = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

        def ask(number: int, frame: object) -> None:
            self._asked.set()
            signal.signal(number, usual[signal.Signals(number)])

        for number in usual:
            signal.signal(number, ask)
        try:
            yield
        finally:
            for number, handler in usual.items():
                signal.signal(number, handler)

    def _end_with(self, parent: int) -> None:
        _wait_for(parent)
        self._asked.set()
        time.sleep(_GRACE_SECONDS)
        os._exit(CANCELLED_STATUS)


def _wait_for(process_id: int) -> None:
    """Return when a process has ended. It need not be the direct parent: Slicer puts a launcher between."""
    if sys.platform == "win32":
        import _winapi

        # os.kill would end the process there, whatever the signal.
        with suppress(OSError):
            handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, process_id)
            _winapi.WaitForSingleObject(handle, _winapi.INFINITE)
    else:
        is_child = os.getppid() == process_id
        with suppress(ProcessLookupError):
            # A dead process that nobody has waited for still takes signals, but its children have moved on.
            while not is_child or os.getppid() == process_id:
                with suppress(PermissionError):
                    os.kill(process_id, 0)
                time.sleep(_POLL_SECONDS)
