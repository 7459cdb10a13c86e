"""Making nodes as Slicer's own loaders and modules do, and looking at them."""

import numpy as np
import SimpleITK as sitk
import slicer
import vtk
from vtk.util import numpy_support


def add_transform(matrix, *children):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(node, np.asarray(matrix, dtype=float))
    for child in children:
        child.SetAndObserveTransformNodeID(node.GetID())
    return node


def add_warp(displacements, origin, spacing, child):
    """A grid transform that takes each world point to the child's frame by RAS displacements [k, j, i, 3]."""
    grid = vtk.vtkImageData()
    grid.SetDimensions(displacements.shape[2::-1])
    grid.SetOrigin(origin)
    grid.SetSpacing(spacing)
    grid.GetPointData().SetScalars(numpy_support.numpy_to_vtk(displacements.reshape(-1, 3), deep=True))
    transform = slicer.vtkOrientedGridTransform()
    transform.SetDisplacementGridData(grid)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLGridTransformNode")
    node.SetAndObserveTransformFromParent(transform)
    child.SetAndObserveTransformNodeID(node.GetID())
    return node


def load_picture(path):
    """slicer-core reads no pictures, so this does what Slicer does, through the same ITK readers."""
    image = sitk.ReadImage(path)
    kind = (
        "vtkMRMLVectorVolumeNode" if image.GetNumberOfComponentsPerPixel() > 1 else "vtkMRMLScalarVolumeNode"
    )
    placement = np.diag([*np.negative(image.GetSpacing()), 1, 1])
    node = slicer.util.addVolumeFromArray(sitk.GetArrayFromImage(image)[None], placement, path.stem, kind)
    node.AddDefaultStorageNode(str(path))
    return node


def load_volume(path):
    """NRRD, NIfTI or MetaImage, through Slicer's own reader."""
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", path.stem)
    node.AddDefaultStorageNode(str(path))
    assert node.GetStorageNode().ReadData(node)
    return node


def ijk_to_ras(node):
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def pixels(node):
    return slicer.util.arrayFromVolume(node)[0].copy()


def node_ids():
    return {node.GetID() for node in slicer.mrmlScene.GetNodes()}
