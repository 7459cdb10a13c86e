"""A slice view that shows one flat image squarely, wherever in space that image stands."""

import numpy as np
import slicer

from ViewpointEstimationLib.logic.Images import parentFromIjk
from ViewpointEstimationLib.logic.Layout import sliceNodes
from ViewpointEstimationLib.logic.Parameters import Node
from ViewpointEstimationLib.logic.Redraw import Redraw
from ViewpointEstimationLib.logic.Transforms import rigid
from xraypose.geometry.volume import transform_points

_PIXELS_IN_3D = 512


class SliceView:
    """Does nothing while the layout has not made the view."""

    def __init__(self, layoutName: str) -> None:
        self._layoutName, self._frame = layoutName, 0
        self._fit, self._standing = Redraw(), Redraw()

    def show(
        self, image: Node, *, frame: int = 0, layer: Node = None, opacity: float = 0, in3d: bool = False
    ) -> None:
        sliceNode, layers = sliceNodes(self._layoutName)
        if sliceNode is None or layers is None:
            return
        layers.SetDoPropagateVolumeSelection(False)
        layers.SetBackgroundVolumeID(image and image.GetID())
        layers.SetForegroundVolumeID(layer and layer.GetID())
        layers.SetForegroundOpacity(opacity)
        if self._standing.isDue((image, in3d)):
            sliceNode.SetSliceVisible(in3d and image is not None)
        if image is None:
            self._fit.forget()
        self._frame = frame
        self.follow()

    def release(self) -> None:
        self._fit.forget()
        self._standing.forget()

    def follow(self) -> None:
        """Move with the image that is shown."""
        sliceNode, layers = sliceNodes(self._layoutName)
        image = layers and slicer.mrmlScene.GetNodeByID(layers.GetBackgroundVolumeID() or "")
        if sliceNode is not None and image is not None and image.GetImageData() is not None:
            self._face(sliceNode, image, self._frame)

    def _face(self, sliceNode: Node, image: Node, frame: int) -> None:
        """Columns run to the right and rows down. The user's zoom and pan last until the image changes."""
        rasFromIjk, parent = parentFromIjk(image), image.GetParentTransformNode()
        if parent is not None and parent.IsTransformToWorldLinear():
            rasFromIjk = slicer.util.arrayFromTransformMatrix(parent, toWorld=True) @ rasFromIjk
        columns, rows, _ = image.GetImageData().GetDimensions()
        dx, dy = np.linalg.norm(rasFromIjk[:3, :2], axis=0)
        right, up = rasFromIjk[:3, 0] / dx, -rasFromIjk[:3, 1] / dy
        middle = transform_points(rasFromIjk, np.array([(columns - 1) / 2, (rows - 1) / 2, frame]))
        rasFromSlice = rigid(np.column_stack([right, up, np.cross(right, up)]), middle)
        if not np.allclose(slicer.util.arrayFromVTKMatrix(sliceNode.GetSliceToRAS()), rasFromSlice, 0, 1e-6):
            sliceNode.GetSliceToRAS().DeepCopy(slicer.util.vtkMatrixFromArray(rasFromSlice))
            sliceNode.UpdateMatrices()
        width, height, _ = sliceNode.GetDimensions()
        if self._fit.isDue((image, round(columns * dx), round(rows * dy), width, height)):
            # In 3D the whole image is shown, however the view is zoomed.
            sliceNode.SetSliceResolutionMode(slicer.vtkMRMLSliceNode.SliceResolutionCustom)
            sliceNode.SetUVWExtentsAndDimensions(
                (columns * dx, rows * dy, 1), (_PIXELS_IN_3D, _PIXELS_IN_3D, 1)
            )
            sliceNode.SetUVWOrigin(0, 0, 0)
            millimetres = max(columns * dx / width, rows * dy / height)
            sliceNode.SetXYZOrigin(0, 0, 0)
            sliceNode.SetFieldOfView(width * millimetres, height * millimetres, sliceNode.GetFieldOfView()[2])
