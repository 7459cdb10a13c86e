"""Finding the CT among the DICOM files of a folder."""

import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydicom import Dataset, uid

from xraypose.errors import InputError
from xraypose.io.dicom_file import DicomFile, is_dicom
from xraypose.io.dicom_tags import frame_tags, is_localizer, number, numbers, spacing, word
from xraypose.io.files import TRUNCATED, reading
from xraypose.io.limits import check_ct_size
from xraypose.io.volume_files import is_volume_file
from xraypose.threads import Progress

# Cone-beam CT comes under several modalities, so those that are surely something else are named instead.
_NOT_CT = ("MR", "PT", "NM", "US", "SEG", "RTDOSE")
_SAME_SCAN = ("PatientID", "StudyInstanceUID", "FrameOfReferenceUID")


@dataclass(frozen=True, eq=False)
class Slice:
    """One frame of one file, and where it lies in LPS."""

    file: DicomFile
    frame: int
    tags: Dataset
    position: np.ndarray
    steps: np.ndarray
    """2x3: from one column to the next, and from one row to the next."""


def find_series(path: Path, series: int | None, report: Progress) -> list[Slice]:
    """The slices of the one CT in a folder and all below it, or in one multi-frame file."""
    stacks: dict[tuple[object, ...], list[list[Slice]]] = defaultdict(list)
    seen = set()
    paths = files_under(path) if path.is_dir() else [path]
    for count, file_path in enumerate(paths):
        report(count / len(paths), "Sorting the DICOM files")
        with reading(file_path):
            for found in _slices_in(file_path):
                instance = (found.tags.get("SOPInstanceUID") or file_path, found.frame, *found.position)
                if instance not in seen:  # archives often hold a file twice
                    seen.add(instance)
                    key = (found.tags.get("SeriesInstanceUID"), found.tags.Rows, found.tags.Columns)
                    _add_to_parallel_stack(stacks[key], found)
    volumes = [stack for group in stacks.values() for stack in group if _has_depth(stack)]
    if not volumes and not path.is_dir():
        raise InputError("a CT must be a 3D volume, but this is a 2D image; give the folder of the series")
    if not volumes and any(map(is_volume_file, paths)):
        raise InputError("a folder must hold a DICOM series; give NIfTI, NRRD or MetaImage files by name")
    if not volumes:
        raise InputError("the folder holds no CT series in DICOM, at any depth")
    return _chosen(sorted(volumes, key=len, reverse=True), series)


def files_under(folder: Path) -> list[Path]:
    paths = [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]
    return sorted(path for path in paths if path.is_file() and path.stat().st_size)


def _slices_in(path: Path) -> list[Slice]:
    if not is_dicom(path):
        return []
    file = DicomFile(path)
    header = file.header
    if not header.get("Rows") or not header.get("Columns"):
        if header.file_meta.get("MediaStorageSOPClassUID") == uid.CTImageStorage:
            raise InputError(TRUNCATED)
        return []
    if word(header, "Modality") in _NOT_CT or header.get("SamplesPerPixel") != 1:
        return []
    if file.frame_count > 1:
        check_ct_size((header.Columns, header.Rows, file.frame_count))
    slices = []
    for frame in range(len(header.get("PerFrameFunctionalGroupsSequence") or [None])):
        tags = frame_tags(header, frame)
        position, axes = numbers(tags, "ImagePositionPatient", 3), numbers(tags, "ImageOrientationPatient", 6)
        pixel = spacing(tags, "PixelSpacing")
        if position is not None and axes is not None and pixel is not None and not is_localizer(tags):
            slices.append(Slice(file, frame, tags, position, axes.reshape(2, 3) * pixel[:, None]))
    return slices


def _add_to_parallel_stack(stacks: list[list[Slice]], new: Slice) -> None:
    for stack in stacks:
        if np.abs(stack[0].steps - new.steps).max() < 1e-3:
            stack.append(new)
            return
    stacks.append([new])


def _has_depth(stack: list[Slice]) -> bool:
    """Not so for a single image, or for the repeats of one slice by which contrast is timed."""
    return bool(np.ptp([each.position for each in stack], axis=0).any())


def _chosen(stacks: list[list[Slice]], series: int | None) -> list[Slice]:
    """The obvious one of `stacks`, which come longest first. A choice between two scans never is."""
    listing = ", ".join(_description(stack) for stack in stacks[:12]) + ", ..." * (len(stacks) > 12)
    if series is not None:
        stacks = [stack for stack in stacks if number(stack[0].tags, "SeriesNumber") == series]
        if not stacks:
            raise InputError(f"there is no CT series {series}; there are {listing}")
    scans = {tuple(word(stack[0].tags, keyword) for keyword in _SAME_SCAN) for stack in stacks}
    # Reformats are derived, but so are some scanners' main series, beside a few original planning slices.
    originals = [stack for stack in stacks if word(stack[0].tags, "ImageType") != "DERIVED"]
    if originals and 4 * len(originals[0]) >= len(stacks[0]):
        stacks = originals
    if len(scans) == 1 and (len(stacks) == 1 or len(stacks[0]) >= 2 * len(stacks[1])):
        return stacks[0]
    raise InputError(
        f"there are several CT series: {listing}; give one's own folder, or choose it with xraypose's "
        "--series or in Slicer's DICOM module"
    )


def _description(stack: list[Slice]) -> str:
    """Free text is left out, since it may name the patient."""
    series = number(stack[0].tags, "SeriesNumber")
    return f"{'unnumbered' if series is None else f'number {series:.0f}'} ({len(stack)} slices)"
