"""The panel: two selectors and one button, above sections that fold away."""

from contextlib import suppress

import qt

from ViewpointEstimationLib.logic.Layout import showLayout
from ViewpointEstimationLib.logic.Logic import Logic
from ViewpointEstimationLib.logic.Watcher import sceneIsSettled
from ViewpointEstimationLib.panel import Controls
from ViewpointEstimationLib.panel.BonesSection import BonesSection
from ViewpointEstimationLib.panel.ExportSection import ExportSection
from ViewpointEstimationLib.panel.GeometrySection import GeometrySection
from ViewpointEstimationLib.panel.HandOverSection import HandOverSection
from ViewpointEstimationLib.panel.LiveSection import LiveSection
from ViewpointEstimationLib.panel.LoadSection import LoadSection
from ViewpointEstimationLib.panel.ModelSection import ModelSection
from ViewpointEstimationLib.panel.Pacer import Pacer
from ViewpointEstimationLib.panel.PointsSection import PointsSection
from ViewpointEstimationLib.panel.RefineSection import RefineSection
from ViewpointEstimationLib.panel.ResultSection import ResultSection
from ViewpointEstimationLib.panel.Runner import Runner
from ViewpointEstimationLib.panel.RunSection import RunSection
from ViewpointEstimationLib.panel.Selector import Selector
from ViewpointEstimationLib.panel.Status import statusLines
from ViewpointEstimationLib.panel.ViewsSection import ViewsSection
from xraypose.errors import InputError


class Panel:
    def __init__(self, layout: Controls.Widget, logic: Logic) -> None:
        self.logic = logic
        self.runner = runner = Runner(logic, self.refresh)
        self._pacer = Pacer(self._draw)
        self._isClosed = False
        self._drawingProblem = ""
        self._buildTop(layout)
        self.load, self.geometry = LoadSection(logic, runner), GeometrySection(logic, runner)
        self.live, self.result = LiveSection(logic, runner), ResultSection(logic, runner)
        self.refine, self.handOver = RefineSection(logic, runner), HandOverSection(logic, runner)
        self.model, self.bones = ModelSection(logic, runner), BonesSection(logic, runner)
        self.views, self.run = ViewsSection(logic, runner), RunSection(logic, runner)
        self.points, self.export = PointsSection(logic, runner), ExportSection(logic, runner)
        self._selectors.append(self.bones.selector)
        self.sections = [
            *(self.load, self.geometry, self.live, self.result, self.refine, self.points),
            *(self.bones, self.views, self.run, self.model, self.export, self.handOver),
        ]
        for section in self.sections:
            layout.addWidget(section.box)
            Controls.connect(section.box, "contentsCollapsed(bool)", self.refresh)
        layout.addStretch(1)
        logic.watch(self._pacer.request)
        self._pacer.request()

    def _buildTop(self, layout: Controls.Widget) -> None:
        self._selectors = [
            Selector(self.logic, self.runner, "ct", "The CT, in Hounsfield units."),
            Selector(self.logic, self.runner, "radiograph", "The X-ray whose viewpoint is wanted."),
        ]
        self.ctSelector, self.xraySelector = (selector.widget for selector in self._selectors)
        self.estimateButton = Controls.mainButton(
            "Estimate viewpoint", "Find from where the X-ray was taken. No guess is needed.", self._onEstimate
        )
        self.statusLabel = Controls.label()
        self.inputs = qt.QWidget()
        form = qt.QFormLayout(self.inputs)
        form.addRow("CT", self.ctSelector)
        form.addRow("X-ray", self.xraySelector)
        form.addRow(self.estimateButton)
        form.addRow(self.statusLabel)
        layout.addWidget(self.inputs)
        layout.addWidget(self.runner.progressRow)

    def close(self) -> None:
        self._isClosed = True
        self._pacer.stop()
        self.logic.close()
        for selector in self._selectors:
            selector.close()

    def refresh(self) -> None:
        """Show the logic's state. The widgets keep none of their own."""
        if self._isClosed or not sceneIsSettled():
            return
        parameters, isBusy = self.logic.parameters, self.logic.isBusy
        for selector in self._selectors:
            selector.refresh()
        self.inputs.enabled, self.runner.progressRow.visible = not isBusy, isBusy
        self.estimateButton.enabled = bool(parameters.radiograph and (parameters.ct or parameters.model))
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

    def _onEstimate(self) -> None:
        parameters = self.logic.parameters
        with self.runner.action():
            if parameters.ct is None:
                self.model.classify()
                return
            if parameters.model and parameters.region is None:
                self.model.prepare()
            showLayout()
            self.logic.estimate(progress=self.runner.progress)
            self.result.showBeam()
            self.result.box.collapsed = False
