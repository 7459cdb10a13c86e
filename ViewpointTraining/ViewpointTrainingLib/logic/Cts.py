"""The CTs of a run, as files that the worker can read."""

import time
from itertools import groupby
from pathlib import Path

from ViewpointEstimationLib.logic.CtInput import CtInput
from ViewpointEstimationLib.logic.Outputs import Outputs
from ViewpointEstimationLib.logic.Parameters import Node, Parameters
from ViewpointTrainingLib.logic.Run import SUFFIX
from xraypose.geometry.volume import RAS_FROM_LPS
from xraypose.io.dicom_file import DicomFile, is_dicom
from xraypose.io.dicom_tags import is_localizer, word
from xraypose.io.files import FileError, blaming, reading, visible_files
from xraypose.io.peers.metaimage import metaimage
from xraypose.io.volume_files import grid_size, is_volume_file
from xraypose.threads import Progress, ignore_progress

_REPORT_SECONDS = 0.05


def ctsIn(folder: Path, progress: Progress = ignore_progress) -> list[Path]:
    """The 3D volume files in and below a folder, and the folders there that hold DICOM CT slices."""
    found: list[Path] = []
    due = 0.0
    for parent, paths in groupby(visible_files(folder), lambda path: path.parent):
        # The copies in an unfinished run are not the user's CTs.
        if parent != folder and parent.suffix == SUFFIX:
            continue
        holdsSlices = False
        for path in paths:
            if time.monotonic() > due:
                progress(0, f"Looking for CTs ({len(found)} so far)")
                due = time.monotonic() + _REPORT_SECONDS
            if _isVolume(path):
                found.append(path)
            elif not holdsSlices and (holdsSlices := _isCtSlice(path)):
                found.append(parent)
    if not found:
        raise FileError(folder, "the folder holds no CT, at any depth")
    return sorted(found)


def saveCt(node: Node, path: Path, progress: Progress) -> Path:
    """As Viewpoint Estimation sees it, under its transforms, and with no name or header."""
    ct = CtInput(Outputs(Parameters())).estimator(node, progress).ct
    with blaming(path):
        path.write_bytes(metaimage(ct.voxels, RAS_FROM_LPS @ ct.ras_from_ijk))
    return path


def _isVolume(path: Path) -> bool:
    """A damaged one counts, so that it is reported and not passed over."""
    try:
        with reading(path):
            return is_volume_file(path) and not path.name.endswith(".seg.nrrd") and grid_size(path)[2] > 1
    except FileError:
        return True


def _isCtSlice(path: Path) -> bool:
    try:
        with reading(path):
            if not is_dicom(path):
                return False
            header = DicomFile(path).header
            return word(header, "Modality") == "CT" and not is_localizer(header)
    except FileError:
        return False
