"""The X-ray's geometry: what was read, what is assumed, and the user's corrections."""

from functools import partial

from ViewpointEstimationLib.panel import Controls
from ViewpointEstimationLib.panel.Section import Section, showChoice

# By field of `Radiograph`: its label, its boxes' tips, and their least value, greatest value and decimals.
_FIELDS = {
    "pixel_spacing": (
        "Spacing (mm)",
        ["Of the columns of pixels, at the detector.", "Of the rows."],
        (0.0001, 100, 4),
    ),
    "sdd": (
        "Distance (mm)",
        ["From the source to the detector or, for a CT localizer, to the isocentre."],
        (10, 100_000, 1),
    ),
    "principal_point": (
        "Principal point",
        ["The column nearest the source.", "Its row."],
        (-99_999, 99_999, 1),
    ),
}
_MIRRORED = {None: "Find out", True: "Yes", False: "No"}
_ORIGIN_WIDTH = 64
_DISTORTION = (
    "Undistort image-intensifier pictures first, with XMALab for example. "
    "The detector is taken to be flat, and the verdict may not see the error."
)


class GeometrySection(Section):
    TITLE = "X-ray geometry"

    def build(self) -> None:
        self.boxes, self.origins = {}, {}
        for field, (text, toolTips, limits) in _FIELDS.items():
            self.boxes[field] = [
                Controls.numberBox(*limits, toolTip, self.valueSlot(partial(self._correct, field, index)))
                for index, toolTip in enumerate(toolTips)
            ]
            self.origins[field] = origin = Controls.label()
            origin.minimumWidth = origin.maximumWidth = _ORIGIN_WIDTH
            self.form.addRow(text, Controls.row(*self.boxes[field], origin))
        self.mirroredBox = Controls.comboBox(
            _MIRRORED.values(),
            "Whether the image is a mirror of what the source sees, as PA films and most fluoroscopy are.",
            self.valueSlot(self._setMirrored),
        )
        self.localizerBox = Controls.checkBox(
            "CT localizer",
            "A scout, whose rays are parallel along the table. Its DICOM file says so by itself.",
            self.valueSlot(self._setLocalizer),
        )
        self.frameBox = Controls.numberBox(
            0,
            0,
            0,
            "For a run that was loaded as one volume. Counted from 0.",
            self.valueSlot(self._setFrame),
        )
        self.resetButton = Controls.button(
            "Undo my corrections", "Go back to what was read.", self.slot(self._reset)
        )
        self.form.addRow("Mirrored", self.mirroredBox)
        self.form.addRow("", self.localizerBox)
        self.form.addRow("Frame", self.frameBox)
        self.form.addRow(self.resetButton)
        self.form.addRow(Controls.note(_DISTORTION))

    def isAvailable(self) -> bool:
        return self.logic.parameters.radiograph is not None

    def refresh(self) -> None:
        node, radiographs = self.logic.parameters.radiograph, self.logic.radiographs
        # First, so that a blank frame can be left for another.
        Controls.setQuietly(self.frameBox, "maximum", max(radiographs.frameCount(node) - 1, 0))
        Controls.setQuietly(self.frameBox, "value", radiographs.frame(node))
        self.frameBox.enabled = radiographs.frameCount(node) > 1
        radiograph, corrections = radiographs.radiograph(node), radiographs.corrections(node)
        for field, boxes in self.boxes.items():
            for box, value in zip(boxes, self._values(field), strict=True):
                Controls.setQuietly(box, "value", round(value, box.decimals))
            if field in (*radiograph.assumed, *radiographs.guessed(node)):
                self.origins[field].text = Controls.styled("assumed", Controls.WARNING_COLOUR, bold=True)
            else:
                self.origins[field].text = Controls.styled("given" if field in corrections else "read")
        showChoice(self.mirroredBox, _MIRRORED, radiograph.mirrored)
        Controls.setQuietly(self.localizerBox, "checked", radiograph.is_localizer)
        self.resetButton.enabled = bool(corrections)

    def _values(self, field: str) -> list[float]:
        radiograph = self.logic.radiographs.radiograph(self.logic.parameters.radiograph)
        value = radiograph.assumed.get(field, getattr(radiograph, field))
        return list(value) if len(self.boxes[field]) > 1 else [value]

    def _correct(self, field: str, index: int, value: float) -> None:
        values = self._values(field)
        # Nearly all pixels are square, so one number is all that most users will type.
        if field == "pixel_spacing" and index == 0 and values[0] == values[1]:
            values[1] = value
        values[index] = value
        self._give(**{field: tuple(values) if len(values) > 1 else value})

    def _setMirrored(self, index: int) -> None:
        self._give(mirrored=list(_MIRRORED)[index])

    def _setLocalizer(self, checked: bool) -> None:
        self._give(is_localizer=checked)

    def _setFrame(self, frame: float) -> None:
        self.logic.radiographs.setFrame(self.logic.parameters.radiograph, int(frame))

    def _reset(self) -> None:
        self._give(**dict.fromkeys(self.logic.radiographs.corrections(self.logic.parameters.radiograph)))

    def _give(self, **geometry: object) -> None:
        self.logic.radiographs.correct(self.logic.parameters.radiograph, **geometry)
