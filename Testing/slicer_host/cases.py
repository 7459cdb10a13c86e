"""Small scenes with known answers, for bones, views, runs and points."""

from functools import cache

import numpy as np
import slicer
from scipy.spatial.transform import Rotation

from ViewpointEstimationLib.logic.CtInput import addCt
from xraypose import Camera, Radiograph, Renderer, Volume
from xraypose.sample import sample_ct

SPLIT, TURN_DEGREES = 70, 6


@cache
def small_ct():
    ct = sample_ct()
    return ct.resampled(ct.ras_from_ijk @ np.diag([2, 2, 1, 1]), ct.size // (2, 2, 1), order=0)


def view(*angles):
    geometry = {"sod": 760, "sdd": 1050, "image_size": (300, 280), "pixel_spacing": (1.5, 1.5)}
    return Camera.from_c_arm(*angles, isocentre=small_ct().centre + np.array([10, -15, 20]), **geometry)


def shot(camera, *parts):
    pixels = sum(Renderer(part).render(camera) for part in parts or [small_ct()])
    return Radiograph(pixels, camera.pixel_spacing, camera.sdd)


def select(logic, radiograph=None, name="film"):
    logic.parameters.ct = logic.parameters.ct or addCt(small_ct(), "CT")
    if radiograph:
        logic.parameters.radiograph = logic.radiographs.add(radiograph, name)
    return logic.parameters.radiograph


def halves():
    """Labels on the CT's grid: 1 below the slice `SPLIT`, and 2 from it on."""
    labels = np.ones(small_ct().voxels.shape, np.uint8)
    labels[SPLIT:] = 2
    return labels


def bent(camera):
    """An X-ray taken after the upper half has turned about A, and that half's 4x4 motion."""
    ct, turn = small_ct(), np.eye(4)
    turn[:3, :3] = Rotation.from_rotvec([0, TURN_DEGREES, 0], degrees=True).as_matrix()
    turn[:3, 3] = ct.centre - turn[:3, :3] @ ct.centre
    parts = [
        Volume(np.where(halves() == label, ct.voxels, -1000), motion @ ct.ras_from_ijk)
        for label, motion in ((1, np.eye(4)), (2, turn))
    ]
    return shot(camera, *parts), turn


def add_label_map(labels, ras_from_ijk):
    return slicer.util.addVolumeFromArray(labels, ras_from_ijk, "labels", "vtkMRMLLabelMapVolumeNode")


def add_segmentation(labels, ras_from_ijk, *names):
    """Its segments share one label map, as those of the Segment Editor do."""
    label_map = add_label_map(labels, ras_from_ijk)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Segmentation")
    node.CreateDefaultDisplayNodes()
    assert slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(label_map, node)
    slicer.mrmlScene.RemoveNode(label_map)
    for number, name in enumerate(names):
        node.GetSegmentation().GetNthSegment(number).SetName(name)
    return node
