"""The surfaces in the 3D view: the beam, and the bones that it passes through."""

import numpy as np
import slicer
import vtk
from scipy import ndimage
from vtk.util import numpy_support

from ViewpointEstimationLib.logic.DrrEngine import meanSide
from ViewpointEstimationLib.logic.Images import rasFromPixel
from ViewpointEstimationLib.logic.Parameters import Node
from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import Volume, transform_points
from xraypose.render.pyramid import Pyramid

_BEAM_COLOUR, _BONE_COLOUR = (1.0, 0.85, 0.3), (0.95, 0.92, 0.82)
# Point 0 is the source, 1 to 4 are the detector's corners, and 5 is where the central ray lands.
_BEAM_LINES = ((0, 1), (0, 2), (0, 3), (0, 4), (0, 5), (1, 2, 3, 4, 1))
_BONE_HU = 180
_BONE_VOXELS_ACROSS, _BONE_BLUR_VOXELS = 120, 0.6


def drawBeam(node: Node, camera: Camera, parent: Node, parentFromRas: np.ndarray) -> None:
    """The edges of the beam and its central ray, in the frame of the transform that carries them."""
    right, bottom = np.subtract(camera.image_size, 0.5)
    pixels = [(-0.5, -0.5), (right, -0.5), (right, bottom), (-0.5, bottom), camera.principal_point]
    onDetector = transform_points(rasFromPixel(camera), np.pad(pixels, ((0, 0), (0, 1))))
    points, lines, beam = vtk.vtkPoints(), vtk.vtkCellArray(), vtk.vtkPolyData()
    for point in transform_points(parentFromRas, np.vstack([camera.source, onDetector])):
        points.InsertNextPoint(point.tolist())
    for line in _BEAM_LINES:
        lines.InsertNextCell(len(line), line)
    beam.SetPoints(points)
    beam.SetLines(lines)
    node.SetAndObserveTransformNodeID(parent.GetID())
    if display := _setMesh(node, beam, _BEAM_COLOUR):
        display.SetLineWidth(2)
        display.SetLighting(False)


def drawBones(node: Node, ct: Volume) -> None:
    """A rough surface, to show where the CT is without adding a volume rendering to the user's node."""
    pyramid = Pyramid(ct, lambda hu: hu.astype(np.float32))
    coarse = pyramid[pyramid.level_for(meanSide(ct) / _BONE_VOXELS_ACROSS)]
    smooth = ndimage.gaussian_filter(coarse.voxels, _BONE_BLUR_VOXELS)
    image = vtk.vtkImageData()
    image.SetDimensions(coarse.size.tolist())
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(smooth.ravel(), deep=True))
    surface = vtk.vtkFlyingEdges3D()
    surface.SetInputData(image)
    surface.SetValue(0, _BONE_HU)
    surface.ComputeScalarsOff()
    surface.Update()
    rasFromIjk = vtk.vtkTransform()
    rasFromIjk.SetMatrix(slicer.util.vtkMatrixFromArray(coarse.ras_from_ijk))
    bones = vtk.vtkPolyData()
    if surface.GetOutput().GetNumberOfPoints():
        placed = vtk.vtkTransformPolyDataFilter()
        placed.SetInputData(surface.GetOutput())
        placed.SetTransform(rasFromIjk)
        # Normals point the way of the triangles' winding, which a left-handed grid turns over.
        turned = vtk.vtkReverseSense()
        turned.SetInputConnection(placed.GetOutputPort())
        turned.SetReverseCells(bool(np.linalg.det(coarse.ras_from_ijk) < 0))
        turned.Update()
        bones = turned.GetOutput()
    _setMesh(node, bones, _BONE_COLOUR)


def _setMesh(node: Node, mesh: vtk.vtkPolyData, colour: tuple[float, float, float]) -> Node:
    """Returns the display node if it is new. An old one keeps the look that the user gave it."""
    node.SetAndObservePolyData(mesh)
    if node.GetDisplayNode():
        return None
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetColor(colour)
    return node.GetDisplayNode()
