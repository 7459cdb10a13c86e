"""Points that the user marks on both the X-ray and the CT."""

import numpy as np
import slicer

from ViewpointEstimationLib.logic.CameraNodes import lookAtNode
from ViewpointEstimationLib.logic.Images import parentFromIjk, worldBounds
from ViewpointEstimationLib.logic.Layout import (
    CT_VIEWS,
    POINTS_LAYOUT_ID,
    THREE_D_VIEW,
    XRAY_VIEW,
    showLayout,
    sliceNodes,
)
from ViewpointEstimationLib.logic.Outputs import Outputs
from ViewpointEstimationLib.logic.Parameters import Node, Parameters
from ViewpointEstimationLib.logic.ParentTransform import ParentTransform
from ViewpointEstimationLib.logic.RadiographInput import RadiographInput
from xraypose.errors import InputError
from xraypose.geometry.volume import transform_points

POINT_ROLES = ("xrayPoints", "ctPoints")

_OFF_PLANE_MM = 1.0


def placedPoints(node: Node) -> np.ndarray:
    """In the world, (n, 3). The point that follows the mouse is not among them."""
    if node is None:
        return np.zeros((0, 3))
    points = slicer.util.arrayFromMarkupsControlPoints(node, world=True)
    return points[
        [node.GetNthControlPointPositionStatus(n) == node.PositionDefined for n in range(len(points))]
    ]


class Points:
    def __init__(self, parameters: Parameters, outputs: Outputs, radiographs: RadiographInput) -> None:
        self._parameters, self._outputs, self._radiographs = parameters, outputs, radiographs

    def place(self, role: str) -> None:
        """Show the X-ray beside the CT, and let each click add a point to one of `POINT_ROLES`."""
        if self._parameters.ct is None or self._parameters.radiograph is None:
            raise InputError("choose a CT and an X-ray first")
        showLayout(POINTS_LAYOUT_ID)
        if not self._parameters.showsPoints:
            _showCt(self._parameters.ct)
        self._parameters.live, self._parameters.showsPoints = False, True
        if role == "xrayPoints":
            self._parameters.markedRadiograph = self._parameters.radiograph
        node, find = self._outputs.make(role), slicer.mrmlScene.GetSingletonNode
        node.SetControlPointLabelFormat("%d")
        node.CreateDefaultDisplayNodes()
        views = [find(name, "vtkMRMLSliceNode") for name in (CT_VIEWS if role == "ctPoints" else [XRAY_VIEW])]
        views += [find(THREE_D_VIEW, "vtkMRMLViewNode")] * (role == "ctPoints")
        for view in filter(None, views):
            node.GetDisplayNode().AddViewNodeID(view.GetID())
        selection = slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSelectionNode")
        selection.SetReferenceActivePlaceNodeClassName(node.GetClassName())
        selection.SetActivePlaceNodeID(node.GetID())
        _interaction().SwitchToPersistentPlaceMode()

    def hide(self) -> None:
        if self._parameters.showsPoints:
            self._parameters.showsPoints = False
            _interaction().SwitchToViewTransformMode()

    def clear(self) -> None:
        self.hide()
        self._parameters.markedRadiograph = None
        for role in POINT_ROLES:
            self._outputs.remove(role)

    def matches(self, xrayPoints: Node, ctPoints: Node) -> tuple[np.ndarray, np.ndarray]:
        """The selected X-ray's (column, row) and the CT's RAS, paired in the order of the two lists."""
        onXray, onCt = placedPoints(xrayPoints), placedPoints(ctPoints)
        if not 3 <= len(onXray) == len(onCt):
            raise InputError(
                f"mark three or more matching points; the X-ray has {len(onXray)} and the CT {len(onCt)}"
            )
        node, parent = (
            self._parameters.radiograph,
            ParentTransform(self._parameters.radiograph, self._outputs),
        )
        if not parent.isLinear:
            raise InputError("harden the X-ray's non-linear transform before you mark points on it")
        ijk = transform_points(np.linalg.inv(parent.ignored @ parent.matrix @ parentFromIjk(node)), onXray)
        size = np.array(node.GetImageData().GetDimensions()[:2])
        isOff = (np.abs(ijk[:, :2] - (size - 1) / 2) > size / 2).any(axis=1)
        isOff |= np.abs(ijk[:, 2] - self._radiographs.frame(node)) * node.GetSpacing()[2] > _OFF_PLANE_MM
        if isOff.any():
            raise InputError(f"point {isOff.argmax() + 1} of the X-ray's does not lie on the X-ray")
        ignored = ParentTransform(self._parameters.ct, self._outputs).ignored
        return ijk[:, :2], transform_points(np.linalg.inv(ignored), onCt)


def _showCt(ct: Node) -> None:
    """A slice view that shows the CT already stays where the user has put it."""
    lookAtNode(ct, np.array([0, -1.0, 0]))
    low, high = worldBounds(ct)
    for sliceNode, layers in map(sliceNodes, CT_VIEWS):
        if sliceNode and layers and layers.GetBackgroundVolumeID() != ct.GetID():
            layers.SetBackgroundVolumeID(ct.GetID())
            sliceNode.JumpSliceByCentering(*(low + high) / 2)
            width, height, _ = sliceNode.GetDimensions()
            millimetres = max(high - low) / min(width, height)
            sliceNode.SetFieldOfView(width * millimetres, height * millimetres, sliceNode.GetFieldOfView()[2])


def _interaction() -> Node:
    return slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLInteractionNode")
