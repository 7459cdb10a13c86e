"""Points that were placed in Slicer and saved as .mrk.json or .fcsv."""

import csv
import json
import re
from pathlib import Path

import numpy as np

from xraypose.errors import InputError
from xraypose.geometry.volume import RAS_FROM_LPS, transform_points
from xraypose.io.files import first_bytes, reading
from xraypose.io.limits import MAX_CAMERA_FILE_BYTES


def read_markups(path: Path) -> np.ndarray:
    """The RAS positions (n, 3) of the points that have been placed, in the list's order."""
    with reading(path):
        text = first_bytes(path, MAX_CAMERA_FILE_BYTES).decode("utf-8-sig", "replace")
        placed, is_ras = _from_fcsv(text) if path.suffix.lower() == ".fcsv" else _from_json(text)
        points = np.array(placed, dtype=float).reshape(len(placed), 3)
        return points if is_ras else transform_points(RAS_FROM_LPS, points)


def _from_json(text: str) -> tuple[list, bool]:
    content = json.loads(text)
    if not isinstance(content, dict) or len(content.get("markups", ())) != 1:
        raise InputError("this is not one point list, as Slicer saves it in a .mrk.json file")
    (markup,) = content["markups"]
    placed = [
        point["position"]
        for point in markup.get("controlPoints", ())
        if point.get("positionStatus", "defined") == "defined" and "position" in point
    ]
    return placed, markup.get("coordinateSystem") == "RAS"


def _from_fcsv(text: str) -> tuple[list, bool]:
    if not (system := re.search(r"^# CoordinateSystem = (RAS|0|LPS|1)\b", text, re.MULTILINE)):
        raise InputError("this .fcsv file does not say whether its points are in RAS or LPS")
    rows = csv.reader(line for line in text.splitlines() if line.strip() and not line.startswith("#"))
    # Slicer 5 adds each point's status, which is 2 once it is placed.
    return [row[1:4] for row in rows if row[14:15] in ([], ["2"])], system[1] in ("RAS", "0")
