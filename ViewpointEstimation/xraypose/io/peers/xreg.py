"""xReg's projection data in HDF5, and its pose: an ITK transform from the camera's world to the CT's LPS."""

from io import BytesIO
from typing import Any

import numpy as np

from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import RAS_FROM_LPS
from xraypose.io.files import reading
from xraypose.io.peers import itk
from xraypose.io.peers.common import Context, Export, Scene, array_in, camera_from_front
from xraypose.io.result_files import transform_text

_DETECTOR_AHEAD, _DETECTOR_BEHIND = b"origin-at-focal-pt-det-pos-z", b"origin-at-focal-pt-det-neg-z"


def _h5py() -> Any:
    try:
        import h5py
    except ImportError:
        raise InputError("xReg's files need the Python package h5py; install it with pip") from None
    return h5py


def export(scene: Scene) -> Export:
    """The camera's world is the CT's LPS, so the pose is the identity."""
    camera = scene.camera
    # A mirrored camera looks down its negative z, and both of its focal terms are negative.
    signs = np.array([-1, 1, -1, 1] if camera.mirrored else [1, 1, 1, 1])
    with _h5py().File(content := BytesIO(), "w") as file:
        file.attrs["xreg-type"] = np.bytes_("proj-data")
        file["num-projs"] = np.uint64(1)
        cam = file.create_group("proj-000/cam")
        cam.attrs["xreg-type"] = np.bytes_("cam-model")
        cam["num-cols"], cam["num-rows"] = np.array(camera.image_size, np.uint64)
        cam["col-spacing"], cam["row-spacing"] = np.array(camera.pixel_spacing, np.float32)
        cam["cam-coord-frame-type"] = np.bytes_(_DETECTOR_BEHIND if camera.mirrored else _DETECTOR_AHEAD)
        cam["intrinsic"] = np.float32(camera.intrinsics * signs[:3] * signs[2])
        cam["extrinsic"] = np.float32(signs[:, None] * camera.camera_from_ras @ RAS_FROM_LPS)
        if scene.xray is not None:
            image = file.create_group("proj-000/img")
            image.attrs["xreg-type"] = np.bytes_("image-2D")
            image["pixels"] = scene.xray.astype(np.float32)
            image["spacing"] = np.array(camera.pixel_spacing, np.float32)[:, None]
            image["origin"], image["dir-mat"] = np.zeros((2, 1), np.float32), np.eye(2, dtype=np.float32)
    bare = "with no X-ray, xReg's file holds only the camera"
    files: dict[str, str | bytes] = {".xreg.h5": content.getvalue(), ".xreg.tfm": transform_text(np.eye(4))}
    return Export(files, [bare] * (scene.xray is None))


def camera_of(context: Context) -> Camera:
    """A .tfm of the same name is applied as the pose."""
    with _h5py().File(context.path) as file:
        if "num-projs" in file and (count := array_in(file, "num-projs")) != 1:
            raise InputError(f"an xReg file must hold one projection, but this has {count:.0f}")
        cam = file.get("proj-000/cam", file)
        intrinsic, extrinsic = array_in(cam, "intrinsic", 3, 3), array_in(cam, "extrinsic", 4, 4)
        size = [array_in(cam, key) for key in ("num-cols", "num-rows")]
        spacing = [array_in(cam, key) for key in ("col-spacing", "row-spacing")]
        frame_type = cam["cam-coord-frame-type"][()]
    if frame_type not in (_DETECTOR_AHEAD, _DETECTOR_BEHIND):  # the origin is on the detector
        extrinsic[2] = abs(np.diag(intrinsic)[:2] @ spacing) / 2 * extrinsic[3] - extrinsic[2]
    if (pose := context.path.with_suffix(".tfm")).is_file():
        with reading(pose):
            extrinsic = extrinsic @ np.linalg.inv(itk.rigid_matrix(pose))
    projection = intrinsic @ extrinsic[:3] @ RAS_FROM_LPS
    return camera_from_front(-projection if frame_type == _DETECTOR_BEHIND else projection, size, spacing)
