"""The DRR as a DICOM RT Image, the one ordinary kind of image whose tags hold a whole camera."""

import warnings
from io import BytesIO
from typing import Any

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.valuerep import format_number_as_ds
from scipy.spatial.transform import Rotation

from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.rotations import rotation_from_c_arm
from xraypose.geometry.volume import RAS_FROM_LPS
from xraypose.io.dicom_file import DicomFile
from xraypose.io.dicom_header import header_geometry
from xraypose.io.dicom_rt import CAMERA_FROM_RECEPTOR, TABLE_FROM_RAS, rt_rotation
from xraypose.io.dicom_tags import numbers
from xraypose.io.peers.common import Context, Export, Scene, signed_spacing

# The standard wants these present, but lets them be empty.
_EMPTY = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "StudyDate", "StudyTime", "StudyID"),
    *("ReferringPhysicianName", "AccessionNumber", "OperatorsName", "SeriesNumber", "InstanceNumber"),
    *("Manufacturer", "RadiationMachineName", "PrimaryDosimeterUnit", "PositionReferenceIndicator"),
)
_NEW_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID", "SOPInstanceUID")
_HIGHEST = 65535


def export(scene: Scene) -> Export:
    if scene.drr is None:
        raise InputError("a DICOM image is rendered from the CT, so the CT is needed too")
    peak = float(scene.drr.max()) or 1.0
    image = Dataset()
    image.file_meta = FileMetaDataset()
    image.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    image.SOPClassUID = uid.RTImageStorage
    image.set_pixel_data(np.rint(scene.drr.clip(0) / peak * _HIGHEST).astype(np.uint16), "MONOCHROME2", 16)
    tags = {
        **dict.fromkeys(_EMPTY),
        **{keyword: uid.generate_uid(None) for keyword in _NEW_UIDS},
        "Modality": "RTIMAGE",
        "ImageType": ["DERIVED", "SECONDARY", "DRR"],
        "ConversionType": "WSD",
        "RTImageLabel": "xraypose DRR",
        "PixelIntensityRelationship": "LOG",
        "PixelIntensityRelationshipSign": -1,
        "RescaleType": "US",
        "RescaleIntercept": "0",
        "RescaleSlope": _decimals(peak / _HIGHEST),
        "WindowCenter": _decimals(peak / 2),
        "WindowWidth": _decimals(peak),
        "VOILUTFunction": "LINEAR_EXACT",
        **_geometry_tags(scene),
    }
    for keyword, value in tags.items():
        setattr(image, keyword, value)
    image.save_as(content := BytesIO(), enforce_file_format=True)
    mirror = "the DICOM image is mirrored, like the X-ray; only RTImageOrientation says so"
    return Export({".drr.dcm": content.getvalue()}, [mirror] * scene.camera.mirrored)


def _decimals(*values: float) -> list[str]:
    return [format_number_as_ds(round(float(value), 12) + 0) for value in values]


def _geometry_tags(scene: Scene) -> dict[str, Any]:
    camera, sad = scene.camera, scene.isocentre_distance
    table_from_receptor = TABLE_FROM_RAS["HFS"] @ camera.rotation.T @ CAMERA_FROM_RECEPTOR
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gimbal lock")
        # Extrinsic, so that with the source straight above or below it is the table that stays unturned.
        receptor, gantry, table = Rotation.from_matrix(table_from_receptor).as_euler("zyz", degrees=True)
    if abs(table) > 90:  # the same pose, with the feet kept away from the gantry
        receptor, gantry, table = receptor + 180, -gantry, table + 180
    angles = {"GantryAngle": gantry, "PatientSupportAngle": -table, "XRayImageReceptorAngle": receptor}
    dx, dy = signed_spacing(camera)
    axes = camera.rotation[:2] * [[np.sign(dx)], [1]]
    return {
        **{keyword: _decimals(round(angle, 9) % 360) for keyword, angle in angles.items()},
        "PatientPosition": "HFS",
        "PatientOrientation": ["RAHLPF"[np.argmax([*axis, *-axis])] for axis in axes],
        "IsocenterPosition": _decimals(*RAS_FROM_LPS[:3, :3] @ (camera.source + sad * camera.rotation[2])),
        "RadiationMachineSAD": _decimals(sad),
        "RTImageSID": _decimals(camera.sdd),
        "RTImagePlane": "NORMAL",
        "RTImageOrientation": _decimals(np.sign(dx), 0, 0, 0, -1, 0),
        "RTImagePosition": _decimals(-camera.principal_point[0] * dx, camera.principal_point[1] * dy),
        "XRayImageReceptorTranslation": _decimals(0, 0, sad - camera.sdd),
        "ImagePlanePixelSpacing": _decimals(dy, abs(dx)),
    }


def camera_of(context: Context) -> Camera:
    """From an RT Image; or, roughly, from a C-arm's angles and distances, aimed at the middle of the CT."""
    header = DicomFile(context.path).header
    known = header_geometry(header)
    wanted = {"c_arm_angles": "angles", "pixel_spacing": "pixel spacing", "sdd": "distance to the detector"}
    if missing := [name for key, name in wanted.items() if known.get(key) is None]:
        raise InputError(f"its header makes no camera: it has no {' or '.join(missing)}")
    rotation = rt_rotation(header)
    if rotation is None:
        rotation = rotation_from_c_arm(known["c_arm_angles"]).as_matrix()
    lps = numbers(header, "IsocenterPosition", 3)
    isocentre = context.needed_centre("this header") if lps is None else RAS_FROM_LPS[:3, :3] @ lps
    return Camera.from_pose(
        rotation,
        isocentre - (known["sod"] or 0.75 * known["sdd"]) * rotation[2],
        image_size=(header.Columns, header.Rows),
        mirrored=bool(known["likely_mirrored"]),
        **{key: known[key] for key in ("sdd", "pixel_spacing", "principal_point")},
    )
