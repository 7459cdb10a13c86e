"""One training run. All that it needs to go on is in one folder, so it outlasts the scene and Slicer."""

import json
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ViewpointTrainingLib.logic.Worker import Worker, hasLivingWorker
from xraypose.errors import InputError
from xraypose.io.files import blaming, replacing
from xraypose_training.job import checkpoint_path

SUFFIX = ".training"

_CANCEL_SECONDS, _CLOSE_SECONDS = 60.0, 5.0
_LOG_LINES = 6


class Run:
    """The folder NAME.training gives way to the model NAME.onnx."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.worker: Worker | None = None
        self.model: Path | None = None
        """Once it is finished."""
        self.problem = ""
        """Why the worker last failed."""
        self.samples = b""
        """A PNG of some training images."""
        self.sceneNames: dict[str, str] = {}
        """The names of the copied CTs, by file. They may be patients', so they are never written."""
        self._job, self._progress, self._cancel, self._log, self._out, self._samples = (
            folder / name
            for name in ("job.json", "progress.jsonl", "cancel", "log.txt", "model.onnx", "samples.png")
        )
        self._events: list[dict[str, Any]] = []
        self._bytesRead = self._launchedAt = 0
        self._cancelledAt: float | None = None
        self._readEvents()

    @property
    def isRunning(self) -> bool:
        return self.worker is not None

    @property
    def isCancelling(self) -> bool:
        return self.isRunning and self._cancelledAt is not None

    @property
    def canResume(self) -> bool:
        return not self.isRunning and self._job.exists() and not hasLivingWorker(self._log)

    @property
    def latest(self) -> dict[str, Any]:
        """The present worker's last word on what it is doing; empty before its first."""
        since = reversed(self._events[self._launchedAt :])
        return next((event for event in since if event["event"] in ("status", "progress")), {})

    def events(self, kind: str) -> list[dict[str, Any]]:
        return [event for event in self._events if event["event"] == kind]

    def describe(self, cts: Sequence[str | Path], options: Sequence[str]) -> None:
        """A bare name among `cts` is a file in the run's folder."""
        with replacing(self._job) as scratch:
            scratch.write_text(json.dumps({"cts": list(map(str, cts)), "options": list(options)}), "ascii")

    def launch(self, python: str) -> None:
        """With no checkpoint yet, resuming is starting."""
        with blaming(self._job):
            try:
                job = json.loads(self._job.read_text("ascii"))
                arguments = ["fit", *map(str, job["cts"]), *map(str, job["options"]), "--resume"]
            except (ValueError, KeyError, TypeError):
                raise InputError("this file is damaged; discard the run") from None
            self._cancel.unlink(missing_ok=True)
            with self._progress.open("ab") as file:
                file.write(b"\n")  # a killed worker may have left half a line
        files = {
            "--out": self._out,
            "--progress": self._progress,
            "--samples": self._samples,
            "--cancel-file": self._cancel,
        }
        self._readEvents()
        self.worker = Worker(python, [*arguments, *(f"{k}={path}" for k, path in files.items())], self._log)
        self.problem, self._cancelledAt, self._launchedAt = "", None, len(self._events)

    def poll(self) -> None:
        """Take in what the worker has reported. It costs little, and never waits."""
        if self.worker is None:
            return
        if self._cancelledAt is not None and time.monotonic() - self._cancelledAt > _CANCEL_SECONDS:
            self.worker.end()
        status = self.worker.exitStatus  # first, so that its last words are not missed
        self._readEvents()
        if status is not None:
            self.worker = None
            self._conclude(status)

    def cancel(self) -> None:
        """Ask the worker to save and stop. Asked twice, it is killed, and its last checkpoint is kept."""
        if self.worker is None:
            return
        if self._cancelledAt is not None:
            self.worker.end()
            return
        self._cancelledAt = time.monotonic()
        try:
            self._cancel.touch()
        except OSError:
            self.worker.end()

    def close(self) -> None:
        if self.worker:
            if not self.isCancelling:  # a second request would kill it before it has saved
                self.cancel()
            self.worker.end(_CLOSE_SECONDS)
            self.poll()

    def collect(self) -> None:
        """If the worker has finished, move its model out and remove the rest.

        The model is written whole or not at all, so it counts even if the worker died before saying so.
        """
        if self._out.exists():
            with blaming(self._out):
                self.model = self._out.rename(self.folder.with_suffix(".onnx"))
            self.problem = ""
            self.discard()

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def _conclude(self, status: int) -> None:
        last = self._events[-1] if self._events[self._launchedAt :] else {"event": ""}
        if last["event"] == "error":
            file, _, cause = last["message"].partition(": ")
            self.problem = f"{self.sceneNames[file]}: {cause}" if file in self.sceneNames else last["message"]
        elif last["event"] not in ("done", "cancelled") and self._cancelledAt is None:
            ending = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
            self.problem = "\n".join([f"the training process {ending}", *self._lastOutput()])
        self.collect()
        # The file itself, because a full disk may have kept the worker from reporting it.
        if not checkpoint_path(self._out).exists():
            self.discard()  # it holds nothing worth keeping, and perhaps copies of CTs

    def _lastOutput(self) -> list[str]:
        try:
            return self._log.read_text("utf-8", "replace").strip().splitlines()[-_LOG_LINES:]
        except OSError:
            return []

    def _readEvents(self) -> None:
        try:
            with self._progress.open("rb") as file:
                file.seek(self._bytesRead)
                *lines, _unfinished = file.read().split(b"\n")
        except OSError:
            return
        for line in lines:
            self._bytesRead += len(line) + 1
            with suppress(ValueError, KeyError, TypeError):
                self._add(json.loads(line))

    def _add(self, event: dict[str, Any]) -> None:
        if event["event"] == "start":
            # What was learnt after the checkpoint is learnt again.
            self._events = [each for each in self._events if each.get("step", 0) <= event["step"]]
            self._launchedAt = len(self._events)
            with suppress(OSError):
                self.samples = self._samples.read_bytes()
        self._events.append(event)
