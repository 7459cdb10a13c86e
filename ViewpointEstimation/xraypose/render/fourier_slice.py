"""The projection-slice theorem: a parallel projection is the inverse transform of a central slice."""

from importlib import import_module

import numpy as np
from scipy import fft

from xraypose.geometry.volume import Volume
from xraypose.render.fourier_grid import FourierGrid
from xraypose.render.fourier_interpolators import UNFADED_LINEAR, Interpolator, fitted
from xraypose.render.fourier_plan import SlicePlan, SlicePlanner, fade
from xraypose.render.parallel_beam import ParallelBeam

# A ghost is the error of each sample, which goes with its size; a few hundred hold nearly all of it.
STRONGEST_SAMPLES = 600
# Samples on each side of frequency zero, among which most of those are.
_LOWEST = 32


class SliceProjector:
    """Parallel projections of one float32 volume, at its own resolution."""

    def __init__(self, volume: Volume, interpolator: Interpolator, padding: float, backend: str) -> None:
        mixed = interpolator is UNFADED_LINEAR
        # The other kernels keep the whole box, with any ghosts in it, so that they can be compared.
        self.planner = SlicePlanner(volume, trim=mixed)
        grid_type = FourierGrid
        if backend == "numba":
            grid_type = import_module("xraypose.render.fourier_numba").CompiledGrid
        self.grid, self.interpolator = grid_type(volume.voxels, interpolator, padding), interpolator
        self.for_strongest = fitted(interpolator.falloff, padding) if mixed else None

    def project(self, beam: ParallelBeam, image_size: tuple[int, int]) -> np.ndarray:
        """Float32 [row, column]."""
        image = np.zeros(image_size[::-1], np.float32)
        if (plan := self.planner.plan(beam, image_size)) is None:
            return image
        spectrum = self.grid.slice(plan, self.interpolator)
        if self.for_strongest is not None:
            self._read_strongest_again(spectrum, plan, self.for_strongest)
        np.maximum(_inverse(spectrum, plan), 0, out=image[plan.window])
        if plan.face_gain is not None:
            image[plan.window] *= plan.face_gain
        return image

    def _read_strongest_again(self, spectrum: np.ndarray, plan: SlicePlan, wide: Interpolator) -> None:
        strength = np.abs(spectrum)
        # The lowest frequencies give a bound that spares sorting nearly all the rest.
        lowest = strength[max(plan.highest[1] - _LOWEST, 0) : plan.highest[1] + _LOWEST, :_LOWEST]
        strong = np.flatnonzero(strength > _next_strongest(lowest))
        strength = strength.take(strong)
        row, m = np.divmod(strong[strength > _next_strongest(strength)], spectrum.shape[1])
        frequencies = plan.frequencies(m, row - plan.highest[1])
        spectrum[row, m] = self.grid.at(frequencies, wide) * fade(frequencies)


def _next_strongest(strength: np.ndarray) -> float:
    """The greatest that is not among the `STRONGEST_SAMPLES`."""
    place = strength.size - STRONGEST_SAMPLES - 1
    return np.partition(strength, place, axis=None)[place] if place >= 0 else 0.0


def _waves(turns: np.ndarray) -> np.ndarray:
    radians = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
    return np.cos(radians) + 1j * np.sin(radians)


def _inverse(spectrum: np.ndarray, plan: SlicePlan) -> np.ndarray:
    """The window of the real image that has this half spectrum, which is overwritten."""
    (columns, rows), (width, height) = plan.size, plan.periods
    across, down = plan.across / width, plan.down / height
    if width * height > 16 * columns * rows:
        # In a close-up, an FFT would spend its time outside the image.
        spectrum *= np.where(across > 0, 2, 1).astype(np.float32) * (plan.scale / (width * height))
        x, y = np.arange(columns) - plan.origin[0], np.arange(rows) - plan.origin[1]
        return (_waves(np.outer(y, down)) @ spectrum @ _waves(np.outer(across, x))).real
    # Zeros up to the Nyquist frequency spare the last transform a copy.
    lines = np.zeros((height, max(len(across), width // 2 + 1)), np.complex64)
    spectrum *= _waves(-plan.origin[1] * down)[:, None]
    _fold(spectrum, -plan.highest[1], lines[:, : len(across)])
    lines = fft.ifft(lines, axis=0, overwrite_x=True)[:rows]
    lines *= _waves(-plan.origin[0] / width * np.arange(lines.shape[1])) * plan.scale
    if 2 * plan.highest[0] >= width:
        whole = np.zeros((rows, width), np.complex64)
        _fold(lines.T, 0, whole.T)
        # The negative frequencies, which the half spectrum leaves out, fold onto the positive ones too.
        _fold(lines[:, :0:-1].conj().T, -plan.highest[0], whole.T)
        lines = whole[:, : width // 2 + 1]
    return fft.irfft(lines, width)[:, :columns]


def _fold(rows: np.ndarray, first: int, total: np.ndarray) -> None:
    """Add rows numbered from `first` to `total`, modulo its length, as sampling at pixels does."""
    for start in range(-(first % len(total)), len(rows), len(total)):
        part = rows[max(start, 0) : start + len(total)]
        total[max(-start, 0) :][: len(part)] += part
