"""Writing the pose for another program."""

import qt

from ViewpointEstimationLib.logic import Packages
from ViewpointEstimationLib.panel import Controls
from ViewpointEstimationLib.panel.Installer import ensure
from ViewpointEstimationLib.panel.Section import Section, showChoice
from xraypose.estimate.export import FORMATS

_TITLES = {name: each.title for name, each in FORMATS.items()}


class ExportSection(Section):
    TITLE = "Export"

    def build(self) -> None:
        self.formatBox = self.chooser("exportFormat", _TITLES, "Some also get a copy of the CT or the X-ray.")
        self.exportButton = Controls.button(
            "Export to a folder...",
            "Write the pose that is shown. No file is replaced.",
            self.slot(self._export),
        )
        self.outcomeLabel = Controls.label()
        self.form.addRow("Format", self.formatBox)
        self.form.addRow(self.exportButton)
        self.form.addRow(self.outcomeLabel)

    def isAvailable(self) -> bool:
        return self.logic.display.showsResult

    def refresh(self) -> None:
        showChoice(self.formatBox, _TITLES, self.logic.parameters.exportFormat)

    def clear(self) -> None:
        self.outcomeLabel.text = ""

    def _export(self) -> None:
        self.clear()
        if (to := self.logic.parameters.exportFormat) == "xreg":
            ensure(self.runner, Packages.XREG, "xReg's format")
        if folder := qt.QFileDialog.getExistingDirectory(self.box, "Export to"):
            paths, notes = self.logic.export(to, folder, self.runner.progress)
            lines = [Controls.styled(f"Wrote {', '.join(path.name for path in paths)}.")]
            lines += [Controls.styled(f"Note: {note}", Controls.WARNING_COLOUR) for note in notes]
            self.outcomeLabel.text = "<br>".join(lines)
