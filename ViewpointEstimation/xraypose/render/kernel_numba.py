"""The kernel as compiled loops."""

import numba
import numpy as np
from numba import float32, uint64

from xraypose.render.kernel import Stack

# Unsigned indices spare numba its check for negative ones, which would stop it vectorising.
_compiled = numba.njit(nogil=True, cache=True, fastmath=True, error_model="numpy")


@_compiled
def _taps(line: np.ndarray, at: int, rays: int, count: int, index: np.ndarray, taps: np.ndarray) -> tuple:
    """Fill in the voxel before each ray, its weight and the next one's. Returns the rays that are inside."""
    half, one, zero = float32(0.5), float32(1), float32(0)
    start, start_step, slope, slope_step = line[0], line[1], line[2], line[3]
    for ray in range(uint64(rays)):
        own_slope = slope + slope_step * float32(ray)
        position = start + start_step * float32(ray) + float32(at) * own_slope
        share = half * float32(count) - abs(position - half * float32(count - 1))
        share = min(max(share / max(abs(own_slope), float32(1e-3)) + half, zero), one)
        position = min(max(position, zero), float32(count - 1))
        below = min(np.int32(position), np.int32(count - 2))
        high = (position - float32(below)) * share
        index[ray], taps[0, ray], taps[1, ray] = below, share - high, high
    first, stop = 0, rays
    while first < stop and taps[0, first] + taps[1, first] == 0:
        first += 1
    while first < stop and taps[0, stop - 1] + taps[1, stop - 1] == 0:
        stop -= 1
    return uint64(first), uint64(stop)


@_compiled
def sum_slices(stack: Stack, lines: np.ndarray, counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    views, channels, slices = weights.shape
    rows, columns, voxels, one = counts[:, 0].max(), counts[:, 1].max(), stack.columns, uint64(1)
    sums = np.zeros((views, channels, rows, columns), np.float32)
    row_index, row_taps = np.empty(rows, np.uint32), np.empty((2, rows), np.float32)
    column_index, column_taps = np.empty(columns, np.uint32), np.empty((2, columns), np.float32)
    across = np.empty((voxels.shape[1], columns), np.float32)
    for view in range(views):
        for at in range(slices):
            if weights[view, 0, at] == 0:
                continue
            top, bottom = _taps(lines[view, 0], at, counts[view, 0], voxels.shape[1], row_index, row_taps)
            left, right = _taps(
                lines[view, 1], at, counts[view, 1], stack.column_count, column_index, column_taps
            )
            if top == bottom:
                continue
            ends = row_index[top], row_index[bottom - one]
            for column in range(left, right):
                before = uint64(at * stack.slice_step + column_index[column] * stack.column_step)
                after = before + uint64(stack.column_step)
                low, high = column_taps[0, column], column_taps[1, column]
                for row in range(uint64(min(ends)), uint64(max(ends) + 2)):
                    across[row, column] = low * voxels[before, row] + high * voxels[after, row]
            for channel in range(channels):
                weight = weights[view, channel, at]
                for row in range(top, bottom):
                    above, low, high = (
                        uint64(row_index[row]),
                        weight * row_taps[0, row],
                        weight * row_taps[1, row],
                    )
                    for column in range(left, right):
                        sums[view, channel, row, column] += (
                            low * across[above, column] + high * across[above + one, column]
                        )
    return sums


@_compiled
def warp(images: np.ndarray, old_from_new: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    count, channels, height, width = images.shape
    warped = np.zeros((len(old_from_new), channels, size[1], size[0]), np.float32)
    zero, half = float32(0), float32(0.5)
    for view in range(len(warped)):
        m, source = old_from_new[view], view % count
        for row in range(size[1]):
            r = float32(row)
            x0, y0, w0 = m[0, 1] * r + m[0, 2], m[1, 1] * r + m[1, 2], m[2, 1] * r + m[2, 2]
            dx, dy, dw = m[0, 3] * r + m[0, 0], m[1, 3] * r + m[1, 0], m[2, 3] * r + m[2, 0]
            for column in range(size[0]):
                scale = w0 + dw * float32(column)
                if scale <= 0:
                    continue
                x, y = (x0 + dx * float32(column)) / scale, (y0 + dy * float32(column)) / scale
                if not (-half <= x < width - half and -half <= y < height - half):
                    continue
                x, y = max(x, zero), max(y, zero)
                left, top = uint64(min(np.int32(x), width - 1)), uint64(min(np.int32(y), height - 1))
                right, bottom = (
                    uint64(min(np.int32(x) + 1, width - 1)),
                    uint64(min(np.int32(y) + 1, height - 1)),
                )
                x, y = x - float32(left), y - float32(top)
                for channel in range(channels):
                    upper, lower = images[source, channel, top, left], images[source, channel, bottom, left]
                    upper += x * (images[source, channel, top, right] - upper)
                    lower += x * (images[source, channel, bottom, right] - lower)
                    warped[view, channel, row, column] = upper + y * (lower - upper)
    return warped
