"""Kernels that read a Fourier transform between its grid's points. Each is separable; this is one axis."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import i0

_SINC_TAPS, _SINC_KAISER_BETA = 8, 6.0
_FITTED_TAPS = 6
_TABLE_STEPS = 2048
_TABLE_PLACES = np.linspace(0, 1, _TABLE_STEPS + 1)


class Interpolator(NamedTuple):
    taps: int
    weights: Callable[[np.ndarray], np.ndarray]
    """Float32 [tap, ...], from how far (0 to 1) each sample is past the first place that these taps serve."""
    falloff: Callable[[np.ndarray], np.ndarray] = np.ones_like
    """What the volume is divided by beforehand, from each voxel's offset in padded lengths."""


def _distances(taps: int) -> np.ndarray:
    """From each tap to each tabulated place; [tap, place]."""
    return _TABLE_PLACES + (taps // 2 - 1 - np.arange(taps))[:, None]


def _looked_up(table: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    table = table.astype(np.float32)
    return lambda past: table.take((past * _TABLE_STEPS + 0.5).astype(np.intp), axis=1)


def _linear(past: np.ndarray) -> np.ndarray:
    return np.array([1 - past, past], np.float32)


def _cubic_table() -> np.ndarray:
    distance = np.abs(_distances(4))
    return ((2 - distance) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6


def _sinc_table() -> np.ndarray:
    distance = _distances(_SINC_TAPS)
    weights = np.sinc(distance) * i0(_SINC_KAISER_BETA * np.sqrt(1 - (distance * 2 / _SINC_TAPS) ** 2))
    return weights / weights.sum(axis=0)


# These four return the transform's own values at the grid's points, so the image's total is exact.
NEAREST = Interpolator(1, lambda past: np.ones((1, *past.shape), np.float32))
LINEAR = Interpolator(2, _linear)
CUBIC = Interpolator(4, _looked_up(_cubic_table()), lambda offset: (2 + np.cos(2 * np.pi * offset)) / 3)
SINC = Interpolator(_SINC_TAPS, _looked_up(_sinc_table()))
# Linear interpolation fades the volume's edges. Undoing that is right on average, but too high on the grid's
# points, frequency zero among them; so this one must be paired with `fitted`.
UNFADED_LINEAR = Interpolator(2, _linear, lambda offset: np.sinc(offset) ** 2)


def fitted(falloff: Callable[[np.ndarray], np.ndarray], padding: float) -> Interpolator:
    """The wide kernel that best reads a grid made for another one, by least squares over the volume."""
    offsets = np.linspace(-0.5, 0.5, 33) / padding
    taps = np.exp(2j * np.pi * np.outer(offsets, _distances(_FITTED_TAPS)[:, 0])) / falloff(offsets)[:, None]
    wanted = np.exp(-2j * np.pi * np.outer(offsets, _TABLE_PLACES))
    return Interpolator(_FITTED_TAPS, _looked_up((np.linalg.pinv(taps) @ wanted).real), falloff)
