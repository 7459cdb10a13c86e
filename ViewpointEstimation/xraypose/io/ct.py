"""Reading a CT from any kind of file, or from a DICOM folder."""

from collections.abc import Sequence
from contextlib import suppress
from math import prod
from pathlib import Path

import numpy as np

from xraypose.errors import InputError
from xraypose.geometry.volume import TISSUE_HU, Volume
from xraypose.io.dicom_file import is_dicom
from xraypose.io.dicom_series import files_under, find_series
from xraypose.io.dicom_stack import stack_slices
from xraypose.io.files import PathLike, reading
from xraypose.io.hounsfield import AIR_HU
from xraypose.io.limits import check_ct_size
from xraypose.io.pictures import is_picture
from xraypose.io.tiff_volume import read_tiff_volume
from xraypose.io.volume_files import grid_size, is_volume_file, read_volume_file
from xraypose.threads import Progress, part_of, run_with_progress

_SORTING_SHARE = 0.4


def read_ct(
    path: PathLike,
    progress: Progress | None = None,
    *,
    series: int | None = None,
    voxel_size: Sequence[float] | None = None,
) -> Volume:
    """A CT from NIfTI, NRRD, MetaImage, a DICOM folder, an enhanced multi-frame DICOM file or a TIFF stack.

    `series` is the Series Number to take from a folder of several. `voxel_size`, in mm per column, row and
    page, is for a TIFF stack alone. Raises `InputError`, naming the file.
    """
    return run_with_progress(lambda report: _read(Path(path), series, voxel_size, report), progress)


def rough_voxel_count(path: Path) -> int:
    """For planning memory, without reading the CT. It is 0 for a file that cannot be read."""
    with suppress(InputError), reading(path):
        if path.is_dir():
            return 512 * 512 * len(files_under(path))
        return prod(grid_size(path)) if is_volume_file(path) else path.stat().st_size
    return 0


def _read(path: Path, series: int | None, voxel_size: Sequence[float] | None, report: Progress) -> Volume:
    with reading(path):
        is_series = path.is_dir() or is_dicom(path)
        if voxel_size is not None and (is_series or is_volume_file(path)):
            raise InputError("a voxel size is only for a TIFF stack; this CT has its own")
        if is_series:
            slices = find_series(path, series, part_of(report, 0, _SORTING_SHARE))
            voxels, ras_from_ijk = stack_slices(slices, part_of(report, _SORTING_SHARE, 1))
        elif is_volume_file(path):
            voxels, ras_from_ijk = read_volume_file(path, check_ct_size, report)
        elif is_picture(path):
            voxels, ras_from_ijk = read_tiff_volume(path, voxel_size, report)
        else:
            raise InputError("this is not a CT in NIfTI, NRRD, MetaImage or DICOM")
        voxels = voxels.astype(np.int16 if np.can_cast(voxels.dtype, np.int16) else np.float32, copy=False)
        if voxels.dtype == np.float32:
            for plane in voxels:
                plane[~np.isfinite(plane)] = AIR_HU
        if voxels.max() <= TISSUE_HU:
            raise InputError(f"the CT holds only air: no voxel is above {TISSUE_HU} HU")
        return Volume(voxels, ras_from_ijk)
