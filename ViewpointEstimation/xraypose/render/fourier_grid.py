"""A volume's Fourier transform, held on a grid and read at any frequency."""

import numpy as np

from xraypose.render.fourier_interpolators import Interpolator
from xraypose.render.fourier_plan import SlicePlan, fade

# Grid points kept beyond each end of the band, so that no kernel's taps need wrapping round.
_MARGIN = 5
# Samples are read a few at a time so that their taps stay in the cache.
_CHUNK_SAMPLES, _CHUNK_TAPS, _CHUNK_LINES = 8192, 131072, 2048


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
        along_j, along_k = matrix(1), matrix(2)
        # Working within the finished grid's own memory keeps the peak low.
        grid = np.empty((last - first + 1)[::-1], np.complex64)
        for k, plane in enumerate(values):
            np.matmul(along_j, (plane @ along_i).view(np.complex64), out=grid[k])
        lines = grid.reshape(len(grid), -1)
        for start in range(0, lines.shape[1], _CHUNK_LINES):
            part = lines[:, start : start + _CHUNK_LINES]
            part[:] = along_k @ part[: size[2]]
        self.flat = grid.ravel()
        self.strides = np.array([1, grid.shape[2], grid[0].size], np.int32)
        """Places in `flat` for a step along i, j and k."""
        self.periods = periods.astype(np.float32)
        """Grid points to a cycle per voxel."""
        self.first = first.astype(np.float32)
        """The grid point (i, j, k) at the start of `flat`."""

    def slice(self, plan: SlicePlan, interpolator: Interpolator) -> np.ndarray:
        """The plan's half spectrum, faded; complex64 [down, across]."""
        across, down = plan.across, plan.down
        spectrum = np.zeros(plan.shape, np.complex64)
        for start in range(0, len(down), rows := -(-_CHUNK_SAMPLES // len(across))):
            frequencies = plan.frequencies(across[None], down[start : start + rows, None]).reshape(3, -1)
            weights = fade(frequencies)
            wanted = weights > 0
            values = self.at(frequencies.compress(wanted, axis=1), interpolator)
            spectrum[start : start + rows].ravel()[wanted] = values * weights[wanted]
        return spectrum

    def at(self, frequencies: np.ndarray, interpolator: Interpolator) -> np.ndarray:
        """Complex64 values at float32 `frequencies` (3, n), in cycles per voxel along i, j and k.

        The interpolator must have the falloff that the grid was made for.
        """
        taps = interpolator.taps
        position = frequencies - np.rint(frequencies)
        side = np.copysign(np.float32(1), position[0])
        position *= side
        position *= self.periods[:, None]
        position += 1 - taps / 2 - self.first[:, None]
        corner = np.floor(position)
        position -= corner
        i, j, k = corner.astype(np.int32)
        corners = (i + j * self.strides[1] + k * self.strides[2]).astype(np.intp)
        weights = interpolator.weights(position)
        values = self._by_tap(corners, weights) if taps <= 2 else self._by_sample(corners, weights)
        values.imag *= side
        return values

    def _by_tap(self, corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For a narrow kernel: each operation runs over all the samples."""
        weights = weights.astype(np.complex64)

        def blended(axis: int, start: int) -> np.ndarray:
            if axis < 0:
                return self.flat[start:].take(corners, mode="wrap")
            total = blended(axis - 1, start)
            total *= weights[0, axis]
            for tap in range(1, len(weights)):
                values = blended(axis - 1, start + tap * self.strides[axis])
                values *= weights[tap, axis]
                total += values
            return total

        return blended(2, 0)

    def _by_sample(self, corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """For a wide kernel: each sample's taps are copied in runs along i, then reduced by products."""
        taps, point = len(weights), self.flat.itemsize
        runs = np.ndarray(len(self.flat) - taps + 1, f"V{taps * point}", self.flat, strides=(point,))
        offsets = np.add.outer(np.arange(taps) * self.strides[2], np.arange(taps) * self.strides[1]).ravel()
        along_i, along_j, along_k = np.ascontiguousarray(weights.transpose(1, 2, 0))[:, :, None]
        result = np.empty(len(corners), np.complex64)
        for start in range(0, len(corners), chunk := _CHUNK_TAPS // taps**3):
            part = slice(start, start + chunk)
            values = runs[corners[part, None] + offsets].view(np.float32)
            for along in (along_k, along_j, along_i):
                values = along[part] @ values.reshape(len(values), taps, -1)
            result[part] = values.view(np.complex64).ravel()
        return result
