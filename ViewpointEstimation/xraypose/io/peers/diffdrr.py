"""The arguments of DiffDRR's `read` and `DRR`, and its pose, as JSON. xvr uses the same conventions."""

import warnings
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.io.peers.common import (
    Context,
    Export,
    Scene,
    array_in,
    camera_from_front,
    principal_offset,
    signed_spacing,
)
from xraypose.io.result_files import json_text

# What DiffDRR puts between its detector and the pose. "PA" is a reflection, so it is only read.
_POSED_FROM_DETECTOR = {
    "AP": np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "PA": np.array([[1, 0, 0], [0, 0, 1], [0, 1, 0]]),
    "None": np.eye(3),
}


def export(scene: Scene) -> Export:
    camera = scene.camera
    centre = np.zeros(3) if scene.ct is None else scene.ct.centre
    # Its detector's x and y are the camera's, turned half round the beam.
    rotation = (camera.rotation.T * [-1, -1, 1]) @ _POSED_FROM_DETECTOR["AP"].T
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation, camera.source - centre
    (delx, dely), (x0, y0) = np.abs(signed_spacing(camera)).tolist(), principal_offset(camera).tolist()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gimbal lock")
        angles = Rotation.from_matrix(rotation).as_euler("ZXY")
    content = {
        "read": {"orientation": "AP", "center_volume": scene.ct is not None},
        "drr": {
            **{"sdd": camera.sdd, "height": camera.image_size[1], "width": camera.image_size[0]},
            **{"delx": delx, "dely": dely, "x0": x0, "y0": y0},
            **{"reverse_x_axis": not camera.mirrored, "voxel_shift": 0.5},
        },
        "pose": pose.tolist(),
        "rot": angles.tolist(),
        "xyz": (rotation.T @ pose[:3, 3]).tolist(),
        "volume_centre": centre.tolist(),
    }
    uncentred = "with no CT, the pose holds only for DiffDRR's center_volume=False; xvr centres the CT"
    return Export({".diffdrr.json": json_text(content)}, [uncentred] * (scene.ct is None))


def camera_of(content: dict[str, Any], context: Context) -> Camera:
    """What is left out has DiffDRR's default. xvr's names are understood too."""
    given = content["drr"]
    options = {"orientation": "AP", "center_volume": True, "reverse_x_axis": True, "x0": 0, "y0": 0}
    options |= {"width": given.get("height"), "dely": given.get("delx")} | content.get("read", {}) | given
    sdd, width, height, delx, dely, x0, y0 = (
        float(array_in(options, key)) for key in ("sdd", "width", "height", "delx", "dely", "x0", "y0")
    )
    if (posed_from_detector := _POSED_FROM_DETECTOR.get(str(options["orientation"]))) is None:
        raise InputError("orientation must be AP, PA or null")
    pose = array_in(content, "final_pose" if "final_pose" in content else "pose", 4, 4)
    source = pose[:3, 3]
    if "volume_centre" in content:
        source += array_in(content, "volume_centre", 3)
    elif options["center_volume"]:
        source += context.needed_centre("DiffDRR's pose")
    step = -delx if options["reverse_x_axis"] else delx
    detector_from_pixel = [
        [step, 0, x0 - step * (width - 1) / 2],
        [0, -dely, y0 + dely * (height - 1) / 2],
        [0, 0, sdd],
    ]
    ray_from_pixel = pose[:3, :3] @ posed_from_detector @ detector_from_pixel
    projection = np.linalg.solve(ray_from_pixel, np.column_stack([np.eye(3), -source]))
    return camera_from_front(projection, (width, height), (delx, dely))
