"""Reading a camera in our format or in another program's."""

from pathlib import Path

import numpy as np

from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import Volume
from xraypose.io.dicom_file import is_dicom
from xraypose.io.files import PathLike, first_bytes, reading
from xraypose.io.limits import MAX_CAMERA_FILE_BYTES
from xraypose.io.peers import autoscoper, dicom, diffdrr, itk, nanodrr, plastimatch, rtk, xreg
from xraypose.io.peers.common import Context
from xraypose.io.result_files import camera_from_json, read_json


def read_camera(path: PathLike, *, detector: Camera | None = None, ct: Volume | None = None) -> Camera:
    """A camera from a result, or from any format that `export_camera` writes, known by its content.

    Some formats need the CT, or leave out part of the detector. That part is taken from `detector`, which is
    usually `radiograph.unposed_camera()`.
    """
    with reading(path), np.errstate(all="ignore"):
        return _camera_of(Context(Path(path), detector, ct))


def _camera_of(context: Context) -> Camera:
    start = first_bytes(context.path, MAX_CAMERA_FILE_BYTES + 1)
    if start.startswith(b"#Insight") or (start.startswith(b"\x89HDF") and b"TransformGroup" in start):
        return itk.camera_of(context)
    if start.startswith(b"\x89HDF"):
        return xreg.camera_of(context)
    if is_dicom(context.path):
        return dicom.camera_of(context)
    if start.startswith(b"PK\3\4"):
        raise InputError("an archive such as xvr's parameters.pt is never opened; save its values as JSON")
    if len(start) > MAX_CAMERA_FILE_BYTES:
        raise InputError(f"a camera file has at most {MAX_CAMERA_FILE_BYTES:,} bytes")
    text = start.decode("utf-8-sig", "replace").lstrip()
    if text.lower().startswith("image size"):
        return autoscoper.camera_of(text, context)
    if text.startswith("<") and rtk.ROOT in text:
        return rtk.camera_of(text, context)
    if context.path.suffix.lower() == ".json" or text.startswith("{"):
        content = read_json(context.path)
        if "projection" not in content and "drr" in content:
            return diffdrr.camera_of(content, context)
        return nanodrr.camera_of(content) if "k_inv" in content else camera_from_json(content)
    if "Extrinsic" in text:
        return plastimatch.camera_of(text, context)
    raise InputError(
        "this is not a result, nor a camera of ITK, DiffDRR, nanodrr, Plastimatch, RTK, xReg or Autoscoper"
    )
