"""Choosing the CTs to train on, from the scene and from folders."""

from pathlib import Path

import qt

from ViewpointEstimationLib.logic.Parameters import Node
from ViewpointEstimationLib.panel import Controls
from ViewpointEstimationLib.panel.Runner import Runner
from ViewpointTrainingLib.logic.Logic import Logic
from xraypose.errors import InputError


class CtList:
    def __init__(self, form: Controls.Widget, logic: Logic, runner: Runner) -> None:
        self._logic, self._runner = logic, runner
        self._chosen: list[Node | Path] = []
        self.table = Controls.Table(["CT", "From"], "The CTs to train on.")
        self.sceneButton = Controls.button(
            "Add the scene's", "Every 3D volume in the scene.", runner.slot(self._addScene)
        )
        self.folderButton = Controls.button(
            "Add a folder...", "Every volume file and DICOM CT in or below it.", runner.slot(self._addFolder)
        )
        self.removeButton = Controls.button(
            "Remove", "Take the selected row off the list.", runner.slot(self._remove)
        )
        form.addRow(Controls.note("Add one or more CTs of the same anatomy, and press Start."))
        form.addRow(self.table.widget)
        form.addRow(Controls.row(self.sceneButton, self.folderButton, self.removeButton))

    @property
    def cts(self) -> list[Node | Path]:
        self._chosen = [ct for ct in self._chosen if isinstance(ct, Path) or ct.GetScene() is not None]
        return self._chosen

    def refresh(self) -> None:
        self.table.show(
            [
                [ct.name, ct.parent.name] if isinstance(ct, Path) else [ct.GetName(), "The scene"]
                for ct in self.cts
            ]
        )
        self.removeButton.enabled = bool(self.cts)

    def _addScene(self) -> None:
        if not (volumes := self._logic.ctsInScene()):
            raise InputError("the scene holds no CT")
        self._add(volumes)

    def _addFolder(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.table.widget, "A folder of CTs"):
            self._add(self._logic.ctsIn(folder, self._runner.progress))

    def _add(self, cts: list) -> None:
        self._chosen = list(dict.fromkeys([*self.cts, *cts]))

    def _remove(self) -> None:
        """With no row selected, the last."""
        del self._chosen[self.table.widget.currentRow()]
