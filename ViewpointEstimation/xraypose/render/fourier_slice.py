"""The projection-slice theorem: a parallel projection is the inverse transform of a central slice."""

import numpy as np
from scipy import fft

from xraypose.geometry.volume import Volume
from xraypose.render.fourier_grid import FourierGrid
from xraypose.render.fourier_interpolators import UNFADED_LINEAR, Interpolator, fitted
from xraypose.render.parallel_beam import ParallelBeam

# The spectrum fades out over this many cycles per voxel on each side of the Nyquist frequency. A sharp cut
# would ring; an even fade leaves the values at voxel centres as they are.
_FADE = 0.15
_BAND = 0.5 + _FADE
# A ghost is the error of each sample, which goes with its size; a few hundred hold nearly all of it.
_STRONGEST_SAMPLES = 600
# Keeps the ringing round the volume's shadow from wrapping into the image.
_MARGIN_VOXELS = 4
# A face of the volume is seen edge on if a ray drifts fewer voxels than this towards it.
_EDGE_ON_VOXELS = 6


class SliceProjector:
    """Parallel projections of one float32 volume, at its own resolution."""

    def __init__(self, volume: Volume, interpolator: Interpolator, padding: float) -> None:
        self._size, self._ras_from_ijk = volume.size, volume.ras_from_ijk[:3, :3]
        self._grid, self._interpolator = FourierGrid(volume.voxels, interpolator, padding), interpolator
        self._for_strongest = (
            fitted(interpolator.falloff, padding) if interpolator is UNFADED_LINEAR else None
        )

    def project(self, beam: ParallelBeam, image_size: tuple[int, int]) -> np.ndarray:
        """Float32 [row, column]."""
        beam_from_ijk = np.linalg.solve(beam.ras_steps, self._ras_from_ijk)
        pixel_from_ijk = beam_from_ijk[:2]
        origin = beam.centre_pixel + pixel_from_ijk @ (self._size // 2 - (self._size - 1) / 2)
        shadow = np.abs(pixel_from_ijk) @ (self._size / 2 + _MARGIN_VOXELS)
        image = np.zeros(image_size[::-1], np.float32)
        start, stop = np.ceil([origin - shadow, origin + shadow]).clip(0, image_size).astype(int)
        if (start >= stop).any():
            return image
        # From here on, only the part of the image that the volume's shadow can reach is made.
        origin, size = origin - start, stop - start
        # The image repeats with this period, which must keep the shadow's copies out of view.
        least_periods = np.maximum(origin, size - origin) + shadow
        periods = [fft.next_fast_len(int(np.ceil(period)), real=True) for period in least_periods]
        across, down = self._frequencies(np.abs(np.linalg.inv(beam_from_ijk)), periods)
        spectrum = self._slice(pixel_from_ijk, across, down)
        spectrum *= _waves(across, -origin[0]) * np.float32(abs(np.linalg.det(beam_from_ijk)))
        spectrum *= _waves(down, -origin[1])[:, None]
        window = image[start[1] : stop[1], start[0] : stop[0]]
        np.maximum(_inverse(spectrum, across, down, periods, size), 0, out=window)
        return image

    def _frequencies(self, voxels_per_step: np.ndarray, periods: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Those of the image's half spectrum, in cycles per pixel, across and down."""
        highest = (voxels_per_step[:, :2].sum(axis=0) * _BAND * periods).astype(int)
        drift = voxels_per_step[:, 2] / (voxels_per_step[:, 2] / self._size).max()
        # A face seen edge on is a step, which would ring if cut off at what the pixels resolve.
        if drift.min() > _EDGE_ON_VOXELS:
            highest = np.minimum(highest, (np.array(periods) - 1) // 2)
        return np.arange(highest[0] + 1) / periods[0], np.arange(-highest[1], highest[1] + 1) / periods[1]

    def _slice(self, pixel_from_ijk: np.ndarray, across: np.ndarray, down: np.ndarray) -> np.ndarray:
        """The volume's transform at each pair of frequencies; [down, across]."""
        per_column, per_row = (
            np.outer(*pair).astype(np.float32) for pair in zip(pixel_from_ijk, (across, down), strict=True)
        )
        frequencies = (per_column[:, None] + per_row[..., None]).reshape(3, -1)
        fade = (_BAND - np.abs(frequencies)).clip(0, 2 * _FADE).prod(axis=0) / (2 * _FADE) ** 3
        wanted = np.flatnonzero(fade > 0)
        frequencies = frequencies.take(wanted, axis=1)
        values = self._grid.at(frequencies, self._interpolator)
        if self._for_strongest is not None:
            strongest = np.abs(values).argpartition(-min(_STRONGEST_SAMPLES, len(values)))[
                -_STRONGEST_SAMPLES:
            ]
            values[strongest] = self._grid.at(frequencies[:, strongest], self._for_strongest)
        spectrum = np.zeros(len(fade), np.complex64)
        spectrum[wanted] = values * fade[wanted]
        return spectrum.reshape(len(down), len(across))


def _waves(frequencies: np.ndarray, positions: np.ndarray) -> np.ndarray:
    turns = np.multiply.outer(frequencies, positions)
    radians = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
    return np.cos(radians) + 1j * np.sin(radians)


def _inverse(
    spectrum: np.ndarray, across: np.ndarray, down: np.ndarray, periods: list[int], image_size: np.ndarray
) -> np.ndarray:
    """The first `image_size` pixels of the real image that has this half spectrum."""
    columns, rows = image_size
    close_up = periods[0] * periods[1] > 16 * columns * rows
    if close_up or max(across[-1], down[-1]) >= 0.5:
        # An FFT would spend its time outside the image, or have no room for the highest frequencies.
        twice = np.where(across > 0, 2, 1).astype(np.float32) / float(periods[0] * periods[1])
        return (
            _waves(down, np.arange(rows)).T @ (spectrum * twice) @ _waves(across, np.arange(columns))
        ).real
    padded = np.zeros((periods[1], len(across)), np.complex64)
    padded[np.rint(down * periods[1]).astype(int)] = spectrum
    return fft.irfft(fft.ifft(padded, axis=0, overwrite_x=True)[:rows], periods[0])[:, :columns]
