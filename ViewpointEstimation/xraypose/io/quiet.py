"""Silencing compiled libraries, which print to standard error even for sound files."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Lock

_lock = Lock()
_users = 0
_undo = ExitStack()


@contextmanager
def native_errors_dropped() -> Iterator[None]:
    """This holds for the whole process, so keep the block short. Blocks may overlap, on any threads."""
    global _users
    with _lock, suppress(OSError):  # a program with no console has no standard error
        _users += 1
        if _users == 1:
            original = os.dup(2)
            _undo.callback(os.close, original)
            _undo.callback(os.dup2, original, 2)
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), 2)
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if _users == 0:
                _undo.close()
