"""Rotations in the words of radiography. Every rotation here is camera from RAS; angles are degrees."""

import warnings
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.errors import InputError

# With all C-arm angles at zero the beam runs from back to front and the feet are at the bottom.
_RAS_FROM_PA_CAMERA = Rotation.from_euler("x", -90, degrees=True)


class CArmAngles(NamedTuple):
    """Where the detector is, as DICOM's positioner angles say it, and its turn about the beam."""

    primary: float
    """LAO positive, RAO negative."""
    secondary: float = 0.0
    """Cranial positive, caudal negative."""
    roll: float = 0.0
    """Right-handed about the beam; at zero the head is at the top."""


NAMED_VIEWS = {
    "AP": CArmAngles(180.0),
    "PA": CArmAngles(0.0),
    "left-lateral": CArmAngles(90.0),
    "right-lateral": CArmAngles(-90.0),
}
"""AP and PA name the beam's path. A lateral names the side nearest the detector."""


def named_view(name: str) -> CArmAngles:
    """The angles of one of `NAMED_VIEWS`, in any letter case, and with a space for its hyphen."""
    for known, angles in NAMED_VIEWS.items():
        if known.lower() == "-".join(name.lower().split()):
            return angles
    raise InputError(f"there is no view called {name!r}; choose from {', '.join(NAMED_VIEWS)}")


def rotation_from_c_arm(angles: CArmAngles | np.ndarray) -> Rotation:
    """The rotation for (primary, secondary, roll), or the rotations for an (n, 3) array of them."""
    return (Rotation.from_euler("ZXY", angles, degrees=True) * _RAS_FROM_PA_CAMERA).inv()


def c_arm_angles(camera_from_ras: Rotation) -> np.ndarray:
    """The inverse of `rotation_from_c_arm`. Along the body's axis, the whole turn is given as primary."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gimbal lock")
        return (camera_from_ras.inv() * _RAS_FROM_PA_CAMERA.inv()).as_euler("ZXY", degrees=True)


def c_arm_from_rotation(camera_from_ras: Rotation) -> CArmAngles:
    return CArmAngles(*c_arm_angles(camera_from_ras).tolist())


def rotation_along(beam_directions: np.ndarray) -> Rotation:
    """The upright rotation for each unit beam direction (source to detector, RAS) of shape (..., 3)."""
    right, anterior, superior = np.moveaxis(np.asarray(beam_directions, dtype=float), -1, 0)
    angles = [np.arctan2(-right, anterior), np.arcsin(np.clip(superior, -1, 1)), np.zeros_like(right)]
    return rotation_from_c_arm(np.degrees(np.stack(angles, axis=-1)))
