"""Starting from matching points, or from another program's camera, when the search fails."""

import qt

from ViewpointEstimationLib.logic.Layout import showLayout
from ViewpointEstimationLib.logic.Points import POINT_ROLES, placedPoints
from ViewpointEstimationLib.panel import Controls
from ViewpointEstimationLib.panel.Section import Section
from xraypose.threads import Progress

_EXPLANATION = (
    "If the search fails, mark three or more points, far apart, on the X-ray, "
    "and the same points in the same order on the CT."
)


class PointsSection(Section):
    TITLE = "Start from points"

    def build(self) -> None:
        place, toolTip = (
            self.logic.points.place,
            "Each click in a view adds a point. A right click ends that.",
        )
        self.xrayButton = Controls.button("Mark the X-ray", toolTip, self.slot(place, "xrayPoints"))
        self.ctButton = Controls.button("Mark the CT", toolTip, self.slot(place, "ctPoints"))
        self.clearButton = Controls.button("Clear", "Delete the points.", self.slot(self._clear))
        self.countLabel = Controls.label()
        self.solveButton = Controls.button(
            "Start from the points", "Refine the poses that fit them.", self.solver(self._fromPoints)
        )
        self.fileButton = Controls.button(
            "Or a camera file...", "Refine a pose in any format under Export.", self.slot(self._fromFile)
        )
        self.form.addRow(Controls.note(_EXPLANATION))
        self.form.addRow(Controls.row(self.xrayButton, self.ctButton, self.clearButton))
        self.form.addRow(self.countLabel)
        self.form.addRow(Controls.row(self.solveButton, self.fileButton))

    def isAvailable(self) -> bool:
        return self.logic.parameters.ct is not None and self.logic.parameters.radiograph is not None

    def refresh(self) -> None:
        onXray, onCt = (len(placedPoints(self.logic.outputs[role])) for role in POINT_ROLES)
        self.countLabel.text = f"{onXray} on the X-ray, and {onCt} on the CT."
        self.solveButton.enabled = 3 <= onXray == onCt

    def _clear(self) -> None:
        self.logic.points.clear()
        showLayout()

    def _fromPoints(self, progress: Progress) -> None:
        self.logic.estimateFromPoints(progress=progress)

    def _fromFile(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(self.box, "Start from a camera", "", "All files (*)"):
            self.solver(lambda progress: self.logic.refine(self.logic.readCamera(path), progress))()
