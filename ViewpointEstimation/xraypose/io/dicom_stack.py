"""Stacking the slices of a DICOM series into a volume."""

import numpy as np

from xraypose.errors import InputError
from xraypose.geometry.volume import RAS_FROM_LPS
from xraypose.io.dicom_series import Slice
from xraypose.io.dicom_tags import is_padding, number
from xraypose.io.files import reading
from xraypose.io.hounsfield import AIR_HU, rescaled
from xraypose.io.limits import check_ct_size
from xraypose.threads import Progress

_WIDEST_GAP_MM = 15.0
# Scanners round positions, so a slice this share of a step from its place is taken to be there.
_IN_PLACE = 0.05


def stack_slices(slices: list[Slice], report: Progress) -> tuple[np.ndarray, np.ndarray]:
    """Hounsfield units [k, j, i] and RAS from IJK.

    Only the slices' positions are believed. Gantry tilt becomes a shear of the grid, and uneven or missing
    slices are interpolated onto an even one.
    """
    steps = slices[0].steps
    normal = np.cross(*steps) / np.linalg.norm(np.cross(*steps))
    slices = sorted(slices, key=lambda each: float(each.position @ normal))
    offsets = np.array([each.position - slices[0].position for each in slices])
    heights = offsets @ normal
    count = _even_count(heights)
    drift = offsets - np.outer(heights / heights[-1], offsets[-1])
    if np.abs(drift).max() > np.linalg.norm(steps[0]):
        raise InputError("the slices do not lie along one line; resample the series in Slicer and save it")
    rows, columns = slices[0].tags.Rows, slices[0].tags.Columns
    check_ct_size((columns, rows, count))

    places = heights / heights[-1] * (count - 1)
    places = np.where(np.abs(places - places.round()) < _IN_PLACE, places.round(), places)
    voxels = np.empty((count, rows, columns), np.int16)
    below, filled = np.empty(0), 0
    for index, (each, place) in enumerate(zip(slices, places, strict=True)):
        report(index / len(slices), "Reading the CT")
        plane = _hounsfield_units(each)
        if voxels.dtype == np.int16 and not np.array_equal(plane, plane.astype(np.int16)):
            voxels = voxels.astype(np.float32)
        for k in range(filled, int(place) + 1):
            share = (k - places[index - 1]) / (place - places[index - 1])
            voxels[k] = plane if k == place else _blended(below, plane, share)
        below, filled = plane, int(place) + 1

    lps_from_ijk = np.eye(4)
    lps_from_ijk[:3] = np.column_stack([*steps, offsets[-1] / (count - 1), slices[0].position])
    return voxels, RAS_FROM_LPS @ lps_from_ijk


def _even_count(heights: np.ndarray) -> int:
    """The number of evenly spaced slices that span these heights, at about their usual step."""
    gaps = np.diff(heights)
    if not gaps.min() > 1e-3:
        raise InputError("the series has several images at one position, as of several phases; give just one")
    usual = float(np.quantile(gaps, 0.5, method="lower"))
    if gaps.max() > max(_WIDEST_GAP_MM, 2.5 * usual):
        raise InputError(f"slices are missing: there is a gap of {gaps.max():.0f} mm between two of them")
    return int(np.sum(np.where(np.abs(gaps / usual - 1) < 0.25, 1, gaps / usual)).round()) + 1


def _blended(below: np.ndarray, above: np.ndarray, share_above: float) -> np.ndarray:
    """Padding far below air would eat into the tissue next to it, so it counts as air."""
    below, above = (np.maximum(plane.astype(np.float32), AIR_HU) for plane in (below, above))
    return np.rint(below + share_above * (above - below))


def _hounsfield_units(each: Slice) -> np.ndarray:
    with reading(each.file.path):
        stored = each.file.stored_values(each.frame)
        slope, intercept = number(each.tags, "RescaleSlope") or 1, number(each.tags, "RescaleIntercept") or 0
        plane = rescaled(stored, slope, intercept)
        padding = is_padding(each.tags, stored)
        return plane if padding is None else np.where(padding, np.int16(AIR_HU), plane)
