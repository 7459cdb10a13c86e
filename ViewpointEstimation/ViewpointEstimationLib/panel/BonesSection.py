"""Registering segments, labels or an ROI, each by itself."""

from ViewpointEstimationLib.logic.Regions import REGION_CLASSES
from ViewpointEstimationLib.panel import Controls
from ViewpointEstimationLib.panel.Section import Section
from ViewpointEstimationLib.panel.Selector import Selector
from xraypose.estimate.bones import joints

_EXPLANATION = (
    "Each visible segment, each label, or the inside of an ROI gets a pose and a transform of its own. "
    "Choose one, and press Estimate viewpoint."
)


class BonesSection(Section):
    TITLE = "Bones and regions"

    def build(self) -> None:
        self.selector = Selector(
            self.logic, self.runner, "region", "With None, the whole CT.", REGION_CLASSES
        )
        self.bones = Controls.Table(
            ["Bone", "Verdict", "Confidence"], "Click one to see it.", self.valueSlot(self._show)
        )
        self.joints = Controls.Table(
            ["Fixed", "Moving", "Degrees", "Verdict"],
            'The turn since the CT. The table "Joint angles" has its parts about each axis.',
        )
        self.form.addRow(Controls.note(_EXPLANATION))
        self.form.addRow("Region", self.selector.widget)
        self.form.addRow(self.bones.widget)
        self.form.addRow(self.joints.widget)

    def refresh(self) -> None:
        bone = self.logic.parameters.shownBone
        results = self.logic.solution.results() if bone and self.logic.display.showsResult else {}
        if results and self.logic.doubt:
            self.bones.show([[name, "", ""] for name in results], list(results).index(bone))
            self.joints.show([])
            return
        rows = [[name, result.verdict, f"{result.confidence:.2f}"] for name, result in results.items()]
        self.bones.show(rows, list(results).index(bone) if bone in results else None)
        self.joints.show([[j.fixed, j.moving, f"{j.degrees:.1f}", j.verdict] for j in joints(results)])

    def _show(self, row: int) -> None:
        self.logic.solution.show(list(self.logic.solution.results())[row])
