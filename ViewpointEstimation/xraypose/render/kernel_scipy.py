"""The kernel as two sparse products. It needs nothing that Slicer lacks."""

import numpy as np
from scipy import sparse

from xraypose.render.kernel import Stack

# Work is taken in pieces small enough to stay in the cache.
_CHUNK_VALUES = 500_000
_CHUNK_PIXELS = 16_000


def _taps(lines: np.ndarray, slices: np.ndarray, rays: np.ndarray, count: int) -> tuple[np.ndarray, ...]:
    """The voxel before each ray, its weight and the next one's: [view] by `slices` against `rays`."""
    start, start_step, slope, slope_step = lines.T[..., None, None]
    slopes = slope + slope_step * rays
    position = slices * slopes
    position += start + start_step * rays
    # The share of each step that is inside the volume keeps edge voxels at their full thickness.
    share = np.abs(position - np.float32((count - 1) / 2))
    np.subtract(np.float32(count / 2), share, out=share)
    share /= np.maximum(np.abs(slopes), np.float32(1e-3))
    share += np.float32(0.5)
    share.clip(0, 1, out=share)
    position.clip(0, count - 1, out=position)
    below = np.floor(position).clip(0, count - 2)
    position -= below
    position *= share
    share -= position
    return below.astype(np.int32), share, position


def _pairs(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    pairs = np.empty((*first.shape, 2), first.dtype)
    pairs[..., 0], pairs[..., 1] = first, second
    return pairs


def _sums(table: np.ndarray, indices: np.ndarray, weights: np.ndarray, terms: int) -> np.ndarray:
    """Weighted sums of rows of `table`, each of the next `terms` indices and weights."""
    starts = np.arange(0, weights.size + 1, terms, dtype=np.int32)
    return sparse.csr_array((weights.ravel(), indices.ravel(), starts), (len(starts) - 1, len(table))) @ table


def sum_slices(stack: Stack, lines: np.ndarray, counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    (views, channels, _), height = weights.shape, stack.columns.shape[1]
    used = np.flatnonzero(weights[:, 0].any(axis=0)).astype(np.int32)
    sums = np.zeros((views, channels, *counts.max(axis=0)), np.float32)
    slices_at_once = max(1, _CHUNK_VALUES // (sums.shape[3] * height))
    views_at_once = max(1, slices_at_once // max(len(used), 1))
    for view in range(0, views, views_at_once):
        some = slice(view, view + views_at_once)
        rows, columns = (np.arange(count, dtype=np.float32) for count in counts[some].max(axis=0))
        for start in range(0, len(used), slices_at_once):
            run = used[start : start + slices_at_once]
            places = run.astype(np.float32)
            index, low, high = _taps(lines[some, 1], places[:, None], columns, stack.column_count)
            index = index * stack.column_step + run[:, None] * stack.slice_step
            across = _sums(stack.columns, _pairs(index, index + stack.column_step), _pairs(low, high), 2)
            turned = across.reshape(-1, len(columns), height).mT.reshape(-1, len(columns))

            index, low, high = _taps(lines[some, 0], places, rows[:, None], height)
            index += np.arange(0, len(turned), height, np.int32).reshape(len(index), 1, -1)
            indices, taps = np.stack([index, index + 1], axis=2), np.stack([low, high], axis=2)
            for channel in range(channels):
                down = _sums(
                    turned, indices, taps * weights[some, channel, None, None][..., run], 2 * len(run)
                )
                sums[some, channel, : len(rows), : len(columns)] += down.reshape(-1, len(rows), len(columns))
    return sums


def warp(images: np.ndarray, old_from_new: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    count, channels, height, width = images.shape
    warped = np.empty((len(old_from_new), channels, size[1], size[0]), np.float32)
    flat = images.ravel()
    columns, rows = np.arange(size[0], dtype=np.float32), np.arange(size[1], dtype=np.float32)[:, None]
    firsts = (np.arange(len(warped)) % count * images[0].size)[:, None, None]
    right, down = min(width - 1, 1), min(height - 1, 1) * width
    rows_at_once = max(1, _CHUNK_PIXELS // size[0])
    views_at_once = max(1, rows_at_once // size[1])
    for view in range(0, len(warped), views_at_once):
        some = slice(view, view + views_at_once)
        per_column, per_row, constant, per_both = old_from_new[some].T[..., None, None]
        for start in range(0, size[1], rows_at_once):
            band = slice(start, start + rows_at_once)
            x, y, scale = (per_column + per_both * rows[band]) * columns + (per_row * rows[band] + constant)
            inside = scale > 0
            np.maximum(scale, np.float32(1e-20), out=scale)
            corner = []
            for position, extent in ((x, width), (y, height)):
                position /= scale
                inside &= (position >= -0.5) & (position < extent - 0.5)
                position.clip(0, extent - 1, out=position)
                before = np.floor(np.minimum(position, np.float32(max(extent - 2, 0))))
                position -= before
                corner.append(before.astype(np.intp))
            at = corner[1] * width + corner[0] + firsts[some]
            for channel in range(channels):
                upper, upper_right, lower, lower_right = (
                    flat[channel * height * width + step :].take(at)
                    for step in (0, right, down, down + right)
                )
                upper += x * (upper_right - upper)
                lower += x * (lower_right - lower)
                upper += y * (lower - upper)
                np.multiply(upper, inside, out=warped[some, channel, band])
    return warped
