"""The bones or regions that are registered each by itself: segments, labels or an ROI."""

import numpy as np
import slicer
import vtk
from scipy import ndimage
from vtk.util import numpy_support

from ViewpointEstimationLib.logic.Images import parentFromIjk, voxelsOf
from ViewpointEstimationLib.logic.Outputs import Outputs
from ViewpointEstimationLib.logic.Parameters import Node
from ViewpointEstimationLib.logic.ParentTransform import ParentTransform
from ViewpointEstimationLib.logic.Transforms import rigid
from xraypose.errors import InputError
from xraypose.estimate.bones import BoneEstimator
from xraypose.geometry.volume import Volume
from xraypose.io.files import blaming
from xraypose.threads import Progress, ignore_progress, run_with_progress

REGION_CLASSES = ["vtkMRMLSegmentationNode", "vtkMRMLLabelMapVolumeNode", "vtkMRMLMarkupsROINode"]
MOST_BONES = 40

_ROI_VOXELS = 64


class Regions:
    """Keeps the estimators that were last made, for as long as the CT and the masks stay the same."""

    def __init__(self, outputs: Outputs) -> None:
        self._outputs = outputs
        self.forget()

    def forget(self) -> None:
        self._made: tuple[Volume, str, dict[str, Volume], BoneEstimator] | None = None

    def estimator(
        self, ct: Volume, node: Node, progress: Progress = ignore_progress, *, hurry: bool = False
    ) -> BoneEstimator:
        """In a `hurry`, changes to the node wait for a later call."""
        made = self._made if self._made and self._made[:2] == (ct, node.GetID()) else None
        if made and hurry:
            return made[3]
        with blaming(node.GetName() or "the region"):
            masks = self.masks(node)
            if not (made and _same(masks, made[2])):
                self.forget()
                estimator = run_with_progress(
                    lambda _: BoneEstimator(ct, masks), lambda *_: progress(0, "Cutting out the bones")
                )
                made = self._made = ct, node.GetID(), masks, estimator
        return made[3]

    def masks(self, node: Node) -> dict[str, Volume]:
        """By name, where they lie in the world."""
        if node.IsA("vtkMRMLSegmentationNode"):
            found = _segments(node)
        elif node.IsA("vtkMRMLLabelMapVolumeNode"):
            found = _labels(node)
        elif node.IsA("vtkMRMLMarkupsROINode"):
            found = _box(node)
        else:
            raise InputError("a region must be a segmentation, a label map or an ROI")
        if not found:
            raise InputError("it marks nothing, or all that it marks is hidden")
        parent, masks = ParentTransform(node, self._outputs), dict[str, Volume]()
        for name, inside, nodeFromIjk in found:
            # The rim keeps a mask of one slice a volume, and a bent one from being cut.
            inside, nodeFromIjk = np.pad(inside, 1), nodeFromIjk @ rigid(np.eye(3), np.full(3, -1))
            if parent.isLinear:
                worldFromIjk = parent.matrix @ nodeFromIjk
            else:
                bent, worldFromIjk = parent.resampled(inside.astype(np.float32), nodeFromIjk, 0, grow=True)
                inside = bent > 0.5
            masks[f"{name} ({len(masks) + 1})" if name in masks else name] = Volume(inside, worldFromIjk)
        return masks


Found = list[tuple[str, np.ndarray, np.ndarray]]
"""Each mask's name, its voxels [k, j, i], and their place in the node's frame."""


def _segments(node: Node) -> Found:
    segmentation, display, found = node.GetSegmentation(), node.GetDisplayNode(), Found()
    shown = [
        each for each in segmentation.GetSegmentIDs() if not display or display.GetSegmentVisibility(each)
    ]
    _checkCount(len(shown))
    if shown and not node.CreateBinaryLabelmapRepresentation():
        raise InputError("Slicer cannot make a label map of this segmentation")
    for segmentId in shown:
        image, nodeFromImage = slicer.vtkOrientedImageData(), vtk.vtkMatrix4x4()
        if node.GetBinaryLabelmapRepresentation(segmentId, image) and not image.IsEmpty():
            image.GetImageToWorldMatrix(nodeFromImage)
            inside = numpy_support.vtk_to_numpy(image.GetPointData().GetScalars()) != 0
            inside = inside.reshape(image.GetDimensions()[::-1])
            placement = slicer.util.arrayFromVTKMatrix(nodeFromImage) @ rigid(
                np.eye(3), image.GetExtent()[::2]
            )
            if inside.any():
                found.append(_trimmed(segmentation.GetSegment(segmentId).GetName(), inside, placement))
    return found


def _labels(node: Node) -> Found:
    voxels, display = voxelsOf(node), node.GetDisplayNode()
    labels = [label for label in np.unique(voxels).tolist() if label]
    _checkCount(len(labels))
    colours = display and display.GetColorNode()
    # Slicer's own tables name colours, or a body part that this label need not be.
    isNamed = colours and not colours.GetSingletonTag()
    return [
        _trimmed(
            (isNamed and colours.GetColorName(int(label))) or f"Label {label:g}",
            voxels == label,
            parentFromIjk(node),
        )
        for label in labels
    ]


def _box(node: Node) -> Found:
    if min(size := np.array(node.GetSize())) <= 0:
        return []
    step = size / _ROI_VOXELS
    placement = slicer.util.arrayFromVTKMatrix(node.GetObjectToNodeMatrix())
    inside = np.ones((_ROI_VOXELS,) * 3, bool)
    return [(node.GetName(), inside, placement @ rigid(np.diag(step), (step - size) / 2))]


def _trimmed(name: str, inside: np.ndarray, nodeFromIjk: np.ndarray) -> tuple[str, np.ndarray, np.ndarray]:
    (box,) = ndimage.find_objects(inside.view(np.uint8))
    first = np.array([side.start for side in box[::-1]])
    return name or "Unnamed", inside[box].copy(), nodeFromIjk @ rigid(np.eye(3), first)


def _checkCount(count: int) -> None:
    if count > MOST_BONES:
        raise InputError(
            f"at most {MOST_BONES} bones are registered at once, not {count}; hide or remove some"
        )


def _same(first: dict[str, Volume], second: dict[str, Volume]) -> bool:
    return list(first) == list(second) and all(
        np.array_equal(one.voxels, other.voxels) and np.array_equal(one.ras_from_ijk, other.ras_from_ijk)
        for one, other in zip(first.values(), second.values(), strict=True)
    )
