"""Passing the pose on to General Registration."""

import slicer

from ViewpointEstimationLib.panel import Controls
from ViewpointEstimationLib.panel.Section import Section
from xraypose.errors import InputError

_EXPLANATION = (
    "Slicer's registration modules match one volume to another, and do not project the CT. "
    "They get the DRR and the X-ray as a pair, and can improve the match within the detector's plane. "
    "To improve the pose in 3D, use Refine."
)


class HandOverSection(Section):
    TITLE = "Hand over to registration"

    def build(self) -> None:
        self.fineBox = Controls.checkBox(
            "Keep only the fine structure",
            "Takes the shading out of both images. It differs between them, and misleads a registration.",
            self.setter("handOverFineStructure"),
        )
        self.openButton = Controls.button(
            "Open General Registration",
            "With the fixed and moving volumes and the initial transform filled in.",
            self.slot(self._open),
        )
        self.pairButton = Controls.button(
            "Only make the pair",
            "For Elastix, ANTs or a script: adds the fixed and the moving volume to the scene.",
            self.slot(self.logic.registrationInputs),
        )
        self.form.addRow(Controls.label(Controls.styled(_EXPLANATION)))
        self.form.addRow(self.fineBox)
        self.form.addRow(Controls.row(self.openButton, self.pairButton))

    def isAvailable(self) -> bool:
        return self.logic.display.showsResult

    def refresh(self) -> None:
        Controls.setQuietly(self.fineBox, "checked", self.logic.parameters.handOverFineStructure)

    def _open(self) -> None:
        module, parameters = getattr(slicer.modules, "brainsfit", None), self.logic.parameters
        if module is None:
            raise InputError("General Registration (BRAINS) is not loaded in this Slicer")
        inputs = self.logic.registrationInputs()
        parameters.registration = parameters.registration or slicer.cli.createNode(module)
        slicer.util.selectModule("BRAINSFit")
        module.widgetRepresentation().setCurrentCommandLineModuleNode(parameters.registration)
        # Last, so that the widget's first choice of nodes cannot replace ours.
        slicer.cli.setNodeParameters(parameters.registration, inputs)
