"""NIfTI, NRRD and MetaImage: files that hold a grid and its place in the world."""

import re
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from xraypose.errors import InputError
from xraypose.geometry.volume import RAS_FROM_LPS
from xraypose.io.files import TRUNCATED, first_bytes
from xraypose.io.nifti import read_nifti
from xraypose.io.quiet import native_errors_dropped
from xraypose.threads import Progress, ignore_progress

_NIFTI = (".nii.gz", ".nii")
_NRRD = (".nrrd", ".nhdr")
_METAIMAGE = (".mha", ".mhd")
VOLUME_SUFFIXES = (*_NIFTI, *_NRRD, *_METAIMAGE)


def is_volume_file(path: Path) -> bool:
    return path.name.lower().endswith(VOLUME_SUFFIXES)


def read_volume_file(
    path: Path, check_size: Callable[[Sequence[int]], None], report: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """The voxels [k, j, i] and RAS from IJK. `check_size` sees the size along i, j and k beforehand."""
    voxels, ras_from_ijk, _ = read_layers(path, check_size, report, several=False)
    return voxels[..., 0], ras_from_ijk


def read_layers(
    path: Path,
    check_size: Callable[[Sequence[int]], None],
    report: Progress = ignore_progress,
    several: bool = True,
) -> tuple[np.ndarray, np.ndarray, dict[str, str]]:
    """The same for voxels [k, j, i, layer], as Slicer saves overlapping segments, and the header's notes."""
    name = path.name.lower()
    if name.endswith(_NIFTI):
        voxels, ras_from_ijk = read_nifti(path, check_size, report)
        return voxels[..., None], ras_from_ijk, {}
    import SimpleITK as sitk  # large, and most CTs and X-rays are read without it

    start = first_bytes(path, 1 << 20)
    reader = sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if name.endswith(_NRRD) else "MetaImageIO")
    reader.SetFileName(itk_name(path))
    reader.ReadImageInformation()
    size, layers = [*reader.GetSize(), 1], reader.GetNumberOfComponents()
    if max(size[3:], default=1) > 1 or (layers > 1 and not several):
        raise InputError("the file holds several volumes, or several values a voxel; save just one")
    check_size([*size[:2], size[2] * layers])
    report(0.1, "Reading the CT")
    if name.endswith(_METAIMAGE):
        _check_metaimage_stream(path, start)
    with native_errors_dropped():
        image = reader.Execute()
    dimension = image.GetDimension()
    axes = np.reshape(image.GetDirection(), (dimension, dimension)) * image.GetSpacing()
    spatial = min(dimension, 3)
    lps_from_ijk = np.eye(4)
    lps_from_ijk[:spatial, :spatial] = axes[:3, :3]
    lps_from_ijk[:spatial, 3] = image.GetOrigin()[:3]
    notes = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys() if key.isascii()}
    return sitk.GetArrayFromImage(image).reshape(*size[2::-1], layers), RAS_FROM_LPS @ lps_from_ijk, notes


def grid_size(path: Path) -> Sequence[int]:
    """The size along i, j and k, from the header alone."""

    class Found(Exception):
        pass

    def stop(size: Sequence[int]) -> None:
        raise Found(size)

    try:
        voxels, _ = read_volume_file(path, stop, ignore_progress)
    except Found as found:
        return found.args[0]
    return voxels.shape[::-1]


def itk_name(path: Path) -> str:
    """The path as SimpleITK wants it. One that is not valid text would stop the whole process."""
    if any("\ud800" <= letter <= "\udfff" for letter in str(path)):
        raise InputError("its name is not valid UTF-8; rename it")
    return str(path)


def _check_metaimage_stream(path: Path, start: bytes) -> None:
    """ITK returns whatever lay in memory where compressed voxels are missing or damaged."""
    data_file = re.search(rb"^ElementDataFile\s*=\s*(.*?)\s*?\n", start, re.MULTILINE)
    if not data_file or not re.search(rb"^CompressedData\s*=\s*[Tt1]", start, re.MULTILINE):
        return
    local = data_file[1].upper() == b"LOCAL"
    stream = zlib.decompressobj(wbits=zlib.MAX_WBITS + 32)
    with (path if local else path.parent / data_file[1].decode()).open("rb") as file:
        file.seek(data_file.end() if local else 0)
        while not stream.eof:
            if not (chunk := file.read(1 << 16)):
                raise InputError(TRUNCATED)
            stream.decompress(chunk)
