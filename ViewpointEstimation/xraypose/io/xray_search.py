"""Finding the X-rays in a folder, and the CT that each belongs with."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from pathlib import Path

from xraypose.io.dicom_file import DicomFile, is_dicom
from xraypose.io.dicom_tags import is_localizer, word
from xraypose.io.files import FileError, identity, reading, visible_files
from xraypose.io.overlay import is_overlay
from xraypose.io.pictures import is_picture
from xraypose.io.radiograph_file import SLICE_MODALITIES
from xraypose.io.result_names import IMAGE_SUFFIXES
from xraypose.io.volume_files import grid_size, is_volume_file

_NEVER_XRAYS = (*SLICE_MODALITIES, "NM", "SEG", "RTDOSE")
_NO_XRAYS = "the folder holds no X-ray, at any depth"


class _Kind(Enum):
    XRAY = auto()
    VOLUME = auto()
    CT_SLICE = auto()
    OTHER = auto()


def xrays_among(paths: Sequence[Path], ct: Path) -> list[Path]:
    """The paths, with each folder replaced by the X-rays in it and below it. The CT may be in there too."""
    xrays = []
    for path in paths:
        if not path.is_dir():
            xrays.append(path)
        elif found := [
            file for file, kind in _walk(path) if kind is _Kind.XRAY and identity(file) != identity(ct)
        ]:
            xrays += found
        else:
            raise FileError(path, _NO_XRAYS)
    return xrays


def by_number(path: Path) -> list[str | int]:
    """A key for sorting, so that 9 comes before 10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", str(path)))]


def pairs_in(folder: Path) -> list[tuple[Path, Path | FileError]]:
    """Each X-ray, with the CT in the nearest folder above it that holds any, or with why there is none."""
    xrays = []
    volumes: dict[Path, set[Path]] = defaultdict(set)
    for path, kind in _walk(folder):
        if kind is _Kind.XRAY:
            xrays.append(path)
        elif kind is not _Kind.OTHER:
            for parent in path.parents:
                # `read_ct` chooses among the series of a folder, and never between two patients.
                volumes[parent].add(path if kind is _Kind.VOLUME else parent)
    if not xrays:
        raise FileError(folder, _NO_XRAYS)
    if not volumes:
        raise FileError(folder, "the folder holds no CT; name the CT first, and then the X-rays")
    nearest = (volumes[next(parent for parent in xray.parents if parent in volumes)] for xray in xrays)
    unclear = "{} CTs are equally near it; list the pairs in a table"
    return [
        (xray, min(cts) if len(cts) == 1 else FileError(xray, unclear.format(len(cts))))
        for xray, cts in zip(xrays, nearest, strict=True)
    ]


def _walk(folder: Path) -> Iterator[tuple[Path, _Kind]]:
    return ((path, _kind(path)) for path in visible_files(folder))


def _kind(path: Path) -> _Kind:
    """A damaged file that looks like an image counts as one, so that it is reported and not passed over."""
    named_as_image = path.name.lower().endswith(IMAGE_SUFFIXES)
    try:
        with reading(path):
            if is_dicom(path):
                return _dicom_kind(DicomFile(path))
            if is_volume_file(path):
                return _Kind.VOLUME if grid_size(path)[2] > 1 else _Kind.XRAY
            return (
                _Kind.XRAY if (named_as_image or is_picture(path)) and not is_overlay(path) else _Kind.OTHER
            )
    except FileError:
        return _Kind.VOLUME if is_volume_file(path) else _Kind.XRAY if named_as_image else _Kind.OTHER


def _dicom_kind(file: DicomFile) -> _Kind:
    header, modality = file.header, word(file.header, "Modality")
    if modality in _NEVER_XRAYS and not (modality == "CT" and is_localizer(header)):
        return _Kind.CT_SLICE if modality == "CT" else _Kind.OTHER
    storage = getattr(header.file_meta.get("MediaStorageSOPClassUID"), "name", "")
    return _Kind.XRAY if header.get("Rows") or "Image Storage" in storage else _Kind.OTHER
