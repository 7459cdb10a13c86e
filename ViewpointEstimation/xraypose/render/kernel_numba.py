"""The slice-summing kernel as one compiled loop."""

import numba
import numpy as np

from xraypose.render.kernel import Taps


@numba.njit(nogil=True, cache=True, fastmath=True)
def _add_slices(
    voxels: np.ndarray, axis: int, first: int, rows: Taps, columns: Taps, slab_size: int, sums: np.ndarray
) -> None:
    one = np.uint32(1)  # unsigned indices spare numba its check for negative ones
    line = np.zeros(voxels.shape[2], np.float32)
    for k in range(len(rows.index)):
        inside = np.nonzero(columns.low[k] + columns.high[k])[0]
        if len(inside) == 0:
            continue
        start, stop = inside[0], inside[-1] + 1
        index, low, high = (
            columns.index[k, start:stop],
            columns.low[k, start:stop],
            columns.high[k, start:stop],
        )
        left, right = min(index[0], index[-1]), max(index[0], index[-1]) + 2
        needed = line[left:right]
        for j in range(rows.index.shape[1]):
            row, upper_weight, lower_weight = rows.index[k, j], rows.low[k, j], rows.high[k, j]
            if upper_weight + lower_weight == 0:
                continue
            if axis == 0:
                upper, lower = voxels[first + k, row, left:right], voxels[first + k, row + 1, left:right]
            else:
                upper, lower = voxels[row, first + k, left:right], voxels[row + 1, first + k, left:right]
            for i in range(len(needed)):
                needed[i] = upper_weight * upper[i] + lower_weight * lower[i]
            total = sums[k // slab_size, j, start:stop]
            for i in range(len(total)):
                at = np.uint32(index[i])
                total[i] += low[i] * line[at] + high[i] * line[at + one]


class SliceKernel:
    def __init__(self, voxels: np.ndarray) -> None:
        self._voxels = voxels

    def sum_slices(self, axis: int, first: int, rows: Taps, columns: Taps, slab_size: int) -> np.ndarray:
        count, row_count = rows.index.shape
        sums = np.zeros((-(-count // slab_size), row_count, columns.index.shape[1]), np.float32)
        _add_slices(self._voxels, axis, first, rows, columns, slab_size, sums)
        return sums
