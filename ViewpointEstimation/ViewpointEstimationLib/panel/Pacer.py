"""Turning a flood of events into few pictures: coarse ones during a drag, and a full one on release."""

from collections.abc import Callable

import qt
import slicer

from ViewpointEstimationLib.panel.Controls import connect

_SETTLE_MS = 80


class Pacer:
    def __init__(self, draw: Callable[[bool], None]) -> None:
        """`draw` is told whether a coarse picture will do."""
        self._draw = draw
        self._next, self._settle = qt.QTimer(), qt.QTimer()
        for timer, interval, slot in (
            (self._next, 0, self._onNext),
            (self._settle, _SETTLE_MS, self._onSettle),
        ):
            timer.setSingleShot(True)
            timer.interval = interval
            connect(timer, "timeout()", slot)
        self._isStopped = False

    def request(self) -> None:
        """All requests made before Qt is next idle share one picture."""
        if not (self._next.active or self._isStopped):
            self._next.start()

    def stop(self) -> None:
        self._isStopped = True
        self._next.stop()
        self._settle.stop()

    def _onNext(self) -> None:
        self._draw(True)
        self._settle.start()

    def _onSettle(self) -> None:
        # Asking Qt serves for the view's camera, for handles and for sliders in any module alike.
        if slicer.app.mouseButtons():
            self._settle.start()
        else:
            self._draw(False)
