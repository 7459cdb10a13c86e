"""Autoscoper's and XMALab's camera file, MayaCam 2.0. Its world is taken as RAS."""

import numpy as np

from xraypose.geometry.camera import Camera
from xraypose.io.peers.common import Context, lines_of, numbers_in, unmirrored
from xraypose.io.radiograph import ASSUMED_DETECTOR_SIDE


def recognises(text: str) -> bool:
    return text.lstrip().lower().startswith("image size")


def text_of(camera: Camera) -> str:
    """The format has no mirror, so a mirrored camera is written for the image with its columns reversed."""
    camera = unmirrored(camera)
    sections = {
        "image size": [camera.image_size],
        "camera matrix": camera.intrinsics,
        "rotation": camera.rotation,
        "translation": camera.camera_from_ras[:3, 3:],
    }
    return "\n".join(f"{title}\n{lines_of(rows, ',')}" for title, rows in sections.items())


def camera_of(text: str, context: Context) -> Camera:
    """The file gives the rays but not the detector's distance, so the pixels' size comes from elsewhere."""
    values = numbers_in(text.lower().partition("undistortion")[0], 23, "an Autoscoper camera")
    size, intrinsics, rotation, translation = np.split(values, [2, 11, 20])
    intrinsics, rotation = intrinsics.reshape(3, 3), rotation.reshape(3, 3)
    dx = context.detector.pixel_spacing[0] if context.detector else ASSUMED_DETECTOR_SIDE / size.max()
    spacing = (dx, dx * abs(intrinsics[0, 0] / intrinsics[1, 1]))
    projection = intrinsics @ np.column_stack([rotation, translation])
    return Camera.from_projection(projection, (size[0], size[1]), spacing, mirrored=False)
