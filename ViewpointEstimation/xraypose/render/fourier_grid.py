"""A volume's Fourier transform, held on a grid and read at any frequency."""

import numpy as np

from xraypose.render.fourier_interpolators import Interpolator

# Grid points kept beyond each end of the band, so that no kernel's taps need wrapping round.
_MARGIN = 5
# Samples are read a few at a time so that their taps stay in the cache.
_CHUNK_TAPS = 65536


class FourierGrid:
    """The transform of float32 `values` [k, j, i], zero-padded `padding` times, for one interpolator.

    Its origin is voxel `size // 2`. Negative frequencies along i are not kept, being the conjugates of the
    positive ones.
    """

    def __init__(self, values: np.ndarray, interpolator: Interpolator, padding: float) -> None:
        size = np.array(values.shape[::-1])
        periods = np.ceil(size * padding)
        last = (periods // 2).astype(int) + _MARGIN
        first = np.array([-_MARGIN, -last[1], -last[2]])

        # One product for each axis pads, centres and undoes the falloff, and never transforms the padding.
        def matrix(axis: int) -> np.ndarray:
            offsets = (np.arange(size[axis]) - size[axis] // 2) / periods[axis]
            waves = np.exp(-2j * np.pi * np.outer(np.arange(first[axis], last[axis] + 1), offsets))
            return (waves / interpolator.falloff(offsets)).astype(np.complex64)

        along_i = np.ascontiguousarray(matrix(0).T).view(np.float32)
        grid = (values.reshape(-1, size[0]) @ along_i).view(np.complex64).reshape(size[2], size[1], -1)
        grid = matrix(1) @ grid
        _, self._height, self._width = grid.shape
        self._flat = (matrix(2) @ grid.reshape(size[2], -1)).ravel()
        self._periods, self._first = periods.astype(np.float32)[:, None], first.astype(np.float32)[:, None]

    def at(self, frequencies: np.ndarray, interpolator: Interpolator) -> np.ndarray:
        """Complex64 values at float32 `frequencies` (3, n), in cycles per voxel along i, j and k.

        The interpolator must have the falloff that the grid was made for.
        """
        taps = interpolator.taps
        position = frequencies - np.rint(frequencies)
        side = np.copysign(np.float32(1), position[0])
        position *= side
        position *= self._periods
        position += 1 - taps / 2 - self._first
        corner = np.floor(position)
        position -= corner
        corners = self._flat_index(*corner.astype(np.int32))
        tap_offsets = self._flat_index(*np.indices((taps,) * 3).reshape(3, -1, 1)[::-1])
        result = np.empty(len(corners), np.complex64)
        for start in range(0, len(corners), chunk := _CHUNK_TAPS // taps**3):
            part = slice(start, start + chunk)
            values = self._flat.take(corners[part] + tap_offsets)
            weights = interpolator.weights(position[:, part])
            for axis in (2, 1, 0):
                values = values.reshape(taps, -1, values.shape[-1])
                values *= weights[:, axis, None]
                values = values.sum(axis=0)
            result[part] = values[0]
        result.imag *= side
        return result

    def _flat_index(self, i: np.ndarray, j: np.ndarray, k: np.ndarray) -> np.ndarray:
        return (k * self._height + j) * self._width + i
