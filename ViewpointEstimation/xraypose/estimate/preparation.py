"""Bringing a CT, or a region of it, into the form that the estimator works on."""

from itertools import product

import numpy as np

from xraypose.errors import InputError
from xraypose.geometry.volume import TISSUE_HU, Volume, transform_points
from xraypose.io.hounsfield import AIR_HU

_MARGIN_MM = 25.0
_BONE_HU = 250


def _sample(volume: Volume) -> tuple[np.ndarray, np.ndarray]:
    step = np.maximum(1, volume.size // 100)
    return volume.voxels[:: step[2], :: step[1], :: step[0]], step


def in_hounsfield_units(ct: Volume) -> Volume:
    """The CT or, if it has no air near -1000, rescaled so that its background is air and the rest water.

    That suits cone-beam CTs and masked bones. Only contrast is matched, so the scale need not be right.
    """
    sample = _sample(ct)[0]
    background = float(np.nanpercentile(sample, 0.5))
    if background < TISSUE_HU:
        return ct
    above = sample[sample > np.nanmean(sample)]
    if above.size == 0 or above.mean() <= background:
        raise InputError("the CT is blank: its voxels all have the same value")
    scale = np.float32(-AIR_HU / (above.mean(dtype=float) - background))
    return Volume((ct.voxels - np.float32(background)) * scale + np.float32(AIR_HU), ct.ras_from_ijk)


def as_in_the_body(ct: Volume) -> Volume:
    """The CT itself or, if it is a bone cut out of its scan, what that bone adds to soft tissue.

    Such a bone is cropped tightly, so it is also given room for its edges, and its cut end is drawn out.
    """
    sample = _sample(ct)[0]
    tissue = sample[sample > TISSUE_HU]
    if tissue.size == 0 or np.median(tissue) < _BONE_HU:
        return ct
    excess = np.fmax(ct.voxels, 0, dtype=np.float32) * np.float32(-AIR_HU / np.median(tissue)) + np.float32(
        AIR_HU
    )
    margin = np.ceil(ct.size / 8).astype(int)
    padded = np.pad(excess, np.repeat(margin[::-1, None], 2, axis=1), mode="edge")
    ras_from_ijk = ct.ras_from_ijk.copy()
    ras_from_ijk[:3, 3] = transform_points(ct.ras_from_ijk, -margin)
    return Volume(padded, ras_from_ijk)


def _span(inside: np.ndarray) -> np.ndarray:
    """The first and the last index along i, j and k at which any voxel is true; shape (2, 3)."""
    return np.array(
        [np.flatnonzero(inside.any(axis=others))[[0, -1]] for others in ((0, 1), (0, 2), (1, 2))]
    ).T


def _cropped_around(ct: Volume, ijk: np.ndarray) -> Volume:
    margin = _MARGIN_MM / ct.spacing
    start, stop = (
        np.clip(end, 0, ct.size).astype(int)
        for end in (ijk.min(axis=0) - margin, ijk.max(axis=0) + margin + 2)
    )
    if (stop - start < 2).any():
        raise InputError("the mask lies outside the CT")
    return ct.cropped(start, stop)


def without_empty_air(ct: Volume) -> Volume:
    sample, step = _sample(ct)
    if not (sample > TISSUE_HU).any():
        raise InputError(f"the CT holds only air: next to nothing in it is above {TISSUE_HU} HU")
    return _cropped_around(ct, _span(sample > TISSUE_HU) * step)


def region_of(ct: Volume, mask: Volume) -> tuple[Volume, Volume]:
    """The CT cropped to the neighbourhood of a mask on any grid, and the mask on that crop's grid."""
    inside = mask.voxels != 0
    if not inside.any():
        raise InputError("the mask is empty")
    corners = np.array(list(product(*_span(inside).T)))
    crop = _cropped_around(ct, transform_points(np.linalg.solve(ct.ras_from_ijk, mask.ras_from_ijk), corners))
    on_grid = Volume(inside.view(np.uint8), mask.ras_from_ijk).resampled(
        crop.ras_from_ijk, crop.size, order=0
    )
    if not on_grid.voxels.any():
        raise InputError("the mask lies outside the CT")
    return crop, on_grid
