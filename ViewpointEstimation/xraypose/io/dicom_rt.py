"""The geometry of an RT Image, which is given in the frames of IEC 61217."""

import numpy as np
from pydicom import Dataset
from scipy.spatial.transform import Rotation

from xraypose.io.dicom_tags import number, numbers, word

# The table's X is to the right of one who faces the gantry, Y is towards the gantry, and Z is up.
TABLE_FROM_RAS = {
    "HFS": np.array([[-1, 0, 0], [0, 0, 1], [0, 1, 0]]),
    "HFP": np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]),
    "FFS": np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "FFP": np.array([[-1, 0, 0], [0, 0, -1], [0, -1, 0]]),
}
CAMERA_FROM_RECEPTOR = np.diag([1, -1, -1])


def _angle(tags: Dataset, keyword: str) -> float:
    return number(tags, keyword) or 0.0


def rt_rotation(tags: Dataset) -> np.ndarray | None:
    """Camera from RAS, if the header has a gantry angle. By default the patient is head first, supine."""
    table_from_ras = TABLE_FROM_RAS.get(word(tags, "PatientPosition") or "HFS")
    if number(tags, "GantryAngle") is None or table_from_ras is None:
        return None
    gantry = [
        _angle(tags, keyword) for keyword in ("GantryAngle", "GantryPitchAngle", "XRayImageReceptorAngle")
    ]
    turn = _angle(tags, "PatientSupportAngle") + _angle(tags, "TableTopEccentricAngle")
    table = [turn, _angle(tags, "TableTopPitchAngle"), _angle(tags, "TableTopRollAngle")]
    fixed_from_receptor = Rotation.from_euler("YXZ", gantry, degrees=True)
    fixed_from_table = Rotation.from_euler("ZXY", table, degrees=True)
    camera_from_table = CAMERA_FROM_RECEPTOR @ (fixed_from_receptor.inv() * fixed_from_table).as_matrix()
    (x, y), side = _image_axes(tags), -1 if rt_is_mirrored(tags) else 1
    image_from_camera = np.diag([side, 1, 1]) @ [[x[0], -x[1], 0], [y[0], -y[1], 0], [0, 0, 1]]
    return image_from_camera @ camera_from_table @ table_from_ras


def _image_axes(tags: Dataset) -> np.ndarray:
    """2x2: the way of higher columns, and of higher rows, in the receptor's X and Y (C.8.8.2.7)."""
    cosines = numbers(tags, "RTImageOrientation", 6)
    axes = np.zeros((2, 2)) if cosines is None else cosines.reshape(2, 3)[:, :2]
    return axes if np.allclose(axes @ axes.T, np.eye(2), atol=1e-4) else np.diag([1.0, -1.0])


def rt_is_mirrored(tags: Dataset) -> bool:
    return bool(np.linalg.det(_image_axes(tags)) > 0)


def rt_principal_point(tags: Dataset, pixel_spacing: tuple[float, float]) -> np.ndarray | None:
    """Where the beam's axis meets the image, unless that is tilted."""
    first_pixel = numbers(tags, "RTImagePosition", 2)
    if first_pixel is None or word(tags, "RTImagePlane") == "NON_NORMAL":
        return None
    translation = numbers(tags, "XRayImageReceptorTranslation", 3)
    gantry_from_receptor = Rotation.from_euler("z", _angle(tags, "XRayImageReceptorAngle"), degrees=True)
    axis = np.zeros(3) if translation is None else gantry_from_receptor.inv().apply(-translation)
    return _image_axes(tags) @ (axis[:2] - first_pixel) / pixel_spacing
