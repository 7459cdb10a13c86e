"""The kernel as compiled loops.

Rays are taken in strips of columns, and slices in blocks. A slice's columns are vectors in memory, so
blending across them takes whole vectors. The result is transposed, so that blending down does too.
Unsigned indices spare numba its check for negative ones, which would stop it vectorising.
"""

from math import prod
from typing import NamedTuple

import numpy as np
from numpy import float32, int32, int64, uint64

from xraypose.render.compiling import compiled, inlined
from xraypose.render.kernel import Stack
from xraypose.render.lanes import LANES, add_scaled, load, prefetch, store, transpose, zeros

WANTS_THREADS = True
_STRIP, _BLOCK = 2 * LANES, 4

place = np.asarray


def sum_slices(stack: Stack, lines: np.ndarray, counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    rows, columns = (-(-counts.max(axis=0) // _STRIP) * _STRIP).tolist()
    channels, tall = weights.shape[1], stack.columns.shape[1] + LANES
    work = _Work(
        np.zeros((2, _BLOCK, max(rows, columns)), int32),
        np.zeros((2, _BLOCK, 2, max(rows, columns)), float32),
        _aligned(LANES, -(-tall // LANES) * LANES),
        _aligned(_BLOCK, tall, _STRIP),
        _aligned(channels, columns // _STRIP, rows, _STRIP),
    )
    sums = np.zeros((len(lines), channels, counts[:, 0].max(), columns), float32)
    _sum_slices(stack, _plain(lines), np.ascontiguousarray(counts), _plain(weights), work, sums)
    return sums


def warp(images: np.ndarray, old_from_new: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return _warp(_plain(images), _plain(old_from_new), size)


def _plain(array: np.ndarray) -> np.ndarray:
    """numba would compile again for any other kind of array."""
    return np.require(array, float32, ["C", "W"])


def _aligned(*shape: int) -> np.ndarray:
    """Zeros that start on a cache line; a vector that straddles two takes twice as long to read."""
    array = np.zeros(prod(shape) + LANES, float32)
    return array[-array.ctypes.data // 4 % LANES :][: prod(shape)].reshape(shape)


class _Work(NamedTuple):
    voxel: np.ndarray
    """[rows or columns, slice of the block, ray]: the voxel before the ray."""
    taps: np.ndarray
    """[rows or columns, slice of the block, that voxel or the next, ray]: its weight."""
    tile: np.ndarray
    """[ray, row of voxels]: one slice, blended across its columns."""
    turned: np.ndarray
    """[slice of the block, row of voxels, ray of the strip]: the same, transposed."""
    strips: np.ndarray
    """[channel, strip, row of rays, ray of the strip]: one view's sums."""


@compiled
def _sum_slices(
    stack: Stack, lines: np.ndarray, counts: np.ndarray, weights: np.ndarray, work: _Work, sums: np.ndarray
) -> None:
    (voxel, taps, tile, turned, strips), (views, channels, slices) = work, weights.shape
    columns, height = stack.columns, stack.columns.shape[1]
    column_step, slice_step = stack.column_step * height, stack.slice_step * height
    spans, scales = np.empty((_BLOCK, 3), int64), np.empty((channels, _BLOCK), float32)
    for view in range(views):
        at = 0
        while at < slices:
            filled, top, bottom, left, right = 0, counts[view, 0], 0, counts[view, 1], 0
            scales[:] = 0
            while at < slices and filled < _BLOCK:
                if weights[view, 0, at] != 0:
                    first, stop = _find_taps(lines, counts, view, 0, at, height, filled, voxel, taps)
                    begin, end = _find_taps(
                        lines, counts, view, 1, at, stack.column_count, filled, voxel, taps
                    )
                    if first < stop and begin < end:
                        top, bottom = min(top, first), max(bottom, stop)
                        left, right = min(left, begin), max(right, end)
                        ends = voxel[0, filled, first], voxel[0, filled, stop - 1]
                        spans[filled, 0], spans[filled, 1], spans[filled, 2] = at, min(ends), max(ends) + 2
                        for channel in range(channels):
                            scales[channel, filled] = weights[view, channel, at]
                        filled += 1
                at += 1

            for strip in range(left // _STRIP, -(-right // _STRIP)):
                for n in range(filled):
                    origin, first, stop = spans[n, 0] * slice_step, spans[n, 1], spans[n, 2]
                    for part in range(0, _STRIP, LANES):
                        for lane in range(LANES):
                            ray = uint64(strip * _STRIP + part + lane)
                            before = origin + voxel[1, n, ray] * column_step
                            low, high, row = taps[1, n, 0, ray], taps[1, n, 1, ray], first
                            while row < stop:
                                prefetch(columns, before + row + slice_step)
                                prefetch(columns, before + row + slice_step + column_step)
                                blend = _plus_blend(zeros(), columns, before + row, column_step, low, high)
                                store(tile, lane * tile.shape[1] + row - first, blend)
                                row += LANES
                        for row in range(first, stop, LANES):
                            target = (n * turned.shape[1] + row) * _STRIP + part
                            transpose(tile, row - first, tile.shape[1], turned, target, _STRIP)
                for channel in range(channels):
                    _add_down(voxel, taps, turned, scales, channel, top, bottom, strips, strip)
        _move_out(strips, counts[view, 0], -(-counts[view, 1] // _STRIP), sums, view)


@inlined
def _find_taps(
    lines: np.ndarray,
    counts: np.ndarray,
    view: int,
    side: int,
    at: int,
    count: int,
    n: int,
    voxel: np.ndarray,
    taps: np.ndarray,
) -> tuple[int, int]:
    """For slice `at`, as the block's `n`th. Returns the first ray inside it, and the one after the last."""
    half, one, zero = float32(0.5), float32(1), float32(0)
    start, start_step, least_ramp = lines[view, side, 0], lines[view, side, 1], lines[view, side, 4]
    first_slope, slope_step = lines[view, side, 2], lines[view, side, 3]
    first, stop = 0, counts[view, side]
    for ray in range(uint64(-(-stop // _STRIP) * _STRIP)):
        slope = first_slope + slope_step * float32(int32(ray))
        position = start + start_step * float32(int32(ray)) + float32(at) * slope
        move = max(abs(slope), float32(1e-3))
        inside = half * float32(count) - abs(position - half * float32(count - 1))
        share = min(max(inside / move + half, zero), one)
        below = np.floor(min(max(position, zero), float32(count - 2)))
        high = share * min(max((position - below - half) / min(max(move, least_ramp), one) + half, zero), one)
        # Clamped again as an integer, in case a float overflowed.
        voxel[side, n, ray] = min(max(int32(below), int32(0)), int32(count - 2))
        taps[side, n, 0, ray], taps[side, n, 1, ray] = share - high, high
    while first < stop and taps[side, n, 0, first] + taps[side, n, 1, first] == 0:
        first += 1
    while first < stop and taps[side, n, 0, stop - 1] + taps[side, n, 1, stop - 1] == 0:
        stop -= 1
    return first, stop


@inlined
def _add_down(
    voxel: np.ndarray,
    taps: np.ndarray,
    turned: np.ndarray,
    scales: np.ndarray,
    channel: int,
    top: int,
    bottom: int,
    strips: np.ndarray,
    strip: int,
) -> None:
    """Add the block's slices to one strip, keeping each row's sum in registers meanwhile."""
    for row in range(uint64(top), uint64(bottom)):
        at = ((channel * strips.shape[1] + strip) * strips.shape[2] + int64(row)) * _STRIP
        left, right = load(strips, at), load(strips, at + LANES)
        for n in range(_BLOCK):
            above = (n * turned.shape[1] + voxel[0, n, row]) * _STRIP
            low, high = scales[channel, n] * taps[0, n, 0, row], scales[channel, n] * taps[0, n, 1, row]
            left = _plus_blend(left, turned, above, _STRIP, low, high)
            right = _plus_blend(right, turned, above + LANES, _STRIP, low, high)
        store(strips, at, left)
        store(strips, at + LANES, right)


@inlined
def _plus_blend(total: object, array: np.ndarray, at: int, step: int, low: float, high: float) -> object:
    return add_scaled(add_scaled(total, low, load(array, at)), high, load(array, at + step))


@inlined
def _move_out(strips: np.ndarray, rows: int, strip_count: int, sums: np.ndarray, view: int) -> None:
    for channel in range(len(strips)):
        for strip in range(strip_count):
            for row in range(rows):
                source = ((channel * strips.shape[1] + strip) * strips.shape[2] + row) * _STRIP
                line = (view * len(strips) + channel) * sums.shape[2] + row
                target = line * sums.shape[3] + strip * _STRIP
                for part in range(0, _STRIP, LANES):
                    store(sums, target + part, load(strips, source + part))
                    store(strips, source + part, zeros())


@compiled
def _warp(images: np.ndarray, old_from_new: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    count, channels, height, width = images.shape
    warped = np.zeros((len(old_from_new), channels, size[1], size[0]), float32)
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
                left, top = uint64(min(int32(x), width - 1)), uint64(min(int32(y), height - 1))
                right, bottom = (
                    uint64(min(int32(x) + 1, width - 1)),
                    uint64(min(int32(y) + 1, height - 1)),
                )
                x, y = x - float32(left), y - float32(top)
                for channel in range(channels):
                    upper, lower = images[source, channel, top, left], images[source, channel, bottom, left]
                    upper += x * (images[source, channel, top, right] - upper)
                    lower += x * (images[source, channel, bottom, right] - lower)
                    warped[view, channel, row, column] = upper + y * (lower - upper)
    return warped
