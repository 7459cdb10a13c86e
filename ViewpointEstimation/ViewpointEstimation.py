"""The Viewpoint Estimation module: from where was this X-ray taken, relative to this CT?

Slicer runs this file at every start, so ViewpointEstimationLib is imported only when it is first used.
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

_HELP = """Finds from where an X-ray was taken, relative to a CT, with no starting guess, and gives the pose
as a transform. Also draws a DRR that follows the 3D view. This is research software, not a medical device.
See the <a href="https://github.com/OWNER/SlicerXRayViewpoint/blob/main/docs/slicer.md">manual</a>."""

_ACKNOWLEDGEMENT = """The methods follow Hounkanrin, <i>Viewpoint estimation in medical imaging</i>
(University of Cape Town, 2023). The sample CT is reduced from LIDC-IDRI-0001 (Armato et al., The Cancer
Imaging Archive, CC BY 3.0)."""


class ViewpointEstimation(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        parent.title = "Viewpoint Estimation"
        parent.categories = ["Registration"]
        parent.contributors = ["XRayViewpoint developers"]
        parent.helpText = _HELP
        parent.acknowledgementText = _ACKNOWLEDGEMENT
        slicer.app.connect("startupCompleted()", self.onStartupCompleted)

    def onStartupCompleted(self) -> None:
        from ViewpointEstimationLib.logic.Layout import registerLayout

        registerLayout()
        if hasattr(slicer.modules, "sampledata"):
            import SampleData

            SampleData.SampleDataLogic.registerCustomSampleDataSource(
                category="XRayViewpoint",
                sampleName="Chest CT and X-ray",
                uris=[],
                fileNames=[],
                nodeNames=[],
                customDownloader=self.openSample,
                thumbnailFileName=self.resourcePath("Icons/ViewpointEstimationSample.png"),
            )

    def openSample(self, source: Any) -> None:
        from ViewpointEstimationLib.logic.Layout import showLayout

        ViewpointEstimationLogic().loadSample()
        showLayout()
        slicer.util.selectModule(self.moduleName)


class ViewpointEstimationLogic(ScriptedLoadableModuleLogic):
    """Has every member of `ViewpointEstimationLib.logic.Logic.Logic`. It needs no panel or main window."""

    def __init__(self) -> None:
        from ViewpointEstimationLib.logic.Logic import Logic

        self._logic = Logic()
        super().__init__()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._logic, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *dir(self._logic)]


class ViewpointEstimationWidget(ScriptedLoadableModuleWidget):
    logic: Any = None
    panel: Any = None

    def setup(self) -> None:
        from ViewpointEstimationLib.panel.Panel import Panel

        super().setup()
        self.logic = ViewpointEstimationLogic()
        self.panel = Panel(self.layout, self.logic)

    def enter(self) -> None:
        if self.panel:
            self.logic.selectObviousInputs()

    def cleanup(self) -> None:
        if self.panel:
            self.panel.close()

    def onReload(self) -> None:
        """Slicer reloads this file alone."""
        for name in [name for name in sys.modules if name.startswith("ViewpointEstimationLib")]:
            del sys.modules[name]
        super().onReload()


class ViewpointEstimationTest(ScriptedLoadableModuleTest):
    """Like every self-test in Slicer, these close the scene."""

    def setUp(self) -> None:
        from ViewpointEstimationLib import SelfTest

        slicer.mrmlScene.Clear()
        self.checks, self.logic = SelfTest, ViewpointEstimationLogic()

    def tearDown(self) -> None:
        self.logic.close()

    def runTest(self) -> None:
        for test in (self.test_liveDrr, self.test_mirroredEstimate, self.test_estimate):
            self.setUp()
            try:
                test()
            finally:
                self.tearDown()
        self.delayDisplay("All tests passed")

    def test_liveDrr(self) -> None:
        self.checks.checkLiveDrr(self, self.logic, _keepAlive)

    def test_estimate(self) -> None:
        self.checks.checkEstimate(self, self.logic, _keepAlive, mirrored=False)

    def test_mirroredEstimate(self) -> None:
        self.checks.checkEstimate(self, self.logic, _keepAlive, mirrored=True)


def _keepAlive(done: float, step: str) -> None:
    slicer.app.processEvents()
