"""Doing what the user asked: progress, Cancel, and a plain message if it cannot be done."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager

import qt
import slicer

from ViewpointEstimationLib.logic.Work import Work
from ViewpointEstimationLib.panel import Controls
from xraypose.errors import InputError


class Runner:
    def __init__(self, logic: Work, refresh: Callable[[], None]) -> None:
        self.logic, self._refresh = logic, refresh
        self.progressBar = qt.QProgressBar()
        self.cancelButton = Controls.button("Cancel", "Stop, and keep the last result.", logic.cancel)
        self.progressRow = Controls.row(self.progressBar, self.cancelButton)
        self.progressRow.visible = False
        self.message = ""
        """Why the last action did not happen, for a label."""

    @contextmanager
    def action(self) -> Iterator[None]:
        """Around each thing that the user asks for. Only bad input and Cancel are kept from the console."""
        self.message = ""
        try:
            yield
        except CancelledError:
            self.message = Controls.styled("Cancelled.")
        except InputError as error:
            self.message = Controls.refusal(error)
        except MemoryError:
            self.message = Controls.refusal("there is not enough memory; crop or shrink the CT")
        finally:
            self._refresh()

    def slot(self, work: Callable[..., object], *arguments: object) -> Callable[[], None]:
        """A slot for a button: `work(*arguments)`, as an action."""

        def onClicked() -> None:
            with self.action():
                work(*arguments)

        return onClicked

    def progress(self, done: float, step: str) -> None:
        """Keeps the application alive while the work goes on."""
        self.progressBar.value = round(100 * done)
        self.progressBar.format = f"{step}: %p%"
        self._refresh()
        slicer.app.processEvents()
