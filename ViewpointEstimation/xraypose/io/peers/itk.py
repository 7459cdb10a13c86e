"""An ITK transform from the CT in LPS to the radiograph's own frame, as in every result."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import RAS_FROM_LPS, TISSUE_HU, transform_points
from xraypose.io.peers.common import Context, Export, Scene
from xraypose.io.quiet import native_errors_dropped
from xraypose.io.result_files import tfm_text
from xraypose.io.volume_files import itk_name

# This share of the anatomy may lie beyond the detector: a table, or an error in depth.
_MOST_ASTRAY = 0.15


def export(scene: Scene) -> Export:
    return Export({".tfm": tfm_text(scene.camera)})


def rigid_matrix(path: Path) -> np.ndarray:
    """4x4, of a transform of any rigid kind and about any centre."""
    import SimpleITK as sitk

    with native_errors_dropped():
        transform = sitk.ReadTransform(itk_name(path))
    if transform.GetDimension() == 3 and transform.IsLinear():
        origin, *tips = (np.array(transform.TransformPoint(p)) for p in np.eye(4, 3, -1).tolist())
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = (tips - origin).T, origin
        if np.allclose(matrix[:3, :3] @ matrix[:3, :3].T, np.eye(3), atol=1e-4) and np.linalg.det(matrix) > 0:
            return matrix
    raise InputError("the transform is not rigid and 3D")


def _is_mirrored(radiograph_from_ras: np.ndarray, context: Context, detector: Camera) -> bool:
    """Whether the anatomy over the image has positive z. A long CT's middle may lie on the other side."""
    body = context.ct.points_above(TISSUE_HU) if context.ct else np.zeros((0, 3))
    body, extent = (
        transform_points(radiograph_from_ras, body),
        np.multiply(detector.image_size, detector.pixel_spacing),
    )
    heights = body[(np.abs(body[:, :2] - extent / 2) < extent / 2).all(axis=1), 2]
    if not heights.size:
        return bool(transform_points(radiograph_from_ras, context.needed_centre("an ITK transform"))[2] > 0)
    share = np.mean(heights > 0)
    if _MOST_ASTRAY < share < 1 - _MOST_ASTRAY:
        raise InputError(
            "this transform puts the image inside the body, as a CT localizer's does, so it does not tell "
            "on which side the source was; use the result's .json"
        )
    return bool(share > 0.5)


def camera_of(context: Context) -> Camera:
    """The source is taken to be on the CT's side of the detector, which settles the mirror."""
    radiograph_from_ras = rigid_matrix(context.path) @ RAS_FROM_LPS
    detector = context.needed_detector("an ITK transform")
    mirrored = _is_mirrored(radiograph_from_ras, context, detector)
    intrinsics = detector.intrinsics.copy()
    intrinsics[0, 0] = abs(intrinsics[0, 0]) * (-1 if mirrored else 1)
    unposed = replace(detector, rotation=np.eye(3), source=np.zeros(3), intrinsics=intrinsics)
    ras_from_camera = np.linalg.solve(radiograph_from_ras, unposed.radiograph_from_ras)
    return replace(unposed, rotation=ras_from_camera[:3, :3].T, source=ras_from_camera[:3, 3])
