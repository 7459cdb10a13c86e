"""The result: its angles, its overlay and its alternatives."""

import qt

from ViewpointEstimationLib.logic.CameraNodes import lookAtBeam, lookFromSource
from ViewpointEstimationLib.logic.Layout import showLayout
from ViewpointEstimationLib.logic.Overlays import OVERLAYS
from ViewpointEstimationLib.panel import Controls
from ViewpointEstimationLib.panel.Section import Section, showChoice
from xraypose.io.overlay import angles_in_words
from xraypose.io.result import Alternative, Result

_COLUMNS = ["Pose", "Score", "LAO", "Cranial", "Roll", "Mirrored"]
_TABLE_HEIGHT = 125


class ResultSection(Section):
    TITLE = "Result"

    def build(self) -> None:
        self.anglesLabel = Controls.label()
        self.overlayBox = self.chooser("overlay", OVERLAYS, "How the DRR is laid over the X-ray.")
        self.opacitySlider = Controls.slider(0, 100, " %", "Of the overlay.", self.setter("overlayPercent"))
        self.bonesBox = Controls.checkBox(
            "Show the CT's bones in 3D", "A rough surface, made from the CT.", self.setter("showBones")
        )
        self.beamButton = Controls.button(
            "Look at the beam", "Show the source, the CT and the detector.", self.slot(self.showBeam)
        )
        self.sourceButton = Controls.button(
            "Look from the source", "See the CT lie over its shadow.", self.slot(self._lookFromSource)
        )
        self._buildTable()
        self.form.addRow("C-arm", self.anglesLabel)
        self.form.addRow("Overlay", self.overlayBox)
        self.form.addRow("Opacity", self.opacitySlider)
        self.form.addRow(self.bonesBox)
        self.form.addRow(Controls.row(self.beamButton, self.sourceButton))
        self.form.addRow(self.table)

    def _buildTable(self) -> None:
        self.table = table = qt.QTableWidget()
        self._listed: Result | None = None
        table.toolTip = "The answer and the other poses that were considered. Click one to see it."
        table.columnCount = len(_COLUMNS)
        table.setHorizontalHeaderLabels(_COLUMNS)
        table.editTriggers = qt.QAbstractItemView.NoEditTriggers
        table.selectionBehavior = qt.QAbstractItemView.SelectRows
        table.selectionMode = qt.QAbstractItemView.SingleSelection
        table.minimumHeight = table.maximumHeight = _TABLE_HEIGHT
        table.verticalHeader().visible = False
        table.verticalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
        table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        choose = self.valueSlot(self.logic.pose.choose)
        # The second is for the keyboard, and the first also takes a nudged pose back to its row.
        Controls.connect(table, "cellClicked(int,int)", choose)
        Controls.connect(table, "currentCellChanged(int,int,int,int)", choose)

    def isAvailable(self) -> bool:
        return self.logic.display.showsResult

    def refresh(self) -> None:
        parameters, pose = self.logic.parameters, self.logic.pose
        showChoice(self.overlayBox, OVERLAYS, parameters.overlay)
        Controls.setQuietly(self.opacitySlider, "value", parameters.overlayPercent)
        Controls.setQuietly(self.bonesBox, "checked", parameters.showBones)
        self.opacitySlider.enabled = parameters.overlay in ("edges", "blend")
        if result := pose.result:
            self._list(result)
            camera = pose.camera
            self.anglesLabel.text = Controls.styled(angles_in_words(camera.c_arm_angles, camera.mirrored))

    def clear(self) -> None:
        self.anglesLabel.text, self._listed = "", None
        Controls.setQuietly(self.table, "rowCount", 0)

    def showBeam(self) -> None:
        showLayout()
        lookAtBeam(self.logic.pose.camera)

    def _lookFromSource(self) -> None:
        showLayout()
        lookFromSource(self.logic.pose.camera, self.logic.pose.ct.centre)

    def _list(self, result: Result) -> None:
        table = self.table
        wasBlocked = table.blockSignals(True)
        if result is not self._listed:
            self._listed, table.rowCount = result, 1 + len(result.alternatives)
            for row, each in enumerate([Alternative(result.camera, result.score), *result.alternatives]):
                angles = [str(round(angle)) for angle in each.camera.c_arm_angles]
                mirrored = "yes" if each.camera.mirrored else "no"
                texts = [f"Other {row}" if row else "Answer", f"{each.score:.2f}", *angles, mirrored]
                for column, text in enumerate(texts):
                    table.setItem(row, column, qt.QTableWidgetItem(text))
        if table.currentRow() != self.logic.parameters.candidate:
            table.selectRow(self.logic.parameters.candidate)
        table.blockSignals(wasBlocked)
