"""All that the last solve gave: a result for each bone, in each view or frame. `Pose` shows one of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import slicer

from ViewpointEstimationLib.logic.Basis import SAME_WITHIN_MM, Basis, Numbers, firstChange
from ViewpointEstimationLib.logic.Outputs import Outputs
from ViewpointEstimationLib.logic.Parameters import Node, Parameters
from ViewpointEstimationLib.logic.Pose import Pose
from ViewpointEstimationLib.logic.RadiographInput import RadiographInput
from ViewpointEstimationLib.logic.RadiographSource import sequenceFrame, showFrame
from ViewpointEstimationLib.logic.SolutionNodes import drawBoneTransforms, drawJoints, drawViews
from xraypose.errors import InputError
from xraypose.geometry.volume import Volume
from xraypose.io.result import Result
from xraypose.io.result_files import result_from_json, result_to_json

WHOLE_CT = ""
"""The name of the one bone, when no region is chosen."""

Results = dict[str, Result]
"""By bone."""


class Image(NamedTuple):
    """One view or frame. A blank frame has no results."""

    results: Results
    fingerprint: int


class Solution:
    def __init__(
        self, parameters: Parameters, outputs: Outputs, radiographs: RadiographInput, pose: Pose
    ) -> None:
        self._parameters, self._outputs = parameters, outputs
        self._radiographs, self._pose = radiographs, pose
        self.basis = Basis(outputs, radiographs)

    def __len__(self) -> int:
        """The number of images: the views of the first frame, then those of the next, and so on."""
        return self._parameters.resultImageCount if self._parameters.resultCt else 0

    def results(self, image: int | None = None) -> Results:
        """In one view or frame; by default, the one that is shown."""
        stored = self._stored(self._parameters.shownImage if image is None else image)
        return {bone: result_from_json(content) for bone, content in stored["results"].items()}

    @property
    def views(self) -> list[Node]:
        """The X-rays or runs, with None for one that was deleted."""
        node = self._parameters.node
        return [node.GetNodeReference(f"resultView{view}") for view in range(self._viewCount)]

    @property
    def frame(self) -> int:
        """The one that is shown; 0 unless a run was tracked."""
        return self._parameters.shownImage // self._viewCount

    @property
    def changedInput(self) -> str:
        """The name of something other than the shown X-ray that is not as it was solved, or nothing."""
        parameters, views = self._parameters, self.views
        now = self.basis.of(parameters.resultCt, views, parameters.resultRegion)
        for index, view in enumerate([] if parameters.resultIsRun else views):
            isOther = view is not None and index != parameters.shownImage
            if isOther and self._radiographs.fingerprint(view) != self._stored(index)["fingerprint"]:
                return f"View {index + 1}"
        return firstChange(parameters.resultBasis, now)

    def frames(self, view: int) -> list[Results]:
        """One view's results in every frame."""
        return [self.results(image) for image in range(view, len(self), self._viewCount)]

    def keep(
        self,
        images: Sequence[Image],
        ctNode: Node,
        ct: Volume,
        views: Sequence[Node],
        region: Node,
        basis: Numbers,
        isRun: bool,
    ) -> None:
        parameters = self._parameters
        with slicer.util.NodeModify(parameters.node):
            for index in range(len(images), parameters.resultImageCount):
                parameters.node.UnsetParameter(f"image{index}")
            for index, image in enumerate(images):
                self._store(index, image)
            for index, view in enumerate(views):
                parameters.node.SetNodeReferenceID(f"resultView{index}", view.GetID())
            parameters.resultImageCount, parameters.resultIsRun = len(images), isRun
            parameters.resultRunViewCount = len(views)
            parameters.resultCt, parameters.resultRegion = ctNode, region
            parameters.resultCtCorners, parameters.resultBasis = ct.corners.tolist(), basis
            parameters.shownImage = self._selectedImage() or 0
        self._drawJoints()
        self.show()

    def canAmend(self, ct: Volume) -> bool:
        """Whether the shown bone's pose can be found again while the other bones and frames keep theirs."""
        parameters = self._parameters
        return (
            self._pose.result is not None
            and (parameters.resultIsRun or len(self) == 1)
            and None not in self.views
            and (parameters.ct, parameters.region) == (parameters.resultCt, parameters.resultRegion)
            and self._selectedImage() == parameters.shownImage
            and self._radiographs.fingerprint(parameters.radiograph) == parameters.resultFingerprint
            and np.allclose(ct.corners, np.array(parameters.resultCtCorners), 0, SAME_WITHIN_MM)
            and not self.changedInput
        )

    def amend(self, results: Sequence[Result]) -> None:
        """Replace the shown bone's result in each view of the shown frame."""
        for image, result in enumerate(results, self.frame * self._viewCount):
            amended = self.results(image) | {self._parameters.shownBone: result}
            self._store(image, Image(amended, self._stored(image)["fingerprint"]))
        self._drawJoints()
        self.show()

    def show(self, bone: str | None = None) -> None:
        """Put one bone's result in the pose's nodes. To see another view or frame, select that."""
        parameters, results, views = self._parameters, self.results(), self.views
        if bone is not None and bone not in results:
            raise InputError(f"there is no result for {bone!r}")
        node = views[parameters.shownImage % len(views)]
        if parameters.resultIsRun and len(views) > 1:
            showFrame(views, self.frame)
        if not results or node is None:
            parameters.result = None
            return
        bone = parameters.shownBone if bone is None else bone
        parameters.shownBone = bone = bone if bone in results else next(iter(results))
        parameters.resultFingerprint = self._stored(parameters.shownImage)["fingerprint"]
        self._pose.publish(results[bone], node, self._radiographs.radiograph(node))
        drawBoneTransforms(self._outputs, {} if WHOLE_CT in results else results)
        together = enumerate(views if len(views) > 1 else [], self.frame * len(views))
        drawViews(self._outputs, [(view, self.results(index)[bone]) for index, view in together if view])

    def followSelection(self) -> None:
        """Show the result of the view or the frame that is now selected, if it has one."""
        if len(self) > 1 and (image := self._selectedImage()) not in (None, self._parameters.shownImage):
            self._parameters.shownImage = image or 0
            self.show()

    @property
    def _viewCount(self) -> int:
        return self._parameters.resultRunViewCount if self._parameters.resultIsRun else len(self)

    def _selectedImage(self) -> int | None:
        node, views = self._parameters.radiograph, self.views
        if node is None or node not in views:
            return None
        if not self._parameters.resultIsRun:
            return views.index(node)
        shown = sequenceFrame(node)
        image = shown[1] * len(views) + views.index(node) if shown else len(self)
        return image if image < len(self) else None

    def _drawJoints(self) -> None:
        """Views that were solved together share their joints."""
        drawJoints(self._outputs, self.frames(0), self._parameters.resultIsRun)

    def _store(self, index: int, image: Image) -> None:
        results = {bone: result_to_json(result) for bone, result in image.results.items()}
        self._parameters.write(f"image{index}", {"results": results, "fingerprint": image.fingerprint})

    def _stored(self, index: int) -> dict:
        return self._parameters.read(f"image{index}", {"results": {}, "fingerprint": 0})
