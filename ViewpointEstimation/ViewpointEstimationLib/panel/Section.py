"""A part of the panel that folds away."""

from collections.abc import Callable
from typing import Any

import ctk
import qt

from ViewpointEstimationLib.logic.CameraNodes import lookAtBeam
from ViewpointEstimationLib.logic.Layout import showLayout
from ViewpointEstimationLib.logic.Logic import Logic
from ViewpointEstimationLib.panel import Controls
from ViewpointEstimationLib.panel.Runner import Runner
from xraypose.threads import Progress


class Section:
    """A subclass fills `form` in `build`, and shows the logic's state in `refresh`."""

    TITLE = ""

    def __init__(self, logic: Logic, runner: Runner) -> None:
        self.logic, self.runner = logic, runner
        self.slot = runner.slot
        self.box = ctk.ctkCollapsibleButton()
        self.box.text = self.TITLE
        self.form = qt.QFormLayout(self.box)
        self.build()
        self.box.collapsed = True

    def build(self) -> None:
        raise NotImplementedError

    def refresh(self) -> None:
        """Called while the section is open, after any change. It may raise `InputError`."""

    def clear(self) -> None:
        """Called instead while the section is not available, so that it shows nothing stale."""

    def isAvailable(self) -> bool:
        return True

    def solver(self, work: Callable[[Progress], object]) -> Callable[[], None]:
        """A slot for a button that finds a pose, which is then shown."""

        def solve() -> None:
            work(self.runner.progress)
            showLayout()
            lookAtBeam(self.logic.pose.camera)

        return self.slot(solve)

    def valueSlot(self, work: Callable[[Any], object]) -> Callable[[Any], None]:
        """A slot that passes on its signal's value."""
        return lambda value: self.slot(work, value)()

    def setter(self, parameter: str) -> Callable[[Any], None]:
        """A slot that writes its signal's value to one of the logic's parameters."""
        return self.valueSlot(lambda value: setattr(self.logic.parameters, parameter, value))

    def chooser(self, parameter: str, choices: dict[Any, str], toolTip: str) -> Controls.Widget:
        """A combo box that writes the key of the chosen text to one of the logic's parameters."""
        write = self.setter(parameter)
        return Controls.comboBox(choices.values(), toolTip, lambda index: write(list(choices)[index]))


def showChoice(comboBox: Controls.Widget, choices: dict[Any, str], value: object) -> None:
    """A script may have set a value that is not on offer. The box is then blank."""
    Controls.setQuietly(comboBox, "currentIndex", list(choices).index(value) if value in choices else -1)
