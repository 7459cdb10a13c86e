"""What the views show: the live DRR while it is on, and otherwise the result."""

from ViewpointEstimationLib.logic.Classifiers import Classifiers
from ViewpointEstimationLib.logic.CtInput import CtInput
from ViewpointEstimationLib.logic.Layout import DRR_VIEW, XRAY_VIEW
from ViewpointEstimationLib.logic.Models import drawBones
from ViewpointEstimationLib.logic.Outputs import Outputs
from ViewpointEstimationLib.logic.Parameters import Parameters
from ViewpointEstimationLib.logic.Points import POINT_ROLES
from ViewpointEstimationLib.logic.Pose import Pose
from ViewpointEstimationLib.logic.RadiographInput import RadiographInput
from ViewpointEstimationLib.logic.Redraw import Redraw
from ViewpointEstimationLib.logic.SliceView import SliceView
from ViewpointEstimationLib.logic.Transforms import showHandles

_LAYER_ROLES = {"edges": "overlay", "checkerboard": "overlay", "blend": "drr"}


class Display:
    def __init__(
        self,
        parameters: Parameters,
        outputs: Outputs,
        ct: CtInput,
        radiographs: RadiographInput,
        pose: Pose,
        classifiers: Classifiers,
    ) -> None:
        self._parameters, self._outputs, self._ct, self._pose = parameters, outputs, ct, pose
        self._radiographs, self._classifiers = radiographs, classifiers
        self._xrayView, self._drrView = SliceView(XRAY_VIEW), SliceView(DRR_VIEW)
        self._bones, self._visibility = Redraw(), Redraw()

    @property
    def showsResult(self) -> bool:
        """Not while the live DRR or the points are on, nor once another CT or X-ray is selected."""
        parameters = self._parameters
        isCovered = parameters.live or parameters.showsPoints
        return self._pose.result is not None and not isCovered and self.resultIsOfSelection

    @property
    def resultIsOfSelection(self) -> bool:
        parameters = self._parameters
        return parameters.ct is parameters.resultCt and parameters.radiograph is parameters.resultRadiograph

    def release(self) -> None:
        self._bones.forget()
        self._visibility.forget()
        self._xrayView.release()
        self._drrView.release()

    def draw(self, coarse: bool) -> None:
        parameters, outputs, showsResult = self._parameters, self._outputs, self.showsResult
        showsPoints = parameters.showsPoints and parameters.ct is not None
        showsBones = parameters.showBones and (parameters.live or showsResult or showsPoints)
        if not showsBones:
            self._bones.forget()
        elif self._bones.isDue((ct := self._ct.estimator(parameters.ct, hurry=coarse).ct,)):
            drawBones(outputs.make("bones"), ct)
        armHandles = parameters.live and not parameters.followsViewCamera
        poseHandles = showsResult and parameters.showPoseHandles
        showsSphere = parameters.showSphere and not (parameters.live or showsPoints)
        visible = {
            "bones": showsBones,
            "liveBeam": armHandles,
            "sphere": showsSphere and self._classifiers.answer is not None,
            **dict.fromkeys(("beam", "viewBeam"), showsResult),
            **dict.fromkeys(POINT_ROLES, showsPoints),
        }
        # Only on a change, so that what the user hides or shows elsewhere in Slicer stays so.
        if self._visibility.isDue((visible, poseHandles, [outputs.nodes(role) for role in visible])):
            for role, isVisible in visible.items():
                outputs.setVisible(role, isVisible)
            showHandles(outputs["cArm"], armHandles)
            showHandles(outputs["radiographToCt"], poseHandles)
        self._fillSliceViews()

    def followImages(self) -> None:
        """Quick enough for every event. A view that lagged behind its moving image would flicker."""
        self._xrayView.follow()
        self._drrView.follow()

    def _fillSliceViews(self) -> None:
        parameters, outputs = self._parameters, self._outputs
        if self.showsResult:
            role = _LAYER_ROLES.get(parameters.overlay)
            opacity = 1.0 if parameters.overlay == "checkerboard" else parameters.overlayPercent / 100
            self._xrayView.show(outputs["xray"], layer=role and outputs[role], opacity=opacity, in3d=True)
            self._drrView.show(outputs["drr"])
            return
        radiograph = parameters.radiograph
        self._xrayView.show(radiograph, frame=self._radiographs.frame(radiograph) if radiograph else 0)
        self._drrView.show(outputs["liveDrr"] if parameters.live else None, in3d=True)
