"""The files that the examples name, made from the sample at half its width."""

import json
import re
from functools import cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from PIL import Image

from dicom_writer import write_dicom, write_series
from xraypose import Camera, Renderer, Volume, export_camera
from xraypose.geometry.volume import RAS_FROM_LPS, transform_points
from xraypose.io.overlay import windowed
from xraypose.io.result_files import write_camera
from xraypose.io.tiff_volume import USUAL_INTERCEPT, stack_from_ijk
from xraypose.render.attenuation import attenuation
from xraypose.sample import sample_ct

# As the examples give them.
_SDD, _PHOTO_SPACING, _TIFF_VOXEL = 1020, 0.194, (0.4, 0.4, 0.625)
_PHOTO_ZOOM = 12
_LANDMARKS = np.array([[90, 20, 80], [-80, -30, 60], [10, 40, -70]])


def provide(text):
    """Make, in the current folder, each stand-in that `text` names and no earlier example has made."""
    for name, make in _MAKERS.items():
        if re.search(rf"(?<![\w./-]){re.escape(name)}(?![\w.-])", text) and not Path(name).exists():
            Path(name).parent.mkdir(exist_ok=True)
            make(Path(name))


def save_volume(path, ct, voxels, **notes):
    lps_from_ijk = RAS_FROM_LPS @ ct.ras_from_ijk
    image = sitk.GetImageFromArray(voxels)
    image.SetSpacing(ct.spacing.tolist())
    image.SetOrigin(lps_from_ijk[:3, 3].tolist())
    image.SetDirection((lps_from_ijk[:3, :3] / ct.spacing).ravel().tolist())
    for key, value in notes.items():
        image.SetMetaData(key, value)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image, path)


@cache
def _ct():
    ct = sample_ct()
    return ct.resampled(ct.ras_from_ijk @ np.diag([2, 2, 1, 1]), ct.size // (2, 2, 1), order=0)


@cache
def _tiff_ct():
    """The whole sample, which the example's voxel size shrinks to a wrist."""
    ct = sample_ct()
    return Volume(ct.voxels, stack_from_ijk(_TIFF_VOXEL, ct.size[1]))


def _camera(primary=160, ct=_ct, image_size=(192, 176), spacing=_PHOTO_SPACING * _PHOTO_ZOOM):
    detector = {"sdd": _SDD, "image_size": image_size, "pixel_spacing": (spacing, spacing)}
    return Camera.from_c_arm(primary, 8, 5, isocentre=ct().centre, sod=780, **detector)


@cache
def _pixels(primary=160):
    return windowed(Renderer(_ct(), smooth=True).render(_camera(primary)))


def _volume(path):
    save_volume(path, _ct(), _ct().voxels)


def _series(folder):
    ct = _ct()
    lps_from_ijk = RAS_FROM_LPS @ ct.ras_from_ijk
    positions = transform_points(lps_from_ijk, np.outer(range(ct.size[2]), [0, 0, 1]))
    axes, spacing = (lps_from_ijk[:3, :3] / ct.spacing).T[:2], ct.spacing[1::-1]
    tags = {"ImageOrientationPatient": axes.ravel().tolist(), "PixelSpacing": spacing.round(6).tolist()}
    write_series(folder, ct.voxels, positions, **tags)


def _film(path, *primaries):
    frames = np.squeeze([_pixels(primary) for primary in primaries or [160]])
    spacing = np.round(_camera().pixel_spacing, 6).tolist()
    write_dicom(path, frames, ImagerPixelSpacing=spacing, DistanceSourceToDetector=_SDD)


def _films(folder):
    for number in (0, 1):
        _film(folder / f"{number}.dcm", 160 + number)


def _photo(path):
    size = np.multiply(_camera().image_size, _PHOTO_ZOOM).tolist()
    Image.fromarray(_pixels()).resize(size, Image.Resampling.BILINEAR).save(path, compress_level=1)


def _halves():
    return np.broadcast_to(1 + (np.arange(_ct().size[2]) > 66)[:, None, None], _ct().voxels.shape).astype(
        "u1"
    )


def _segmentation(path):
    notes = {}
    for n, name in enumerate(["radius", "ulna"]):
        notes |= {f"Segment{n}_ID": name, f"Segment{n}_Name": name, f"Segment{n}_LabelValue": str(n + 1)}
    save_volume(path, _ct(), _halves(), **notes)


def _tiff(path):
    first, *rest = map(Image.fromarray, (_tiff_ct().voxels - USUAL_INTERCEPT).clip(0).astype(np.uint16))
    first.save(path, save_all=True, append_images=rest)


def _calibrated_folder(folder, primary):
    folder.mkdir()
    camera = _camera(primary, _tiff_ct, (512, 512), 0.6)
    Image.fromarray(windowed(Renderer(_tiff_ct()).render(camera))).save(folder / "0001.tif")
    exported = export_camera(camera, "autoscoper", folder.parent, folder.name)
    exported.paths[0].rename(folder.with_suffix(".txt"))


def _points(path, heading):
    points = _ct().centre + _LANDMARKS
    table = np.hstack([_camera().project(points), points])[:, : len(heading.split(","))]
    np.savetxt(path, table, "%.1f", ",", header=heading, comments="")


def _markups(path):
    points = [{"position": point} for point in (_ct().centre + _LANDMARKS).tolist()]
    path.write_text(json.dumps({"markups": [{"coordinateSystem": "RAS", "controlPoints": points}]}))


def _subjects(folder):
    _volume(folder / "p1" / "ct.nii")
    _film(folder / "p1" / "films" / "ap.dcm")


def _pairs(path):
    provide(table := "ct,xray\nct.nii.gz,film.dcm\n")
    path.write_text(table)


_MAKERS = {
    "ct.nii.gz": _volume,
    "other.nrrd": lambda path: save_volume(path, _ct(), _ct().voxels[:, :, ::-1]),
    "attenuation.mha": lambda path: save_volume(path, _ct(), attenuation(_ct().voxels)),
    "cts": lambda folder: _volume(folder / "ct.nii"),
    "dicom-folder": _series,
    "radius.tif": _tiff,
    "radius.nii.gz": lambda path: save_volume(path, _ct(), _halves() - 1),
    "wrist.seg.nrrd": _segmentation,
    "film.dcm": _film,
    "a.dcm": _film,
    "b.dcm": lambda path: _film(path, 80),
    "run.dcm": lambda path: _film(path, 160, 161),
    "films": _films,
    "folder-of-frames": _films,
    "film.png": lambda path: Image.fromarray(_pixels()).save(path),
    "photo.png": _photo,
    "cam1": lambda folder: _calibrated_folder(folder, 160),
    "cam2": lambda folder: _calibrated_folder(folder, 80),
    "a.json": lambda path: write_camera(path, _camera()),
    "b.json": lambda path: write_camera(path, _camera(80)),
    "poses/film.json": lambda path: write_camera(path, _camera()),
    "points.csv": lambda path: _points(path, "column,row,R,A,S"),
    "pixels.csv": lambda path: _points(path, "column,row"),
    "F.mrk.json": _markups,
    "subjects": _subjects,
    "pairs.csv": _pairs,
}
