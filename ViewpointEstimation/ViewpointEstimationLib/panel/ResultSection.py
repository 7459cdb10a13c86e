"""The result: its angles, its overlay and its alternatives."""

from ViewpointEstimationLib.logic.CameraNodes import lookAtBeam, lookFromSource
from ViewpointEstimationLib.logic.Layout import showLayout
from ViewpointEstimationLib.logic.Overlays import OVERLAYS
from ViewpointEstimationLib.panel import Controls
from ViewpointEstimationLib.panel.Section import Section, showChoice
from xraypose.io.overlay import angles_in_words
from xraypose.io.result import Alternative, Result, Uncertainty

_COLUMNS = ["Pose", "Score", "LAO", "Cranial", "Roll", "Mirrored"]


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
        self.errorsLabel, self.estimatedLabel = Controls.label(), Controls.label()
        # A form gives wrapped fields more height than it has asked for, which cuts off the table.
        self.anglesLabel.wordWrap = self.errorsLabel.wordWrap = self.estimatedLabel.wordWrap = False
        self.errorsLabel.toolTip = (
            "Nearly all errors lie within these, if the pose is the right one and the geometry is true. "
            "They are for the middle of the anatomy in view."
        )
        self.estimatedLabel.toolTip = "What was neither read nor given, and was worked out from the image."
        self.table = Controls.Table(
            _COLUMNS,
            "The answer and the other poses that were considered. Click one to see it.",
            self.valueSlot(self.logic.pose.choose),
        )
        self.form.addRow("C-arm", self.anglesLabel)
        self.form.addRow("Error bars", self.errorsLabel)
        self.form.addRow("Estimated", self.estimatedLabel)
        self.form.addRow("Overlay", self.overlayBox)
        self.form.addRow("Opacity", self.opacitySlider)
        self.form.addRow(self.bonesBox)
        self.form.addRow(Controls.row(self.beamButton, self.sourceButton))
        self.form.addRow(self.table.widget)

    def isAvailable(self) -> bool:
        return self.logic.display.showsResult

    def refresh(self) -> None:
        parameters, pose = self.logic.parameters, self.logic.pose
        showChoice(self.overlayBox, OVERLAYS, parameters.overlay)
        Controls.setQuietly(self.opacitySlider, "value", parameters.overlayPercent)
        Controls.setQuietly(self.bonesBox, "checked", parameters.showBones)
        self.opacitySlider.enabled = parameters.overlay in ("edges", "blend")
        result, camera = pose.required(), pose.camera
        self.table.show(_rows(result), parameters.candidate)
        self.anglesLabel.text = Controls.styled(angles_in_words(camera.c_arm_angles, camera.mirrored))
        # Error bars of a pose that is wrong, or has been moved, would mislead.
        bars = None if self.logic.doubt or result.verdict == "failed" else result.uncertainty
        self.errorsLabel.text = _errorBars(bars) if bars else "None for this pose."
        self.estimatedLabel.text = _estimated(result)

    def clear(self) -> None:
        self.anglesLabel.text = self.errorsLabel.text = self.estimatedLabel.text = ""
        self.table.show([])

    def showBeam(self) -> None:
        showLayout()
        lookAtBeam(self.logic.pose.camera)

    def _lookFromSource(self) -> None:
        showLayout()
        lookFromSource(self.logic.pose.camera, self.logic.pose.ct.centre)


def _rows(result: Result) -> list[list[str]]:
    return [
        [
            f"Other {row}" if row else "Answer",
            f"{each.score:.2f}",
            *(str(round(angle)) for angle in each.camera.c_arm_angles),
            "yes" if each.camera.mirrored else "no",
        ]
        for row, each in enumerate([Alternative(result.camera, result.score), *result.alternatives])
    ]


def _errorBars(bars: Uncertainty) -> str:
    shifts = "Across {:.2f}, down {:.2f}, depth {:.2f} mm.".format(*bars.millimetres)
    return shifts + "<br>Tilt {:.2f}, turn {:.2f}, roll {:.2f} degrees.".format(*bars.degrees)


def _estimated(result: Result) -> str:
    camera = result.camera
    values = {
        "sdd": f"Distance {camera.sdd:.0f} mm.",
        "pixel_spacing": "Spacing {:.4g} x {:.4g} mm.".format(*camera.pixel_spacing),
    }
    polarity = f"Bone is {'dark' if result.inverted else 'bright'} in the image."
    return "<br>".join([*(text for name, text in values.items() if name in result.estimated), polarity])
