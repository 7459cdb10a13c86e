"""The pair of volumes with which Slicer's volume-to-volume registration can start from our pose."""

from typing import Any

import numpy as np
from scipy import ndimage

from ViewpointEstimationLib.logic.Images import flatFromIjk, rasFromPixel, setPicture, voxelsOf
from ViewpointEstimationLib.logic.Outputs import Outputs
from ViewpointEstimationLib.logic.Parameters import Parameters
from ViewpointEstimationLib.logic.Pose import Pose
from xraypose.geometry.camera import Camera
from xraypose.render.cone import Renderer

# ITK's smoothing needs four slices. Thick ones keep the pair overlapping while an optimiser tries a tilt.
_SLICES, _SLICE_MM = 5, 10.0
_BLURS_ACROSS = 18
# The usual share is meant for whole volumes, and is too few points on one image.
_SAMPLED_SHARE = 0.05
_PIXEL_FROM_SLAB = np.array(
    [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, _SLICE_MM, -_SLICE_MM * (_SLICES // 2)], [0, 0, 0, 1]]
)


def registrationInputs(
    parameters: Parameters, outputs: Outputs, renderer: Renderer, pose: Pose
) -> dict[str, Any]:
    """Make the pair, and return the parameters of General Registration (BRAINS) for it.

    Neither volume has a parent transform, because not every tool applies one.
    """
    camera = pose.camera
    drr = renderer.render(camera)
    pair = {
        "fixed": (drr, rasFromPixel(camera)),
        "moving": (voxelsOf(outputs["xray"])[0], flatFromIjk(camera.pixel_spacing)),
    }
    for role, (pixels, placement) in pair.items():
        shown = _fineStructure(pixels, camera) if parameters.handOverFineStructure else pixels
        slab = np.broadcast_to(shown, (_SLICES, *pixels.shape))
        setPicture(outputs.make(role), slab, placement @ _PIXEL_FROM_SLAB)
    return {
        "fixedVolume": outputs["fixed"],
        "movingVolume": outputs["moving"],
        "initialTransform": outputs["radiographToCt"],
        "initializeTransformMode": "Off",
        "useRigid": True,
        "samplingPercentage": _SAMPLED_SHARE,
        "linearTransform": outputs.make("registered"),
    }


def _fineStructure(pixels: np.ndarray, camera: Camera) -> np.ndarray:
    """An X-ray's shading is not a DRR's, and would pull a registration some millimetres from the truth."""
    millimetres = max(np.multiply(camera.image_size, camera.pixel_spacing)) / _BLURS_ACROSS
    # An odd width, because an even one would shift the image.
    size = [2 * round(millimetres / spacing / 2) + 1 for spacing in camera.pixel_spacing[::-1]]
    return pixels - ndimage.uniform_filter(ndimage.uniform_filter(pixels, size), size)
