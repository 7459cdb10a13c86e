"""Autoscoper's and XMALab's camera file, MayaCam 2.0. Its world is taken as RAS."""

from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image

from xraypose.geometry.camera import Camera
from xraypose.io.overlay import windowed
from xraypose.io.peers.common import Context, Export, Scene, along_lps, lines_of, numbers_in, unmirrored
from xraypose.io.radiograph import ASSUMED_DETECTOR_SIDE
from xraypose.io.tiff_volume import USUAL_INTERCEPT, stack_from_ijk


def export(scene: Scene) -> Export:
    camera = unmirrored(scene.camera)
    sections: dict[str, Any] = {
        "image size": [camera.image_size],
        "camera matrix": camera.intrinsics,
        "rotation": camera.rotation,
        "translation": camera.camera_from_ras[:3, 3:],
    }
    text = "\n".join(f"{title}\n{lines_of(rows, ',')}" for title, rows in sections.items())
    made = Export({".autoscoper.txt": text})
    if scene.camera.mirrored:
        made.notes.append("Autoscoper has no mirror, so the camera is for the X-ray flipped left to right")
    if scene.xray is not None:
        pixels = scene.xray[:, ::-1] if scene.camera.mirrored else scene.xray
        made.files[".autoscoper.xray.tif"] = _tiff([255 - windowed(pixels)])
    if scene.ct is not None:
        ct = along_lps(scene.ct)
        ras_from_stack = ct.ras_from_ijk @ np.linalg.inv(stack_from_ijk(ct.spacing, ct.size[1]))
        pages = [(np.clip(page, None, 30000) - USUAL_INTERCEPT).astype(np.uint16) for page in ct.voxels]
        made.files[".autoscoper.ct.tif"] = _tiff(pages)
        made.files[".autoscoper.tra"] = lines_of([ras_from_stack.ravel()], ",")
        made.notes.append(f"Autoscoper needs VolumeFlip 0 0 0 and VoxelSize {lines_of([ct.spacing]).strip()}")
    return made


def _tiff(pages: list[np.ndarray]) -> bytes:
    first, *rest = map(Image.fromarray, pages)
    first.save(content := BytesIO(), "TIFF", save_all=True, append_images=rest)
    return content.getvalue()


def camera_of(text: str, context: Context) -> Camera:
    """The file gives the rays but not the detector's distance, so the pixels' size comes from elsewhere."""
    values = numbers_in(text.lower().partition("undistortion")[0], 23, "an Autoscoper camera")
    size, intrinsics, rotation, translation = np.split(values, [2, 11, 20])
    intrinsics, rotation = intrinsics.reshape(3, 3), rotation.reshape(3, 3)
    dx = context.detector.pixel_spacing[0] if context.detector else ASSUMED_DETECTOR_SIDE / size.max()
    spacing = (dx, dx * abs(intrinsics[0, 0] / intrinsics[1, 1]))
    projection = intrinsics @ np.column_stack([rotation, translation])
    return Camera.from_projection(projection, (size[0], size[1]), spacing, mirrored=False)
