"""RTK's geometry file, and the projection image that gives its pixels their place. Its world is LPS."""

import warnings
from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import RAS_FROM_LPS
from xraypose.io.peers.common import (
    Context,
    Export,
    Scene,
    camera_from_front,
    lines_of,
    numbers_in,
    principal_offset,
    signed_spacing,
)
from xraypose.io.peers.metaimage import metaimage
from xraypose.io.volume_files import itk_name

ROOT = "RTKThreeDCircularGeometry"


def export(scene: Scene) -> Export:
    camera = scene.camera
    # RTK's z points at the source. With y kept, a mirrored image needs no flip at all.
    signs = np.array([-1, 1, -1] if camera.mirrored else [1, -1, -1])
    rotation = signs[:, None] * camera.rotation @ RAS_FROM_LPS[:3, :3]
    source = signs * (camera.rotation @ camera.source)
    principal = signs[:2] * principal_offset(camera)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gimbal lock")
        in_plane, out_of_plane, gantry = -Rotation.from_matrix(rotation).as_euler("ZXY", degrees=True) % 360
    values = {
        "GantryAngle": gantry,
        "OutOfPlaneAngle": out_of_plane,
        "InPlaneAngle": in_plane,
        "SourceToIsocenterDistance": source[2],
        "SourceToDetectorDistance": camera.sdd,
        **{f"SourceOffset{axis}": source[index] for index, axis in enumerate("XY")},
        **{f"ProjectionOffset{axis}": source[index] - principal[index] for index, axis in enumerate("XY")},
    }
    intrinsics = np.array([[-camera.sdd, 0, principal[0]], [0, -camera.sdd, principal[1]], [0, 0, 1]])
    geometry = (
        f'<?xml version="1.0"?>\n<!DOCTYPE RTKGEOMETRY>\n<{ROOT} version="3">\n  <Projection>\n'
        + "".join(f"    <{name}>{value:.15g}</{name}>\n" for name, value in values.items())
        + f"    <Matrix>\n{lines_of(intrinsics @ np.column_stack([rotation, -source]))}    </Matrix>\n"
        + f"  </Projection>\n</{ROOT}>\n"
    )
    steps = signs[:2] * signed_spacing(camera)
    detector_from_ijk = np.diag([*steps, 1, 1])
    detector_from_ijk[:2, 3] = -steps * (np.array(camera.image_size) - 1) / 2
    pixels = np.zeros(camera.image_size[::-1], np.float32) if scene.xray is None else scene.xray
    return Export({".rtk.xml": geometry, ".rtk.mha": metaimage(pixels[None], detector_from_ijk)})


def camera_of(text: str, context: Context) -> Camera:
    root = ElementTree.fromstring(text)
    if len(projections := root.findall("Projection")) != 1:
        raise InputError(f"an RTK geometry must hold one projection, but this has {len(projections)}")
    detector_from_lps = numbers_in(projections[0].findtext("Matrix", ""), 12, "RTK's Matrix").reshape(3, 4)
    sdd = numbers_in(root.findtext(".//SourceToDetectorDistance", ""), 1, "SourceToDetectorDistance")[0]
    if sdd == 0:
        raise InputError("this RTK geometry has a parallel beam, and so no source")
    size, detector_from_pixel = _pixels(context)
    projection = -np.sign(sdd) * np.linalg.solve(detector_from_pixel, detector_from_lps) @ RAS_FROM_LPS
    return camera_from_front(projection, size, np.linalg.norm(detector_from_pixel[:2, :2], axis=0))


def _pixels(context: Context) -> tuple[np.ndarray, np.ndarray]:
    """The size and place of the image beside the file; with none, RTK's usual centred and unflipped one."""
    detector_from_pixel = np.eye(3)
    if (image := context.path.with_suffix(".mha")).is_file():
        import SimpleITK as sitk

        header = sitk.ImageFileReader()
        header.SetFileName(itk_name(image))
        header.ReadImageInformation()
        size = np.array(header.GetSize()[:2])
        axes = np.reshape(header.GetDirection(), (header.GetDimension(), -1)) * header.GetSpacing()
        detector_from_pixel[:2] = np.column_stack([axes[:2, :2], header.GetOrigin()[:2]])
    else:
        detector = context.needed_detector("an RTK geometry with no .mha beside it")
        size, spacing = np.array(detector.image_size), detector.pixel_spacing
        detector_from_pixel[:2] = np.column_stack([np.diag(spacing), -(size - 1) / 2 * spacing])
    return size, detector_from_pixel
