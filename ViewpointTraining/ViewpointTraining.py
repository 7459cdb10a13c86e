"""The Viewpoint Training module: teach a small network the viewpoints of some CTs, in the background.

Slicer runs this file at every start, so ViewpointTrainingLib is imported only when it is first used.
"""

import sys
from typing import Any

import slicer
from slicer.ScriptedLoadableModule import (
    ScriptedLoadableModule,
    ScriptedLoadableModuleLogic,
    ScriptedLoadableModuleTest,
    ScriptedLoadableModuleWidget,
)

_HELP = """Trains a model that tells an X-ray's viewpoint with no CT at hand, on DRRs of your CTs. Slicer
stays usable meanwhile. Viewpoint Estimation needs no model if you have the patient's CT. This is research
software, not a medical device. See the
<a href="https://github.com/OWNER/SlicerXRayViewpoint/blob/main/docs/slicer-training.md">manual</a>."""

_ACKNOWLEDGEMENT = """The method follows Hounkanrin, <i>Viewpoint estimation in medical imaging</i>
(University of Cape Town, 2023)."""


class ViewpointTraining(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "Viewpoint Training"
        parent.categories = ["Registration"]
        parent.dependencies = ["ViewpointEstimation"]
        parent.contributors = ["XRayViewpoint developers"]
        parent.helpText = _HELP
        parent.acknowledgementText = _ACKNOWLEDGEMENT


class ViewpointTrainingLogic(ScriptedLoadableModuleLogic):
    """Has every member of `ViewpointTrainingLib.logic.Logic.Logic`. It needs no panel or main window."""

    def __init__(self) -> None:
        from ViewpointTrainingLib.logic.Logic import Logic

        self._logic = Logic()
        super().__init__()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._logic, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *dir(self._logic)]


class ViewpointTrainingWidget(ScriptedLoadableModuleWidget):
    logic: Any = None
    panel: Any = None

    def setup(self) -> None:
        from ViewpointTrainingLib.panel.Panel import Panel

        super().setup()
        self.logic = ViewpointTrainingLogic()
        self.panel = Panel(self.layout, self.logic)

    def cleanup(self) -> None:
        if self.panel:
            self.panel.close()

    def onReload(self) -> None:
        """Slicer reloads this file alone."""
        for name in [name for name in sys.modules if name.startswith("ViewpointTrainingLib")]:
            del sys.modules[name]
        super().onReload()


class ViewpointTrainingTest(ScriptedLoadableModuleTest):
    """Like every self-test in Slicer, these close the scene. They install nothing."""

    def setUp(self) -> None:
        from ViewpointTrainingLib import SelfTest
        from ViewpointTrainingLib.panel.Preferences import otherPython

        slicer.mrmlScene.Clear()
        self.checks, self.logic, self.python = SelfTest, ViewpointTrainingLogic(), otherPython.get()

    def tearDown(self) -> None:
        self.logic.close()

    def runTest(self) -> None:
        from unittest import SkipTest

        for test in (self.test_failure, self.test_training):
            self.setUp()
            try:
                test()
            except SkipTest as reason:
                self.delayDisplay(f"Skipped: {reason}")
            finally:
                self.tearDown()
        self.delayDisplay("No test failed")

    def test_failure(self) -> None:
        self.checks.checkFailure(self, self.logic, self.python, _keepAlive)

    def test_training(self) -> None:
        self.checks.checkTraining(self, self.logic, self.python, _keepAlive)


def _keepAlive(done: float, step: str) -> None:
    slicer.app.processEvents()
