"""Nudging the pose by hand, and refining it."""

import qt

from ViewpointEstimationLib.panel import Controls
from ViewpointEstimationLib.panel.Section import Section

# Each row: the keyword of `Pose.nudge`, the axis, and the buttons for less and for more.
_NUDGES = (
    ("shift", 0, "Left", "Right"),
    ("shift", 1, "Up", "Down"),
    ("shift", 2, "Larger", "Smaller"),
    ("turn", 1, "Turn right", "Turn left"),
    ("turn", 0, "Tilt up", "Tilt down"),
    ("turn", 2, "Roll left", "Roll right"),
)


class RefineSection(Section):
    TITLE = "Nudge and refine"

    def build(self) -> None:
        self.handlesBox = Controls.checkBox(
            "Show handles in 3D", "Drag them to move the beam round the CT.", self.setter("showPoseHandles")
        )
        self.stepBox = Controls.numberBox(
            0.1, 50, 1, "Millimetres or degrees a click.", self.setter("nudgeStep")
        )
        self.refineButton = Controls.button(
            "Refine",
            "Find the best pose near this one, for the X-ray and geometry as they are now.",
            self.slot(self._refine),
        )
        self.nudgeButtons = {}
        buttons = qt.QWidget()
        grid = qt.QGridLayout(buttons)
        grid.setContentsMargins(0, 0, 0, 0)
        for place, (kind, axis, *texts) in enumerate(_NUDGES):
            for side, text in enumerate(texts):
                slot = self.slot(self._nudge, kind, axis, 1 if side else -1)
                self.nudgeButtons[text] = Controls.button(text, "Moves the DRR over the X-ray.", slot)
                grid.addWidget(self.nudgeButtons[text], place % 3, place // 3 * 2 + side)
        self.form.addRow(self.handlesBox)
        self.form.addRow("Step", self.stepBox)
        self.form.addRow(buttons)
        self.form.addRow(self.refineButton)

    def isAvailable(self) -> bool:
        return self.logic.display.showsResult

    def refresh(self) -> None:
        Controls.setQuietly(self.handlesBox, "checked", self.logic.parameters.showPoseHandles)
        Controls.setQuietly(self.stepBox, "value", self.logic.parameters.nudgeStep)

    def _nudge(self, kind: str, axis: int, sign: int) -> None:
        step = sign * self.logic.parameters.nudgeStep
        self.logic.pose.nudge(**{kind: tuple(step if each == axis else 0 for each in range(3))})

    def _refine(self) -> None:
        self.logic.refine(progress=self.runner.progress)
