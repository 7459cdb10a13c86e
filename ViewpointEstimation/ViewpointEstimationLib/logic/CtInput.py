"""A CT node as xraypose sees it."""

import numpy as np

from ViewpointEstimationLib.logic.Images import contentKey, parentFromIjk, setVoxels, voxelsOf
from ViewpointEstimationLib.logic.Outputs import Outputs, addNode
from ViewpointEstimationLib.logic.Parameters import Node
from ViewpointEstimationLib.logic.ParentTransform import ParentTransform
from xraypose.errors import InputError
from xraypose.estimate.estimator import Estimator
from xraypose.geometry.volume import Volume
from xraypose.io.files import blaming
from xraypose.io.hounsfield import AIR_HU
from xraypose.io.limits import check_ct_size
from xraypose.threads import Progress, ignore_progress

_SOFT_TISSUE_WINDOW, _SOFT_TISSUE_LEVEL = 1000, 200


class CtInput:
    """Keeps the estimator of the CT last asked for, since it holds all that was worked out about that CT."""

    def __init__(self, outputs: Outputs) -> None:
        self._outputs = outputs
        self.forget()

    def forget(self) -> None:
        self._node, self._key = None, ()
        self._estimator: Estimator | None = None

    def forgetIfDeleted(self) -> None:
        if self._node is not None and self._node.GetScene() is None:
            self.forget()

    def estimator(
        self, node: Node, progress: Progress = ignore_progress, *, hurry: bool = False
    ) -> Estimator:
        """For the CT where it lies in the world. In a `hurry`, changes to the node wait for a later call."""
        if node is None:
            raise InputError("choose a CT first")
        if self._estimator and node is self._node and hurry:
            return self._estimator
        parent = ParentTransform(node, self._outputs)
        key = (*contentKey(node), *parent.key)
        if not (self._estimator and node is self._node and key == self._key):
            self.forget()
            with blaming(node.GetName() or "the CT"):
                self._estimator = Estimator(_volume(node, parent, progress))
            self._node, self._key = node, key
        return self._estimator

    def corners(self, node: Node) -> np.ndarray:
        """Where they now lie. Under a linear parent that takes no new estimator."""
        parent = ParentTransform(node, self._outputs)
        if not parent.isLinear:
            return self.estimator(node, hurry=True).ct.corners
        blank = np.broadcast_to(np.int16(0), voxelsOf(node).shape[:3])
        return Volume(blank, parent.matrix @ parentFromIjk(node)).corners


def _volume(node: Node, parent: ParentTransform, progress: Progress) -> Volume:
    voxels = voxelsOf(node)
    if voxels.ndim != 3 or node.IsA("vtkMRMLLabelMapVolumeNode"):
        raise InputError("a CT must hold Hounsfield units, but this holds colours or labels")
    check_ct_size(voxels.shape[::-1])
    # A copy, because the node may change or go while a worker thread reads it.
    voxels = voxels.astype(np.int16 if np.can_cast(voxels.dtype, np.int16) else np.float32)
    np.nan_to_num(voxels, copy=False, nan=AIR_HU, posinf=AIR_HU, neginf=AIR_HU)
    if parent.isLinear:
        return Volume(voxels, parent.matrix @ parentFromIjk(node))
    return Volume(*parent.resampled(voxels, parentFromIjk(node), AIR_HU, grow=True, progress=progress))


def addCt(ct: Volume, name: str) -> Node:
    node = addNode("vtkMRMLScalarVolumeNode", name)
    # First, or Slicer would take a histogram of the whole CT for a window of its own.
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetAutoWindowLevel(False)
    setVoxels(node, ct.voxels, ct.ras_from_ijk)
    node.GetDisplayNode().SetWindowLevel(_SOFT_TISSUE_WINDOW, _SOFT_TISSUE_LEVEL)
    return node
