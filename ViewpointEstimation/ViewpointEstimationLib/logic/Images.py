"""Arrays into volume nodes, and where a volume node's voxels lie."""

import numpy as np
import slicer
import vtk

from ViewpointEstimationLib.logic.Parameters import Node
from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import RAS_FROM_LPS

_WINDOW_SAMPLES_ACROSS = 64


def voxelsOf(node: Node) -> np.ndarray:
    """The node's own array, [k, j, i] or [k, j, i, channel]. It is not a copy."""
    if node.GetImageData() is None or node.GetImageData().GetPointData().GetScalars() is None:
        raise InputError("this volume is empty")
    return slicer.util.arrayFromVolume(node)


def contentKey(node: Node) -> tuple:
    """Differs whenever the node's voxels or their placement under its parent have changed."""
    image = node.GetImageData()
    return node.GetID(), image and image.GetMTime(), parentFromIjk(node).tobytes()


def parentFromIjk(node: Node) -> np.ndarray:
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def worldBounds(node: Node) -> np.ndarray:
    """The lowest and the highest corner of a volume or a model, (2, 3)."""
    bounds = [0.0] * 6
    node.GetRASBounds(bounds)
    return np.reshape(bounds, (3, 2)).T


def flatFromIjk(pixelSpacing: tuple[float, float]) -> np.ndarray:
    """How Slicer places a radiograph that it loads: upright in the axial plane, its first pixel at 0."""
    return RAS_FROM_LPS @ np.diag([*pixelSpacing, 1.0, 1.0])


def flatFromRas(camera: Camera) -> np.ndarray:
    """Rigid, from the CT's space to the frame of `flatFromIjk`."""
    return RAS_FROM_LPS @ camera.radiograph_from_ras


def rasFromPixel(camera: Camera) -> np.ndarray:
    """From (column, row, 0) to its place on the detector, in the CT's space."""
    return np.linalg.inv(flatFromRas(camera)) @ flatFromIjk(camera.pixel_spacing)


def setVoxels(node: Node, voxels: np.ndarray, placement: np.ndarray, parent: Node = None) -> None:
    """Fill a volume node from [row, column] or [k, j, i]. `placement` takes ijk to the parent's frame."""
    with slicer.util.NodeModify(node):
        node.SetAndObserveTransformNodeID(parent.GetID() if parent else None)
        node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(placement.round(12)))
        # Given two axes, Slicer would turn the values into doubles.
        slicer.util.updateVolumeFromArray(node, voxels.reshape(-1, *voxels.shape[-2:]))
        node.GetImageData().Modified()
    node.CreateDefaultDisplayNodes()


def setPicture(node: Node, pixels: np.ndarray, placement: np.ndarray, parent: Node = None) -> None:
    """`setVoxels` for an X-ray or a DRR, with a window that suits it."""
    if node.GetDisplayNode():
        # Slicer's own window would take a histogram of every frame of a drag.
        node.GetDisplayNode().SetAutoWindowLevel(False)
    setVoxels(node, pixels, placement, parent)
    step = max(1, min(pixels.shape[-2:]) // _WINDOW_SAMPLES_ACROSS)
    sample = pixels[..., ::step, ::step]
    # The lowest value is that of air or of the collimator, and would take up the range.
    shown = sample[sample > sample.min()]
    low, high = np.percentile(shown, [0.5, 99.5]) if shown.size else (0, 0)
    node.GetDisplayNode().SetAutoWindowLevel(False)
    node.GetDisplayNode().SetWindowLevelMinMax(float(low), float(high if high > low else low + 1))
