"""The panel: two selectors and one button, above sections that fold away."""

from contextlib import suppress

import qt

from ViewpointEstimationLib.logic.Layout import showLayout
from ViewpointEstimationLib.logic.Logic import Logic
from ViewpointEstimationLib.logic.Watcher import sceneIsSettled
from ViewpointEstimationLib.panel import Controls
from ViewpointEstimationLib.panel.GeometrySection import GeometrySection
from ViewpointEstimationLib.panel.HandOverSection import HandOverSection
from ViewpointEstimationLib.panel.LiveSection import LiveSection
from ViewpointEstimationLib.panel.LoadSection import LoadSection
from ViewpointEstimationLib.panel.Pacer import Pacer
from ViewpointEstimationLib.panel.RefineSection import RefineSection
from ViewpointEstimationLib.panel.ResultSection import ResultSection
from ViewpointEstimationLib.panel.Runner import Runner
from ViewpointEstimationLib.panel.Status import statusLines
from xraypose.errors import InputError

_BUTTON_HEIGHT = 32


class Panel:
    def __init__(self, layout: Controls.Widget, logic: Logic) -> None:
        self.logic = logic
        self.runner = runner = Runner(logic, self.refresh)
        self._pacer = Pacer(self._draw)
        self._isClosed = self._selectorsAreShifting = False
        self._drawingProblem = ""
        self._buildTop(layout)
        self.load, self.geometry = LoadSection(logic, runner), GeometrySection(logic, runner)
        self.live, self.result = LiveSection(logic, runner), ResultSection(logic, runner)
        self.refine, self.handOver = RefineSection(logic, runner), HandOverSection(logic, runner)
        self.sections = [self.load, self.geometry, self.live, self.result, self.refine, self.handOver]
        for section in self.sections:
            layout.addWidget(section.box)
            Controls.connect(section.box, "contentsCollapsed(bool)", self.refresh)
        layout.addStretch(1)
        logic.watch(self._pacer.request)
        self._pacer.request()

    def _buildTop(self, layout: Controls.Widget) -> None:
        self.ctSelector = Controls.volumeSelector("The CT, in Hounsfield units.", self._onCtChosen)
        self.xraySelector = Controls.volumeSelector(
            "The X-ray whose viewpoint is wanted.", self._onXrayChosen
        )
        self.estimateButton = Controls.button(
            "Estimate viewpoint", "Find from where the X-ray was taken. No guess is needed.", self._onEstimate
        )
        self.estimateButton.minimumHeight = _BUTTON_HEIGHT
        self.statusLabel = Controls.label()
        self.inputs = qt.QWidget()
        form = qt.QFormLayout(self.inputs)
        form.addRow("CT", self.ctSelector)
        form.addRow("X-ray", self.xraySelector)
        form.addRow(self.estimateButton)
        form.addRow(self.statusLabel)
        layout.addWidget(self.inputs)
        layout.addWidget(self.runner.progressRow)
        for selector in (self.ctSelector, self.xraySelector):
            Controls.connect(selector, "nodeAboutToBeRemoved(vtkMRMLNode*)", self._onSelectorsShifting)

    def close(self) -> None:
        self._isClosed = True
        self._pacer.stop()
        self.logic.close()
        for selector in (self.ctSelector, self.xraySelector):
            selector.setMRMLScene(None)

    def refresh(self) -> None:
        """Show the logic's state. The widgets keep none of their own."""
        if self._isClosed or not sceneIsSettled():
            return
        parameters, isBusy = self.logic.parameters, self.logic.isBusy
        for selector, node in ((self.ctSelector, parameters.ct), (self.xraySelector, parameters.radiograph)):
            Controls.setQuietly(selector, "currentNodeID", node.GetID() if node else "")
        self._selectorsAreShifting = False
        self.inputs.enabled, self.runner.progressRow.visible = not isBusy, isBusy
        self.estimateButton.enabled = parameters.ct is not None and parameters.radiograph is not None
        for section in self.sections:
            isAvailable = section.isAvailable()
            section.box.enabled = isAvailable and not isBusy
            if not isAvailable:
                section.clear()
            elif not (isBusy or section.box.collapsed):
                with suppress(InputError):  # the status line tells of it
                    section.refresh()
        lines = [] if isBusy else [self.runner.message, self._drawingProblem, *statusLines(self.logic)]
        status = "<br>".join(dict.fromkeys(filter(None, lines)))
        self.statusLabel.text, self.statusLabel.visible = status, bool(status)

    def _draw(self, coarse: bool) -> None:
        self._drawingProblem = ""
        try:
            self.logic.draw(coarse)
        except InputError as error:
            self._drawingProblem = Controls.refusal(error)
        self.refresh()

    def _onSelectorsShifting(self) -> None:
        """A selector whose node goes moves on to the next, perhaps another patient's. Ignore that."""
        self._selectorsAreShifting = True
        self._pacer.request()

    def _onCtChosen(self, node: object) -> None:
        self._choose("ct", node)

    def _onXrayChosen(self, node: object) -> None:
        self._choose("radiograph", node)

    def _choose(self, role: str, node: object) -> None:
        if not (self._isClosed or self._selectorsAreShifting or self.logic.isBusy) and sceneIsSettled():
            with self.runner.action():
                setattr(self.logic.parameters, role, node)

    def _onEstimate(self) -> None:
        with self.runner.action():
            showLayout()
            self.logic.estimate(progress=self.runner.progress)
            self.result.showBeam()
            self.result.box.collapsed = False
