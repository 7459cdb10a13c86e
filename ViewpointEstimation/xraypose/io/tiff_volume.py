"""A stack of TIFF pages as a CT, as Autoscoper keeps its bones."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from xraypose.errors import InputError
from xraypose.io.hounsfield import rescaled
from xraypose.io.limits import check_ct_size
from xraypose.io.pictures import open_picture
from xraypose.threads import Progress

USUAL_INTERCEPT = -1024


def read_tiff_volume(
    path: Path, voxel_size: Sequence[float] | None, report: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """The voxels [k, j, i], with an unsigned 0 as air, and RAS from IJK, which is `stack_from_ijk`."""
    with open_picture(path) as picture:
        pages = getattr(picture, "n_frames", 1) if picture.format == "TIFF" else 1
        if pages == 1:
            raise InputError("a CT must be a 3D volume with its spacing, but this is a 2D picture")
        check_ct_size((*picture.size, pages))
        if voxel_size is None:
            raise InputError("a TIFF stack does not say how large its voxels are; give --voxel-size")
        if np.shape(voxel_size) != (3,) or not all(0 < side < np.inf for side in voxel_size):
            raise InputError(f"the voxel size must be three positive numbers, not {voxel_size}")
        first = np.array(picture)
        if first.ndim != 2 or picture.mode in ("1", "P"):
            raise InputError("a TIFF stack must have grey pages to serve as a CT")
        voxels = np.empty((pages, *first.shape), first.dtype.newbyteorder("="))
        for page in range(pages):
            report(page / pages, "Reading the CT")
            picture.seek(page)
            if picture.size != first.shape[::-1]:
                raise InputError("the pages of the TIFF stack differ in size")
            voxels[page] = np.array(picture)
    if voxels.dtype.kind == "u":
        voxels = rescaled(voxels, 16 if voxels.itemsize == 1 else 1, USUAL_INTERCEPT)
    return voxels, stack_from_ijk(voxel_size, len(first))


def stack_from_ijk(voxel_size: Iterable[float], rows: int) -> np.ndarray:
    """Autoscoper's frame of a volume with no VolumeFlip.

    The origin is at the first page's lower left corner, x runs along the rows, y up the page, and the pages
    go down z.
    """
    corner_from_ijk = np.array([[1, 0, 0, 0.5], [0, -1, 0, rows - 0.5], [0, 0, -1, -0.5], [0, 0, 0, 1]])
    return np.diag([*voxel_size, 1]) @ corner_from_ijk
