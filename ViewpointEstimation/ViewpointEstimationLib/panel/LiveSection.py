"""The live DRR's controls."""

from functools import partial

import qt

from ViewpointEstimationLib.logic.CameraNodes import lookAtBeam
from ViewpointEstimationLib.logic.DrrEngine import METHODS
from ViewpointEstimationLib.logic.Layout import showLayout
from ViewpointEstimationLib.logic.LiveDrr import DRR_SUFFIXES
from ViewpointEstimationLib.panel import Controls
from ViewpointEstimationLib.panel.Section import Section, showChoice
from xraypose.geometry.rotations import NAMED_VIEWS

_FOLLOWS = {True: "The 3D view's camera", False: "The C-arm's handles"}
_PIXELS = {side: f"{side} x {side}" for side in (256, 512, 1024)}
_ANGLES = {
    "primary": ("RAO / LAO", 180, "Where the detector is. Towards the patient's left (LAO) is positive."),
    "secondary": ("Caudal / cranial", 90, "Towards the head (cranial) is positive."),
    "roll": ("Roll", 180, "About the beam."),
}
_DRR_FILES = ";;".join(f"{suffix[1:]} (*{suffix})" for suffix in DRR_SUFFIXES)


class LiveSection(Section):
    TITLE = "Live DRR"

    def build(self) -> None:
        self.liveBox = Controls.checkBox(
            "Show the live DRR",
            "Draw the CT as an X-ray while you move the view.",
            self.valueSlot(self._setLive),
        )
        self.controls = qt.QWidget()
        self.form.addRow(self.liveBox)
        self.form.addRow(self.controls)
        form = qt.QFormLayout(self.controls)
        form.setContentsMargins(0, 0, 0, 0)
        self._buildPose(form)
        self._buildRendering(form)

    def _buildPose(self, form: Controls.Widget) -> None:
        cArm = self.logic.live.cArm
        self.followsBox = Controls.comboBox(
            _FOLLOWS.values(), "What you drag in the 3D view.", self.valueSlot(self._setFollows)
        )
        form.addRow("Follow", self.followsBox)
        self.viewButtons = {
            name: Controls.button(
                name.replace("-lateral", "").capitalize() if "-" in name else name,
                f"The {name} view. A lateral is named for the side nearest the detector.",
                self.slot(cArm.setView, name),
            )
            for name in NAMED_VIEWS
        }
        form.addRow(Controls.row(*self.viewButtons.values()))
        self.sliders = {}
        for name, (text, limit, toolTip) in _ANGLES.items():
            slot = self.valueSlot(partial(cArm.setAngle, name))
            self.sliders[name] = Controls.slider(-limit, limit, "\N{DEGREE SIGN}", toolTip, slot)
            form.addRow(text, self.sliders[name])
        for name, text, low, high in (
            ("sod", "Source to isocentre", 100, 3000),
            ("sdd", "Source to detector", 100, 4000),
            ("detectorSide", "Detector width", 20, 2000),
        ):
            self.sliders[name] = Controls.slider(low, high, " mm", "", self.setter(name))
            form.addRow(text, self.sliders[name])

    def _buildRendering(self, form: Controls.Widget) -> None:
        self.methodBox = self.chooser("method", METHODS, "Fourier rendering has no perspective.")
        self.pixelsBox = self.chooser("livePixels", _PIXELS, "During a drag, at most 256 x 256 are drawn.")
        self.gpuBox = Controls.checkBox(
            "Use a GPU if it is faster",
            "For the cone beam. Needs the PyTorch extension.",
            self.setter("useGpu"),
        )
        self.noticeLabel = Controls.label()
        self.keepButton = Controls.button(
            "Keep as volume", "Copy this view into a new volume.", self.slot(self.logic.live.keep)
        )
        self.saveButton = Controls.button("Save...", "Write this view to a file.", self.slot(self._save))
        self.refineButton = Controls.button(
            "Refine from here", "Find the X-ray's pose, starting from this view.", self.slot(self._refine)
        )
        form.addRow("Method", self.methodBox)
        form.addRow("Pixels", self.pixelsBox)
        form.addRow(self.gpuBox)
        form.addRow(self.noticeLabel)
        form.addRow(Controls.row(self.keepButton, self.saveButton, self.refineButton))

    def isAvailable(self) -> bool:
        return self.logic.parameters.ct is not None

    def clear(self) -> None:
        Controls.setQuietly(self.liveBox, "checked", False)

    def refresh(self) -> None:
        parameters, live = self.logic.parameters, self.logic.live
        Controls.setQuietly(self.liveBox, "checked", parameters.live)
        Controls.setQuietly(self.gpuBox, "checked", parameters.useGpu)
        showChoice(self.followsBox, _FOLLOWS, parameters.followsViewCamera)
        showChoice(self.methodBox, METHODS, parameters.method)
        showChoice(self.pixelsBox, _PIXELS, parameters.livePixels)
        self.controls.enabled = parameters.live
        self.refineButton.enabled = parameters.radiograph is not None
        self.noticeLabel.text, self.noticeLabel.visible = Controls.styled(live.notice), bool(live.notice)
        angles = live.cArm.angles._asdict() if parameters.live else dict.fromkeys(_ANGLES, 0)
        for name, slider in self.sliders.items():
            Controls.setQuietly(
                slider, "value", round(angles[name] if name in angles else getattr(parameters, name))
            )

    def _setLive(self, isOn: bool) -> None:
        if not isOn:
            self.logic.stopLive()
            return
        showLayout()
        self.logic.startLive(progress=self.runner.progress)
        self._showArm()

    def _setFollows(self, index: int) -> None:
        self.logic.parameters.followsViewCamera = list(_FOLLOWS)[index]
        self._showArm()

    def _showArm(self) -> None:
        if not self.logic.parameters.followsViewCamera:
            lookAtBeam(self.logic.live.cArm.camera)

    def _save(self) -> None:
        if path := qt.QFileDialog.getSaveFileName(self.box, "Save the DRR", "DRR.nrrd", _DRR_FILES):
            self.logic.live.save(path)

    def _refine(self) -> None:
        self.logic.refine(self.logic.live.cArm.camera, self.runner.progress)
        lookAtBeam(self.logic.pose.camera)
