"""Long work during which Slicer stays alive."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager

from ViewpointEstimationLib.logic import Packages
from ViewpointEstimationLib.logic.Parameters import Node
from xraypose.errors import InputError
from xraypose.threads import Progress, ignore_progress


class Work:
    """A module's logic. Bad input raises `xraypose.InputError`. A `progress` callback may pump Qt's events,
    and cancels by raising; `CancelledError` is also raised if an input is deleted, or `cancel` is called.
    """

    def __init__(self) -> None:
        self.isBusy = self._isCancelled = False

    def cancel(self) -> None:
        self._isCancelled = True

    def install(self, needs: Packages.Needs, progress: Progress = ignore_progress) -> None:
        """Install Python packages, without asking. pip cannot be cancelled."""
        with self._running(progress) as report:
            report(0, "Installing")
            Packages.install(needs)
            report(1, "Installed")

    def _onChange(self) -> None:
        """Called when a piece of work has ended."""

    @contextmanager
    def _running(self, progress: Progress, *inputs: Node) -> Iterator[Progress]:
        """Anything can happen to the scene inside `progress`, so each call is checked."""
        if self.isBusy:
            raise InputError("wait for the work in hand to end, or cancel it")

        def report(done: float, step: str) -> None:
            progress(done, step)
            if self._isCancelled or any(node is not None and node.GetScene() is None for node in inputs):
                raise CancelledError

        self.isBusy, self._isCancelled = True, False
        try:
            yield report
        finally:
            self.isBusy = False
            self._onChange()
