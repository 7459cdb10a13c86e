"""The kernel in scipy's sparse matrices. It needs nothing that Slicer lacks."""

from functools import partial

import numpy as np
from scipy import sparse

from xraypose.render import sparse_sums

WANTS_THREADS = True
# Work is taken in pieces small enough to stay in the cache.
_CHUNK_VALUES = 500_000
_CHUNK_PIXELS = 16_000

place = np.asarray


def _product(table: np.ndarray, indices: np.ndarray, weights: np.ndarray) -> np.ndarray:
    starts = np.arange(0, weights.size + 1, weights.shape[1], dtype=np.int32)
    matrix = sparse.csr_array((weights.ravel(), indices.ravel(), starts), (len(weights), len(table)))
    matrix.eliminate_zeros()
    return matrix @ table


sum_slices = partial(sparse_sums.sum_slices, _product, _CHUNK_VALUES)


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
        per_column, per_row, constant, per_both = old_from_new[some].astype(np.float32).T[..., None, None]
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
