"""The panel: the CTs, a time budget and Start, above the run's progress."""

import ctk
import qt
import slicer

from ViewpointEstimationLib.logic import Packages
from ViewpointEstimationLib.logic.Parameters import Parameters
from ViewpointEstimationLib.panel import Controls
from ViewpointEstimationLib.panel.Installer import ensure
from ViewpointEstimationLib.panel.Runner import Runner
from ViewpointTrainingLib.logic.Logic import Logic
from ViewpointTrainingLib.panel.CtList import CtList
from ViewpointTrainingLib.panel.Monitor import Monitor, activity, statusLines
from ViewpointTrainingLib.panel.Preferences import chosenFolder, modelFolder, otherPython
from xraypose.errors import InputError

_POLL_MS = 500
_USUAL_MINUTES, _MOST_MINUTES = 5, 10_000
_NEEDS = "numpy, scipy, SimpleITK, pydicom, pillow, torch, onnx and onnxscript"


class Panel:
    def __init__(self, layout: Controls.Widget, logic: Logic) -> None:
        self.logic = logic
        self.runner = Runner(logic, self.refresh)
        self.runner.cancelButton.toolTip = "Save and stop. Press it again to stop at once."
        self.options: tuple[str, ...] = ()
        """More options of xraypose-train, which a script can set."""
        self.monitor, self.statusLabel = Monitor(), Controls.label()
        self._isClosed = False
        self._buildInputs()
        self._buildOutcome()
        self._buildSettings()
        for widget in (self.inputs, self.runner.progressRow, self.outcome, self.monitor.box, self.settings):
            layout.addWidget(widget)
        layout.addStretch(1)
        self._timer = qt.QTimer()
        self._timer.interval = _POLL_MS
        Controls.connect(self._timer, "timeout()", self._onTimer)
        self._timer.start()
        self.runner.slot(logic.findUnfinished, modelFolder())()

    def _buildInputs(self) -> None:
        self.inputs = qt.QWidget()
        form = qt.QFormLayout(self.inputs)
        self.ctList = CtList(form, self.logic, self.runner)
        self.minutesBox = Controls.numberBox(
            0, _MOST_MINUTES, 1, "Of training. With 0, it goes on until it stops improving."
        )
        self.minutesBox.value = _USUAL_MINUTES
        self.startButton = Controls.mainButton(
            "Start", "Train in a separate process, while Slicer stays usable.", self.runner.slot(self._start)
        )
        form.addRow("Minutes", self.minutesBox)
        form.addRow(self.startButton)

    def _buildOutcome(self) -> None:
        slot = self.runner.slot
        self.resumeButton = Controls.button("Resume", "Go on from where it was saved.", slot(self._resume))
        self.discardButton = Controls.button("Discard", "Delete the unfinished run.", slot(self._discard))
        self.useButton = Controls.button(
            "Use it in Viewpoint Estimation", "Choose this model there.", slot(self._use)
        )
        self.unfinishedRow = Controls.row(self.resumeButton, self.discardButton)
        self.outcome = qt.QWidget()
        layout = qt.QVBoxLayout(self.outcome)
        for widget in (self.statusLabel, self.unfinishedRow, self.useButton):
            layout.addWidget(widget)

    def _buildSettings(self) -> None:
        slot = self.runner.slot
        self.folderBox, self.pythonBox = qt.QLineEdit(), qt.QLineEdit()
        self.folderBox.readOnly = True
        self.folderButton = Controls.button("Choose...", "Where models are kept.", slot(self._chooseFolder))
        # Typed, because a file dialog may follow a virtual environment's link to the bare Python.
        self.pythonBox.text, self.pythonBox.placeholderText = otherPython.get(), "Slicer's own"
        self.pythonBox.toolTip = f"The full path of another Python, 3.11 or newer, that has {_NEEDS}."
        Controls.connect(self.pythonBox, "textChanged(QString)", self._onPythonTyped)
        self.settings = ctk.ctkCollapsibleButton()
        self.settings.text = "Settings"
        form = qt.QFormLayout(self.settings)
        form.addRow("Save in", Controls.row(self.folderBox, self.folderButton))
        form.addRow("Python", self.pythonBox)
        self.settings.collapsed = True

    def close(self) -> None:
        self._isClosed = True
        self._timer.stop()
        self.logic.close()

    def refresh(self) -> None:
        if self._isClosed:
            return
        run, isWorking = self.logic.run, self.logic.isTraining or self.logic.isBusy
        self.ctList.refresh()
        self.inputs.enabled = self.settings.enabled = self.unfinishedRow.enabled = not isWorking
        self.startButton.enabled = bool(self.ctList.cts)
        self.runner.progressRow.visible = isWorking
        if run and run.isRunning:
            done, self.runner.progressBar.format = activity(run)
            self.runner.progressBar.value = round(100 * (done or 0))
        self.unfinishedRow.visible = bool(run and run.canResume)
        self.useButton.visible = bool(run and run.model)
        lines = [self.runner.message, *(statusLines(run) if run else [])]
        self.statusLabel.text = "<br>".join(filter(None, lines))
        self.monitor.show(run)
        Controls.setQuietly(self.folderBox, "text", str(modelFolder()))

    def _onTimer(self) -> None:
        """Also while idle, to drop the CTs that leave the scene."""
        try:
            self.logic.poll()
        except InputError as error:
            self.runner.message = Controls.refusal(error)
        self.refresh()

    def _python(self) -> str:
        if python := otherPython.get():
            return python
        try:
            ensure(self.runner, Packages.TRAINING, "Training")
        except InputError as error:
            self.settings.collapsed = False
            raise InputError(f"{error}. Under Settings you can name another Python, with {_NEEDS}") from None
        return ""

    def _start(self) -> None:
        python = self._python()
        replace = bool(self.logic.run and self.logic.run.canResume)
        if replace and not _mayDelete():
            return
        self.logic.start(
            self.ctList.cts,
            modelFolder(),
            minutes=self.minutesBox.value or None,
            python=python,
            options=self.options,
            replace=replace,
            progress=self.runner.progress,
        )

    def _resume(self) -> None:
        self.logic.resume(self._python())

    def _discard(self) -> None:
        if _mayDelete():
            self.logic.discard()

    def _use(self) -> None:
        if self.logic.run and self.logic.run.model:
            Parameters().model = str(self.logic.run.model)
            slicer.util.selectModule("ViewpointEstimation")

    def _chooseFolder(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.settings, "Save models in"):
            chosenFolder.set(folder)
            self.logic.findUnfinished(folder)

    def _onPythonTyped(self, text: str) -> None:
        """Windows puts quotes round a path that is copied."""
        otherPython.set(text.strip().strip('"'))


def _mayDelete() -> bool:
    return slicer.util.confirmOkCancelDisplay("Delete the unfinished run, and all that it has learnt?")
