"""Camera nodes: the one at the X-ray source, and the 3D view's."""

import numpy as np
import slicer

from ViewpointEstimationLib.logic.Images import worldBounds
from ViewpointEstimationLib.logic.Layout import viewCamera
from ViewpointEstimationLib.logic.Parameters import Node
from ViewpointEstimationLib.logic.Transforms import rigid
from xraypose.geometry.camera import Camera

_USUAL_VIEW_ANGLE = 30.0
# In the X-ray camera's frame: from beside the beam, a little above it and on the source's side.
_ONLOOKER = np.array([0.72, -0.22, -0.66])
_BEAM_LENGTHS_AWAY, _DETECTOR_SIDES_AWAY = 1.05, 2.4
_SIDES_AWAY = 2.3


def aim(node: Node, position: np.ndarray, focalPoint: np.ndarray, up: np.ndarray) -> None:
    with slicer.util.NodeModify(node):
        node.SetPosition(position.tolist())
        node.SetFocalPoint(focalPoint.tolist())
        node.SetViewUp(up.tolist())
        node.GetCamera().OrthogonalizeViewUp()
    node.ResetClippingRange()


def focusFrame(node: Node) -> tuple[np.ndarray, float]:
    """RAS from a frame at the focal point that has an X-ray camera's axes, and the camera's distance."""
    camera = node.GetCamera()
    # VTK's camera looks along -z with y up.
    axes = slicer.util.arrayFromVTKMatrix(camera.GetViewTransformMatrix())[:3, :3] * [[1], [-1], [-1]]
    return rigid(axes.T, camera.GetFocalPoint()), camera.GetDistance()


def standAtSource(node: Node, camera: Camera, focus: float) -> None:
    """Look along the beam at a point `focus` mm away, with the detector's height just filling the view."""
    aim(node, camera.source, camera.source + focus * camera.rotation[2], -camera.rotation[1])
    node.SetParallelProjection(False)
    node.SetViewAngle(np.degrees(2 * np.arctan(camera.image_size[1] / 2 / camera.intrinsics[1, 1])))


def matchCamera(node: Node, camera: Camera) -> None:
    """Make a camera node see just what the detector sees; a mirrored image shows it right to left."""
    standAtSource(node, camera, camera.sdd)
    size = np.array(camera.image_size)
    right, down = ((size - 1) / 2 - camera.principal_point) / (size / 2)
    node.GetCamera().SetWindowCenter(-right if camera.mirrored else right, -down)


def lookFromSource(camera: Camera, centre: np.ndarray) -> None:
    """Put the 3D view's camera at the source, where the CT lies over its own shadow."""
    if node := viewCamera():
        standAtSource(node, camera, max(float(camera.depth(centre)), 1.0))


def lookAtNode(target: Node, direction: np.ndarray) -> None:
    """Turn the 3D view to look along a RAS direction at a volume or a model, head up if it can be."""
    if node := viewCamera():
        low, high = worldBounds(target)
        up = np.array([0, 1.0, 0] if abs(direction[2]) > 0.95 else [0, 0, 1.0])
        node.SetViewAngle(_USUAL_VIEW_ANGLE)
        aim(node, (low + high) / 2 - _SIDES_AWAY * max(high - low) * direction, (low + high) / 2, up)


def lookAtBeam(camera: Camera) -> None:
    """Turn the 3D view to show the source, the CT and the detector."""
    if node := viewCamera():
        middle = camera.source + 0.5 * camera.sdd * camera.rotation[2]
        side = max(np.multiply(camera.image_size, camera.pixel_spacing))
        distance = max(_BEAM_LENGTHS_AWAY * camera.sdd, _DETECTOR_SIDES_AWAY * side)
        position = middle + distance * _ONLOOKER @ camera.rotation
        node.SetViewAngle(_USUAL_VIEW_ANGLE)
        aim(node, position, middle, -camera.rotation[1])
