"""Solving calibrated views together."""

import qt

from ViewpointEstimationLib.panel import Controls
from ViewpointEstimationLib.panel.Section import Section

_EXPLANATION = (
    "X-rays taken at one moment by calibrated cameras are solved as one, which removes the depth error. "
    "Select each X-ray above in turn, and add it with its camera file."
)


class ViewsSection(Section):
    TITLE = "Several views"

    def build(self) -> None:
        self.addButton = Controls.button(
            "Add with camera...",
            "The selected X-ray, with a camera file of Autoscoper's or of any format under Export.",
            self.slot(self._add),
        )
        self.removeButton = Controls.button(
            "Remove", "Take the selected X-ray's camera away.", self.slot(self._remove)
        )
        self.solveButton = Controls.button(
            "Solve together",
            "Find the one pose that fits them all.",
            self.solver(self.logic.estimateTogether),
        )
        self.table = Controls.Table(["X-ray", "Pixels"], "Click one to see it.", self.valueSlot(self._select))
        self.form.addRow(Controls.note(_EXPLANATION))
        self.form.addRow(Controls.row(self.addButton, self.removeButton))
        self.form.addRow(self.table.widget)
        self.form.addRow(self.solveButton)

    def refresh(self) -> None:
        parameters, radiographs = self.logic.parameters, self.logic.radiographs
        views, selected = radiographs.calibratedNodes, parameters.radiograph
        rows = [[v.GetName(), "{} x {}".format(*radiographs.calibration(v).image_size)] for v in views]
        self.table.show(rows, views.index(selected) if selected in views else None)
        self.addButton.enabled, self.removeButton.enabled = selected is not None, selected in views
        self.solveButton.enabled = len(views) > 1 and parameters.ct is not None

    def _add(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(self.box, "This X-ray's camera", "", "All files (*)"):
            self.logic.loadCalibration(path)

    def _remove(self) -> None:
        self.logic.radiographs.calibrate(self.logic.parameters.radiograph, None)

    def _select(self, row: int) -> None:
        self.logic.parameters.radiograph = self.logic.radiographs.calibratedNodes[row]
