"""The transforms above an input volume: a matrix if they are linear, and resampling if they are not."""

import numpy as np
import slicer
import vtk
from scipy.spatial.transform import Rotation
from vtk.util import numpy_support

from ViewpointEstimationLib.logic.Outputs import Outputs
from ViewpointEstimationLib.logic.Parameters import Node
from ViewpointEstimationLib.logic.Transforms import rigid
from xraypose.geometry.volume import transform_points
from xraypose.threads import Progress, ignore_progress

_PROBES_PER_AXIS = 9


class ParentTransform:
    """From a node's frame to the world.

    The chain stops short of the module's own transforms. They depend on the inputs, so an input that the
    user has put under one of them would otherwise move with every estimate.
    """

    def __init__(self, node: Node, outputs: Outputs) -> None:
        self._first = self._stop = node.GetParentTransformNode()
        self._chain = []
        while self._stop is not None and self._stop not in outputs:
            self._chain.append(self._stop)
            self._stop = self._stop.GetParentTransformNode()
        self.isLinear = all(link.IsLinear() for link in self._chain)

    @property
    def key(self) -> tuple:
        """Differs whenever the transform has changed."""
        if self.isLinear:
            return (self.matrix.tobytes(),)
        return tuple((link.GetID(), link.GetTransformToParent().GetMTime()) for link in self._chain)

    @property
    def matrix(self) -> np.ndarray:
        """Only if `isLinear`."""
        worldFromNode = np.eye(4)
        for link in self._chain:
            worldFromNode = slicer.util.arrayFromTransformMatrix(link) @ worldFromNode
        return worldFromNode

    @property
    def ignored(self) -> np.ndarray:
        """The rest of the chain, which takes the node to where it is shown."""
        return slicer.util.arrayFromTransformMatrix(self._stop, toWorld=True) if self._stop else np.eye(4)

    def moved(self, points: np.ndarray) -> np.ndarray:
        worldFromNode = self._between(self._first, self._stop)
        return np.array([worldFromNode.TransformPoint(point) for point in points.tolist()])

    def resampled(
        self,
        voxels: np.ndarray,
        nodeFromIjk: np.ndarray,
        background: float,
        *,
        grow: bool,
        progress: Progress = ignore_progress,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The voxels [k, j, i] as they lie in the world, and their world-from-ijk matrix.

        The new grid is the old one, moved rigidly to where the transform takes it. With `grow`, it is also
        widened to hold all that is bent out of it.
        """
        size = np.array(voxels.shape[::-1])
        axes = np.meshgrid(*(np.linspace(0, count - 1, _PROBES_PER_AXIS) for count in size))
        before = transform_points(nodeFromIjk, np.stack(axes, axis=-1).reshape(-1, 3))
        after = self.moved(before)
        turn = Rotation.align_vectors(after - after.mean(axis=0), before - before.mean(axis=0))[0].as_matrix()
        worldFromNew = rigid(turn, after.mean(axis=0) - turn @ before.mean(axis=0)) @ nodeFromIjk
        if grow:
            reach = transform_points(np.linalg.inv(worldFromNew), after).round(3)
            first = np.floor(reach.min(axis=0))
            size = (np.ceil(reach.max(axis=0)) - first + 1).astype(int)
            worldFromNew = worldFromNew @ rigid(np.eye(3), first)

        oldFromNew = vtk.vtkGeneralTransform()
        oldFromNew.Concatenate(np.linalg.inv(nodeFromIjk).ravel().tolist())
        oldFromNew.Concatenate(self._between(self._stop, self._first))
        oldFromNew.Concatenate(worldFromNew.ravel().tolist())
        return _resliced(voxels, oldFromNew, size, background, progress), worldFromNew

    @staticmethod
    def _between(source: Node, target: Node) -> vtk.vtkGeneralTransform:
        transform = vtk.vtkGeneralTransform()
        slicer.vtkMRMLTransformNode.GetTransformBetweenNodes(source, target, transform)
        return transform


def _resliced(
    voxels: np.ndarray,
    oldFromNew: vtk.vtkGeneralTransform,
    size: np.ndarray,
    background: float,
    progress: Progress,
) -> np.ndarray:
    """One slice at a time, because VTK holds the interpreter while it works."""
    image = vtk.vtkImageData()
    image.SetDimensions(voxels.shape[::-1])
    image.GetPointData().SetScalars(numpy_support.numpy_to_vtk(voxels.ravel()))
    reslice = vtk.vtkImageReslice()
    reslice.SetInputData(image)
    reslice.SetResliceTransform(oldFromNew)
    reslice.SetInterpolationModeToLinear()
    reslice.SetBackgroundLevel(background)
    reslice.SetOutputOrigin(0, 0, 0)
    reslice.SetOutputSpacing(1, 1, 1)
    columns, rows, count = size.tolist()
    result = np.empty((count, rows, columns), voxels.dtype)
    for k in range(count):
        progress(k / count, "Resampling through the parent transform")
        reslice.SetOutputExtent(0, columns - 1, 0, rows - 1, k, k)
        reslice.UpdateWholeExtent()
        plane = numpy_support.vtk_to_numpy(reslice.GetOutput().GetPointData().GetScalars())
        result[k] = plane.reshape(rows, columns)
    return result
