"""Which frequencies a parallel view needs, and where its image goes. Every back end shares this geometry."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from xraypose.geometry.volume import Volume
from xraypose.render.parallel_beam import ParallelBeam, drift_of_rays, face_gain

# The spectrum fades out over this many cycles per voxel on each side of the Nyquist frequency. A sharp cut
# would ring; an even fade leaves the values at voxel centres as they are.
FADE = 0.15
BAND = 0.5 + FADE
# Keeps the ringing round the volume's shadow from wrapping into the image.
_MARGIN_VOXELS = 4
# A face of the volume is seen edge on if a ray drifts fewer voxels than this towards it.
_EDGE_ON_VOXELS = 6


class SlicePlan(NamedTuple):
    """A half spectrum [down, across]. Its sample (m, n), from (0, -highest[1]) to `highest`, is the volume's
    transform at `steps @ (m, n)`, and the image's at (m, n) / `periods` cycles per pixel."""

    window: tuple[slice, slice]
    """The rows and columns of the image that the volume's shadow can reach."""
    origin: np.ndarray
    """The (column, row) in the window of the transform's origin, which is voxel `size // 2`."""
    periods: tuple[int, int]
    highest: tuple[int, int]
    steps: np.ndarray
    """3x2, in cycles per voxel along i, j and k."""
    scale: float
    """From the volume's transform to the image's."""
    face_gain: np.ndarray | None
    """What the window is multiplied by, if anything."""

    @property
    def size(self) -> tuple[int, int]:
        """The window's columns and rows."""
        rows, columns = self.window
        return columns.stop - columns.start, rows.stop - rows.start

    @property
    def shape(self) -> tuple[int, int]:
        return 2 * self.highest[1] + 1, self.highest[0] + 1

    @property
    def across(self) -> np.ndarray:
        return np.arange(self.highest[0] + 1)

    @property
    def down(self) -> np.ndarray:
        return np.arange(-self.highest[1], self.highest[1] + 1)

    def frequencies(self, m: np.ndarray, n: np.ndarray) -> np.ndarray:
        """Of the samples (m, n); float32 (3, ...)."""
        per_m, per_n = self.steps.T.astype(np.float32)
        return np.multiply.outer(per_m, m.astype(np.float32)) + np.multiply.outer(per_n, n.astype(np.float32))


def fade(frequencies: np.ndarray) -> np.ndarray:
    """The weight, from 0 to 1, of the transform at `frequencies` (3, ...)."""
    room = np.abs(frequencies)
    np.subtract(BAND, room, out=room).clip(0, 2 * FADE, out=room)
    return room[0] * room[1] * room[2] * (2 * FADE) ** -3


class SlicePlanner:
    """For one volume. With `trim`, views leave out the empty space round it, and so need fewer samples."""

    def __init__(self, volume: Volume, *, trim: bool) -> None:
        self._size, self._ras_from_ijk = volume.size, volume.ras_from_ijk[:3, :3]
        footprint = np.asarray(volume.voxels.any(axis=0)) if trim else np.ones(volume.voxels.shape[1:], bool)
        j = np.arange(len(footprint))[footprint.any(axis=1) | ~footprint.any()]
        ends = footprint[j].argmax(axis=1), self._size[0] - 1 - footprint[j, ::-1].argmax(axis=1)
        # The volume lies within this outline (i, j), drawn out along k.
        self._outline = np.array([np.concatenate(ends), np.tile(j, 2)], float) - self._size[:2, None] // 2
        self._reach = _MARGIN_VOXELS + np.array([0.5, 0.5, self._size[2] / 2])
        self._middle = (self._size - 1) / 2 - self._size // 2

    def plan(self, beam: ParallelBeam, image_size: tuple[int, int]) -> SlicePlan | None:
        """None if the volume's shadow misses the image."""
        beam_from_ijk = np.linalg.solve(beam.ras_steps, self._ras_from_ijk)
        pixel_from_ijk, ijk_from_beam = beam_from_ijk[:2], np.linalg.inv(beam_from_ijk)
        origin = beam.centre_pixel - pixel_from_ijk @ self._middle
        outline, reach = pixel_from_ijk[:, :2] @ self._outline, np.abs(pixel_from_ijk) @ self._reach
        low, high = origin + outline.min(axis=1) - reach, origin + outline.max(axis=1) + reach
        start, stop = np.ceil([low, high]).clip(0, image_size).astype(int).tolist()
        if start[0] >= stop[0] or start[1] >= stop[1]:
            return None
        # The image repeats with these periods, which must keep the shadow's copies out of the window.
        least = np.ceil(np.maximum(high - start, stop - low)).astype(int).tolist()
        periods = fft.next_fast_len(least[0], real=True), fft.next_fast_len(least[1])
        drift = drift_of_rays(self._size, ijk_from_beam)
        bands = np.abs(ijk_from_beam[:, :2]) * BAND * periods
        # A face seen edge on is a step, which would ring if cut off at what the pixels resolve.
        wanted = np.maximum(
            bands[drift < _EDGE_ON_VOXELS].max(axis=0, initial=0), np.subtract(periods, 1) // 2
        )
        highest = np.minimum(wanted, bands.sum(axis=0)).astype(int).tolist()
        return SlicePlan(
            (slice(start[1], stop[1]), slice(start[0], stop[0])),
            origin - start,
            periods,
            (highest[0], highest[1]),
            pixel_from_ijk.T / periods,
            abs(float(np.linalg.det(beam_from_ijk))),
            face_gain(self._size, ijk_from_beam, beam.centre_pixel - start, np.subtract(stop, start), drift),
        )
