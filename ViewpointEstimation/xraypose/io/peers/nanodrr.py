"""The arguments of nanodrr's `render`, as JSON. Its world is RAS, and its pixel centres are at halves."""

from typing import Any

import numpy as np

from xraypose.geometry.camera import Camera
from xraypose.io.peers.common import Export, Scene, array_in, camera_from_front
from xraypose.io.result_files import json_text

_THEIRS_FROM_PIXEL = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])


def export(scene: Scene) -> Export:
    camera = scene.camera
    content = {
        "k_inv": np.linalg.inv(_THEIRS_FROM_PIXEL @ camera.intrinsics).tolist(),
        "rt_inv": np.linalg.inv(camera.camera_from_ras).tolist(),
        "sdd": camera.sdd,
        "height": camera.image_size[1],
        "width": camera.image_size[0],
    }
    return Export({".nanodrr.json": json_text(content)})


def camera_of(content: dict[str, Any]) -> Camera:
    ray_from_pixel = array_in(content, "k_inv", 3, 3) @ _THEIRS_FROM_PIXEL
    projection = np.linalg.solve(ray_from_pixel, np.linalg.inv(array_in(content, "rt_inv", 4, 4))[:3])
    spacing = np.abs(np.diag(ray_from_pixel)[:2]) * array_in(content, "sdd")
    return camera_from_front(projection, [array_in(content, key) for key in ("width", "height")], spacing)
