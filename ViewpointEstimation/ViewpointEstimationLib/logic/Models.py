"""The surfaces in the 3D view: the beam, the bones that it passes through, and the sphere of viewpoints."""

import numpy as np
import slicer
import vtk
from scipy import ndimage
from scipy.spatial.transform import Rotation
from vtk.util import numpy_support

from ViewpointEstimationLib.logic.DrrEngine import meanSide
from ViewpointEstimationLib.logic.Images import rasFromPixel
from ViewpointEstimationLib.logic.Parameters import Node
from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import Volume, transform_points
from xraypose.io.classification import Classification
from xraypose.render.pyramid import Pyramid

_BEAM_COLOUR, _BONE_COLOUR = (1.0, 0.85, 0.3), (0.95, 0.92, 0.82)
# Point 0 is the source, 1 to 4 are the detector's corners, and 5 is where the central ray lands.
_BEAM_LINES = ((0, 1), (0, 2), (0, 3), (0, 4), (0, 5), (1, 2, 3, 4, 1))
_BONE_HU = 180
_BONE_VOXELS_ACROSS, _BONE_BLUR_VOXELS = 120, 0.6
_SPHERE_RADIUS_MM, _SPHERE_DIVISIONS, _SPHERE_BLUR_DEGREES = 150.0, 96, 8.0
_SPHERE_CLASSES = 500
# Nearly clear where the source is unlikely, so that the bones and the far side show through.
_HEAT_STOPS, _HEAT_RGBA = (0, 0.3, 1), ((255, 255, 255, 45), (255, 215, 60, 190), (220, 20, 20, 255))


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


def drawSphere(node: Node, found: Classification, ct: Volume | None) -> None:
    """Round the patient, and hottest on the side where the source most likely stood, whatever the roll."""
    sphere = vtk.vtkSphereSource()
    sphere.SetCenter(ct.centre.tolist() if ct else (0, 0, 0))
    sphere.SetRadius(0.7 * meanSide(ct) if ct else _SPHERE_RADIUS_MM)
    sphere.SetThetaResolution(_SPHERE_DIVISIONS)
    sphere.SetPhiResolution(_SPHERE_DIVISIONS // 2)
    sphere.Update()
    mesh, likeliest = sphere.GetOutput(), np.argsort(found.probabilities)[-_SPHERE_CLASSES:]
    towardsSource = -Rotation.from_quat(found.quaternions[likeliest]).as_matrix()[:, 2]
    cosines = numpy_support.vtk_to_numpy(mesh.GetPointData().GetNormals()) @ towardsSource.T
    near = np.exp((cosines - 1) / np.radians(_SPHERE_BLUR_DEGREES) ** 2) @ found.probabilities[likeliest]
    rgba = [np.interp(near / near.max(), _HEAT_STOPS, channel) for channel in np.transpose(_HEAT_RGBA)]
    for name, values in (("Probability", near), ("Colour", np.column_stack(rgba).astype(np.uint8))):
        array = numpy_support.numpy_to_vtk(values, deep=True)
        array.SetName(name)
        mesh.GetPointData().AddArray(array)
    if display := _setMesh(node, mesh, _BEAM_COLOUR):
        display.SetActiveScalar("Colour", vtk.vtkAssignAttribute.POINT_DATA)
        display.SetScalarRangeFlag(display.UseDirectMapping)
        display.SetScalarVisibility(True)
        display.SetAmbient(0.3)
        display.SetOpacity(0.9)


def _setMesh(node: Node, mesh: vtk.vtkPolyData, colour: tuple[float, float, float]) -> Node:
    """Returns the display node if it is new. An old one keeps the look that the user gave it."""
    node.SetAndObservePolyData(mesh)
    if node.GetDisplayNode():
        return None
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetColor(colour)
    return node.GetDisplayNode()
