"""The training process. docs/classifiers.md has its protocol."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import slicer

import xraypose
import xraypose_training
from xraypose.io.files import blaming

if sys.platform != "win32":
    import fcntl


class Worker:
    """`python -m xraypose_training`, in Slicer's own Python or in another. It ends when Slicer does."""

    def __init__(self, python: str, arguments: Sequence[str], log: Path) -> None:
        # Another Python must not find Slicer's PYTHONHOME or libraries.
        environment = slicer.util.startupEnvironment() if python else dict(os.environ)
        folders = [str(Path(package.__path__[0]).parent) for package in (xraypose, xraypose_training)]
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [*folders, environment.get("PYTHONPATH")]))
        # A run may be in a shared folder, so nothing is imported from where it runs.
        environment |= {"PYTHONIOENCODING": "utf-8", "PYTHONSAFEPATH": "1"}
        program = python or sys.executable
        if Path(program).name != program:
            program = str(Path(program).expanduser().absolute())
        # To a file, because a pipe that nobody reads would stop the worker.
        with blaming(program), log.open("w+b") as output:
            if sys.platform != "win32":
                # The worker inherits the lock with the file. Some network drives have no locks.
                with suppress(OSError):
                    fcntl.flock(output, fcntl.LOCK_SH)
            self._process = subprocess.Popen(
                [program, "-m", "xraypose_training", *arguments, "--parent", str(os.getpid())],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                cwd=log.parent,
                env=environment,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        self.processId = self._process.pid

    @property
    def exitStatus(self) -> int | None:
        """None while it runs."""
        return self._process.poll()

    def end(self, graceSeconds: float = 0) -> None:
        """Wait that long for it to end by itself, and then kill it."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(graceSeconds)
            return
        # Slicer's Python is a launcher, so the worker itself may be a child of the process that we hold.
        if sys.platform == "win32":
            command = ["taskkill", "/F", "/T", "/PID", str(self.processId)]
            subprocess.run(command, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
        else:
            with suppress(ProcessLookupError):
                os.killpg(self.processId, signal.SIGKILL)
        self._process.kill()
        self._process.wait()


def hasLivingWorker(log: Path) -> bool:
    """Whether a worker of any Slicer, or of any script, still has this log open."""
    try:
        if sys.platform == "win32":
            log.replace(log)  # Windows renames no open file
        else:
            with log.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, PermissionError if sys.platform == "win32" else BlockingIOError)
    return False
