"""Reading a camera in our format or in another program's."""

from pathlib import Path

import numpy as np

from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import Volume
from xraypose.io.files import PathLike, blaming, first_bytes
from xraypose.io.limits import MAX_CAMERA_FILE_BYTES
from xraypose.io.peers import autoscoper
from xraypose.io.peers.common import Context
from xraypose.io.result_files import camera_from_json, read_json


def read_camera(path: PathLike, *, detector: Camera | None = None, ct: Volume | None = None) -> Camera:
    """A camera from a result, or from any format that `export_camera` writes.

    Some formats leave out part of the detector. That part is taken from `detector`, which is usually
    `radiograph.unposed_camera()`.
    """
    with blaming(path), np.errstate(all="ignore"):
        text = first_bytes(Path(path), MAX_CAMERA_FILE_BYTES).decode("utf-8-sig", "replace")
        if autoscoper.recognises(text):
            return autoscoper.camera_of(text, Context(detector, ct))
        return camera_from_json(read_json(path))
