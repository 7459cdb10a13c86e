"""The DRR as a layer over the X-ray. Where the layer is 0, the X-ray shows through."""

import numpy as np
from PIL import Image

from ViewpointEstimationLib.logic.Images import rasFromPixel, setVoxels
from ViewpointEstimationLib.logic.Parameters import Node
from xraypose.geometry.camera import Camera
from xraypose.io.overlay import edges, panel_camera, windowed

OVERLAYS = {"edges": "Edges", "blend": "Blend", "checkerboard": "Checkerboard", "none": "None"}

_SQUARES_ACROSS = 8
_FAINTEST_EDGE = 60


def drawOverlay(
    node: Node, kind: str, drr: np.ndarray, camera: Camera, parent: Node, parentFromRas: np.ndarray
) -> None:
    """`kind` is "edges" or "checkerboard", and `drr` is the view from `camera`."""
    if kind == "edges":
        # Edges are found at one size, so that they are as thick on a large film as on a small one.
        camera = panel_camera(camera)
        drr = np.asarray(Image.fromarray(drr).resize(camera.image_size, Image.Resampling.BILINEAR))
        layer = edges(drr)
    else:
        layer = np.maximum(windowed(drr, drr > 0), 1) * _blackSquares(camera)
    setVoxels(node, layer, parentFromRas @ rasFromPixel(camera), parent)
    display = node.GetDisplayNode()
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(0, _FAINTEST_EDGE if kind == "edges" else 255)
    display.SetAndObserveColorNodeID(f"vtkMRMLColorTableNode{'Yellow' if kind == 'edges' else 'Grey'}")
    display.SetInterpolate(kind == "edges")
    display.SetThreshold(_FAINTEST_EDGE if kind == "edges" else 1, 255)
    display.SetApplyThreshold(True)


def _blackSquares(camera: Camera) -> np.ndarray:
    side = max(np.multiply(camera.image_size, camera.pixel_spacing)) / _SQUARES_ACROSS
    across, down = (
        (np.arange(count) + 0.5) * spacing // side % 2
        for count, spacing in zip(camera.image_size, camera.pixel_spacing, strict=True)
    )
    return down[:, None] != across
