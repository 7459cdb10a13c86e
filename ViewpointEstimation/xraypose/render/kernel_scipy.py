"""The slice-summing kernel as two sparse products. It needs nothing that Slicer lacks."""

import numpy as np
from scipy import sparse

from xraypose.render.kernel import Taps

# Slices are taken a few at a time so that the half-resampled copy stays in the cache.
_CHUNK_VALUES = 200_000


def _matrix(
    index: np.ndarray, step: int, low: np.ndarray, high: np.ndarray, shape: tuple[int, int]
) -> sparse.csr_array:
    """A matrix whose rows share out the pairs of taps equally, in their order."""
    indices, weights = np.empty((*index.shape, 2), np.int32), np.empty((*index.shape, 2), np.float32)
    indices[..., 0], indices[..., 1], weights[..., 0], weights[..., 1] = index, index + step, low, high
    starts = np.arange(0, indices.size + 1, indices.size // shape[0], dtype=np.int32)
    return sparse.csr_array((weights.ravel(), indices.ravel(), starts), shape=shape)


class SliceKernel:
    def __init__(self, voxels: np.ndarray) -> None:
        self._voxels = voxels

    def sum_slices(self, axis: int, first: int, rows: Taps, columns: Taps, slab_size: int) -> np.ndarray:
        _, height, width = self._voxels.shape
        lines = self._voxels.reshape(-1, width)
        slice_step, row_step = (height, 1) if axis == 0 else (1, height)
        (count, row_count), column_count = rows.index.shape, columns.index.shape[1]
        sums = np.zeros((-(-count // slab_size), column_count, row_count), np.float32)
        chunk_size = max(1, _CHUNK_VALUES // (row_count * width))
        # A chunk is part of one slab, or a whole number of them.
        slabs_at_once = max(1, chunk_size // slab_size)
        for slab in range(0, len(sums), slabs_at_once):
            end = min(count, (slab + slabs_at_once) * slab_size)
            for start in range(slab * slab_size, end, chunk_size):
                part = slice(start, min(start + chunk_size, end))
                ks = np.arange(part.stop - start, dtype=np.int32)[:, None]
                line = rows.index[part] * row_step + (ks + first + start) * slice_step
                down = _matrix(line, row_step, rows.low[part], rows.high[part], (line.size, len(lines)))
                turned = (
                    (down @ lines).reshape(-1, row_count, width).transpose(0, 2, 1).reshape(-1, row_count)
                )
                taps = (columns.index[part] + ks * width, columns.low[part], columns.high[part])
                index, low, high = (_by_slab(array, min(slab_size, len(ks))) for array in taps)
                across = _matrix(index, 1, low, high, (len(index) * column_count, len(turned)))
                sums[slab : slab + len(index)] += (across @ turned).reshape(-1, column_count, row_count)
        return sums.transpose(0, 2, 1)


def _by_slab(array: np.ndarray, slab_size: int) -> np.ndarray:
    """[slice, sample] regrouped as [slab, sample, slice], with zeros to fill the last slab."""
    if spare := -len(array) % slab_size:
        array = np.concatenate([array, np.zeros((spare, array.shape[1]), array.dtype)])
    return array.reshape(-1, slab_size, array.shape[1]).transpose(0, 2, 1)
