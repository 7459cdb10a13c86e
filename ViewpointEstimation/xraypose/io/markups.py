"""Points that were placed in Slicer and saved as .mrk.json."""

import json
from pathlib import Path

import numpy as np

from xraypose.errors import InputError
from xraypose.geometry.volume import RAS_FROM_LPS, transform_points
from xraypose.io.files import first_bytes, reading
from xraypose.io.limits import MAX_CAMERA_FILE_BYTES


def read_markups(path: Path) -> np.ndarray:
    """The RAS positions (n, 3) of the points that have been placed, in the list's order."""
    with reading(path):
        content = json.loads(first_bytes(path, MAX_CAMERA_FILE_BYTES))
        if not isinstance(content, dict) or len(content.get("markups", ())) != 1:
            raise InputError("this is not one point list, as Slicer saves it in a .mrk.json file")
        (markup,) = content["markups"]
        placed = [
            point["position"]
            for point in markup.get("controlPoints", ())
            if point.get("positionStatus", "defined") == "defined" and "position" in point
        ]
        points = np.array(placed, dtype=float).reshape(len(placed), 3)
        return points if markup.get("coordinateSystem") == "RAS" else transform_points(RAS_FROM_LPS, points)
