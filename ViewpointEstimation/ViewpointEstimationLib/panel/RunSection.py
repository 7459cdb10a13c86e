"""Tracking the pose through a fluoroscopy run."""

from collections import Counter

import qt

from ViewpointEstimationLib.logic.Layout import showLayout
from ViewpointEstimationLib.logic.RadiographSource import browserOf
from ViewpointEstimationLib.panel import Controls
from ViewpointEstimationLib.panel.Section import Section

_EXPLANATION = (
    "Select a sequence or a volume of frames as the X-ray, or load one here. "
    "Tracking gives a transform that plays with the frames. "
    "Runs that have their cameras, under Several views, are tracked together."
)


class RunSection(Section):
    TITLE = "Fluoroscopy run"

    def build(self) -> None:
        self.fileButton = Controls.button("Run file...", "DICOM or TIFF.", self.slot(self._loadFile))
        self.folderButton = Controls.button(
            "Folder of frames...", "In the order of the numbers in their names.", self.slot(self._loadFolder)
        )
        self.trackButton = Controls.button(
            "Track the run",
            "Follow the pose, and search afresh when it is lost.",
            self.solver(self.logic.track),
        )
        self.frameSlider = Controls.slider(0, 0, "", "Counted from 0.", self.valueSlot(self._showFrame))
        self.playBox = Controls.checkBox(
            "Play", "As Slicer's Sequences toolbar does.", self.valueSlot(self._play)
        )
        self.summaryLabel = Controls.label()
        self.form.addRow(Controls.note(_EXPLANATION))
        self.form.addRow(Controls.row(self.fileButton, self.folderButton))
        self.form.addRow(self.trackButton)
        self.form.addRow("Frame", Controls.row(self.frameSlider, self.playBox))
        self.form.addRow(self.summaryLabel)

    def refresh(self) -> None:
        parameters = self.logic.parameters
        browser, count = browserOf(parameters.radiograph), self.logic.runs.frameCount(parameters.radiograph)
        self.trackButton.enabled = count > 1 and parameters.ct is not None
        self.frameSlider.enabled = self.playBox.enabled = browser is not None
        Controls.setQuietly(self.frameSlider, "maximum", max(count - 1, 0) if browser else 0)
        Controls.setQuietly(self.frameSlider, "value", browser.GetSelectedItemNumber() if browser else 0)
        Controls.setQuietly(self.playBox, "checked", bool(browser and browser.GetPlaybackActive()))
        summary = self._summary()
        self.summaryLabel.text, self.summaryLabel.visible = Controls.styled(summary), bool(summary)

    def _summary(self) -> str:
        table, isRun = self.logic.outputs["frames"], self.logic.parameters.resultIsRun
        column = table and table.GetTable().GetColumnByName("Verdict")
        if not (column and isRun and self.logic.display.resultIsOfSelection):
            return ""
        if self.logic.pose.result and self.logic.doubt:
            return ""
        counts = Counter(map(column.GetValue, range(column.GetNumberOfValues())))
        verdicts = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        return f'Poses: {verdicts}. The table "{table.GetName()}" lists them.'

    def _showFrame(self, frame: float) -> None:
        browserOf(self.logic.parameters.radiograph).SetSelectedItemNumber(int(frame))

    def _play(self, isOn: bool) -> None:
        browserOf(self.logic.parameters.radiograph).SetPlaybackActive(isOn)

    def _loadFile(self) -> None:
        self._load(qt.QFileDialog.getOpenFileName(self.box, "Load a run", "", "All files (*)"))

    def _loadFolder(self) -> None:
        self._load(qt.QFileDialog.getExistingDirectory(self.box, "Load a folder of frames"))

    def _load(self, path: str) -> None:
        if path:
            self.logic.loadRun(path, self.runner.progress)
            showLayout()
