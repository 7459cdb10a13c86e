"""The sum of resampled slices as two sparse products, in numpy or torch: across the columns, then down."""

from collections.abc import Callable

import numpy as np

from xraypose.render.arrays import Array, as_int32, as_numpy, counting, library_of, like, zeros
from xraypose.render.kernel import Stack

Product = Callable[[Array, Array, Array], Array]
"""From a table, and row numbers and weights (n, terms) that it may overwrite, to n weighted sums of rows."""


def sum_slices(
    product: Product, chunk_values: int, stack: Stack, lines: Array, counts: np.ndarray, weights: Array
) -> Array:
    """See `Kernel.sum_slices`. Slices are taken about `chunk_values` half-resampled values at a time."""
    (views, channels, slices), height = weights.shape, stack.columns.shape[1]
    sizes = np.array([height, stack.column_count])
    firsts, stops = _rays_inside(as_numpy(lines), counts, sizes, as_numpy(weights)[:, 0] > 0)
    lines, weights = like(lines, stack.columns), like(weights, stack.columns)
    sums = zeros((views, channels, *counts.max(axis=0).tolist()), stack.columns)
    slices_at_once = max(1, chunk_values // (height * max(int((stops - firsts)[:, 1].max()), 1)))
    views_at_once = max(1, slices_at_once // slices)
    for view in range(0, views, views_at_once):
        for start in range(0, slices, slices_at_once):
            some, run = slice(view, view + views_at_once), slice(start, min(start + slices_at_once, slices))
            first, stop = firsts[some, :, run].min(axis=(0, 2)), stops[some, :, run].max(axis=(0, 2))
            if (first < stop).all():
                rows, columns = map(slice, first.tolist(), stop.tolist())
                part = _sum(product, stack, lines[some], weights[some, :, run], run, rows, columns)
                sums[some, :, rows, columns] += part
    return sums


def _rays_inside(
    lines: np.ndarray, counts: np.ndarray, sizes: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The first ray that may meet each slice and the one after the last; [view, rows or columns, slice]."""
    start, start_step, slope, slope_step, _ = np.moveaxis(lines, 2, 0)[..., None]
    slices, counts = np.arange(wanted.shape[1]), counts[..., None]
    reach = (sizes[:, None] + np.maximum(np.abs(slope), np.abs(slope + slope_step * counts))) / 2 + 0.01
    spacing = start_step + slope_step * slices
    spacing[np.abs(spacing) < 1e-9] = 1e-9
    middle = ((sizes[:, None] - 1) / 2 - start - slope * slices) / spacing
    first = np.ceil(middle - reach / np.abs(spacing)).clip(0, counts).astype(int)
    stop = np.ceil(middle + reach / np.abs(spacing)).clip(0, counts).astype(int)
    met = ((first < stop).all(axis=1) & wanted)[:, None]
    return np.where(met, first, counts.max()), np.where(met, stop, 0)


def _sum(
    product: Product, stack: Stack, lines: Array, weights: Array, run: slice, rows: slice, columns: slice
) -> Array:
    xp, (views, channels, count), height = library_of(lines), weights.shape, stack.columns.shape[1]
    slices, down, across = (counting(part.start, part.stop, lines) for part in (run, rows, columns))
    index, low, high = _taps(lines[:, 1], slices[:, None], across, stack.column_count)
    index = index * stack.column_step + as_int32(slices)[:, None] * stack.slice_step
    pairs = xp.stack([index, index + stack.column_step], axis=3), xp.stack([low, high], axis=3)
    halfway = product(stack.columns, *(array.reshape(-1, 2) for array in pairs))
    turned = halfway.reshape(-1, len(across), height).mT.reshape(-1, len(across))

    index, low, high = _taps(lines[:, 0], slices, down[:, None], height)
    index = index + height * counting(0, views * count, index).reshape(views, 1, count)
    indices = xp.stack([xp.stack([index, index + 1], axis=2)] * channels, axis=1)
    taps = xp.stack([low, high], axis=2)[:, None] * weights[:, :, None, None]
    sums = product(turned, indices.reshape(-1, 2 * count), taps.reshape(-1, 2 * count))
    return sums.reshape(views, channels, len(down), len(across))


def _taps(lines: Array, slices: Array, rays: Array, count: int) -> tuple[Array, Array, Array]:
    """The voxel before each ray, its weight and the next one's: [view] by `slices` against `rays`."""
    start, start_step, slope, slope_step, least_ramp = lines.T[..., None, None]
    slopes = slope + slope_step * rays
    position = slices * slopes + (start + start_step * rays)
    move = abs(slopes).clip(1e-3, None)
    # The share of each step that is inside the volume keeps edge voxels at their full thickness.
    xp, inside = library_of(lines), count / 2 - abs(position - (count - 1) / 2)
    share = (inside / move + 0.5).clip(0, 1)
    if xp is not np and lines.requires_grad:
        # A face seen edge on is a step, which most rays miss and a few find a thousand times too steep.
        gentle = (inside / move.clip(1, None) + 0.5).clip(0, 1)
        share = share.detach() + (gentle - gentle.detach())
    below = xp.floor(position).clip(0, count - 2)
    high = share * ((position - below - 0.5) / xp.maximum(move, least_ramp).clip(None, 1) + 0.5).clip(0, 1)
    return as_int32(below), share - high, high
