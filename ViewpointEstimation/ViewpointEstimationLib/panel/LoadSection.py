"""Loading files with xraypose's readers, and the sample."""

import qt

from ViewpointEstimationLib.logic.Layout import showLayout
from ViewpointEstimationLib.panel import Controls
from ViewpointEstimationLib.panel.Section import Section
from xraypose.errors import InputError

_CT_FILES = "CT (*.nii *.nii.gz *.nrrd *.nhdr *.mha *.mhd *.dcm *.tif *.tiff);;All files (*)"


class LoadSection(Section):
    TITLE = "Load data"

    def build(self) -> None:
        self.sampleButton = Controls.button(
            "Load the sample pair",
            "A real chest CT and a simulated X-ray of it. Nothing is downloaded.",
            self.slot(self._loadSample),
        )
        self.ctFileButton = Controls.button(
            "CT file...", "NIfTI, NRRD, MetaImage or a TIFF stack.", self.slot(self._loadCtFile)
        )
        self.ctFolderButton = Controls.button(
            "CT folder...", "A folder that holds a DICOM series.", self.slot(self._loadCtFolder)
        )
        self.xrayButton = Controls.button(
            "X-ray...", "DICOM, PNG, JPEG or TIFF. Of a run, the first frame.", self.slot(self._loadXray)
        )
        self.voxelBoxes = [
            Controls.numberBox(0, 100, 4, f"Per {step} of a TIFF stack, as in Autoscoper's VoxelSize.")
            for step in ("column", "row", "page")
        ]
        self.form.addRow(self.sampleButton)
        self.form.addRow(Controls.row(self.ctFileButton, self.ctFolderButton, self.xrayButton))
        self.form.addRow("TIFF voxels (mm)", Controls.row(*self.voxelBoxes))

    def _loadSample(self) -> None:
        self.logic.loadSample(self.runner.progress)
        showLayout()

    def _loadCtFile(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(self.box, "Load a CT", "", _CT_FILES):
            voxelSize = (
                [box.value for box in self.voxelBoxes] if path.lower().endswith((".tif", ".tiff")) else None
            )
            if voxelSize and not all(voxelSize):
                raise InputError(
                    "a TIFF stack does not say how large its voxels are; fill in TIFF voxels first"
                )
            self.logic.loadCt(path, self.runner.progress, voxelSize=voxelSize)

    def _loadCtFolder(self) -> None:
        if path := qt.QFileDialog.getExistingDirectory(self.box, "Load a CT from a DICOM folder"):
            self.logic.loadCt(path, self.runner.progress)

    def _loadXray(self) -> None:
        if path := qt.QFileDialog.getOpenFileName(self.box, "Load an X-ray", "", "All files (*)"):
            self.logic.loadRadiograph(path)
            showLayout()
