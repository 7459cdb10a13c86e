"""The real CT localizers of the shared data, with the true cameras that their headers give."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pydicom

from xraypose import Camera

_POSE_TAGS = (
    "ImagePositionPatient",
    "ImageOrientationPatient",
    "PatientOrientation",
    "SliceLocation",
    "PatientPosition",
)
_BEAM_FROM = {"anterior": (0, -1, 0), "left": (1, 0, 0)}
_RAS_FROM_LPS = np.array([-1, -1, 1])


@dataclass(frozen=True)
class Localizer:
    name: str
    ct_path: Path
    path: Path
    """A copy without the tags that give its position and orientation."""
    truth: Camera


def localizers(paired: Path, scratch: Path) -> list[Localizer]:
    found = []
    for name, facts in json.loads((paired / "geometry.json").read_text()).items():
        dataset = pydicom.dcmread(paired / name)
        truth = _true_camera(dataset, facts)
        for tag in _POSE_TAGS:
            dataset.pop(tag, None)
        path = scratch / name.replace("/", "_")
        dataset.save_as(path)
        found.append(
            Localizer(name.removesuffix(".dcm"), (paired / name).with_name("ct.nii.gz"), path, truth)
        )
    return found


def _true_camera(dataset, facts):
    across, down = np.reshape(dataset.ImageOrientationPatient, (2, 3)) * _RAS_FROM_LPS
    first_pixel = np.array(dataset.ImagePositionPatient) * _RAS_FROM_LPS
    dy, dx = map(float, dataset.PixelSpacing)
    beam, radius = np.array(_BEAM_FROM[facts["source_side"]]), facts["source_to_isocentre_mm"]
    middle = first_pixel + across * dx * (dataset.Columns - 1) / 2 + down * dy * (dataset.Rows - 1) / 2
    isocentre = np.array([*facts["isocentre_xy_lps_mm"], middle[2]]) * _RAS_FROM_LPS
    rotation = np.array([np.cross(down, beam), down, beam])
    camera = Camera.from_pose(
        rotation,
        isocentre - radius * beam,
        sdd=radius,
        image_size=(dataset.Columns, dataset.Rows),
        pixel_spacing=(dx, dy),
        principal_point=((isocentre - first_pixel) @ across / dx, (isocentre - first_pixel) @ down / dy),
        mirrored=rotation[0] @ across < 0,
    )
    return replace(camera, table_axis=int(abs(down[2]) > 0.5))
