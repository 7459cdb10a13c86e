"""Local structure: what an X-ray and a DRR have in common whatever the physics and the processing.

Images are float32 [..., row, column]: numpy's arrays or, for the torch back end, tensors on its device. They
are small, so filters are matrix products.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from xraypose.render.arrays import Array, library_of
from xraypose.render.kernel import kernel_for

HIGH_PASS = 1.25
"""The width, in pixels or voxels, of the local mean that is taken away. It is taken away twice, because
once leaves the curvature of the body's outline, which swamps bone."""

SMOOTHING = 0.5
"""Pixels of blur, against aliasing."""

_CONTRAST_WINDOW = 1.7
_CONTRAST_FLOOR = 0.25
_TAIL, _BLOCK = 4, 32
# Sixth order: a central difference would miss a third of the slope of structure this fine.
_DERIVATIVE = np.array([-1, 9, -45, 0, 45, -9, 1]) / 60


def _banded(count: int, taps: np.ndarray) -> np.ndarray:
    """The matrix that correlates `count` samples with an odd number of `taps`, with zeros beyond them."""
    padded = np.pad(taps.astype(np.float32), count)
    middle = len(padded) // 2
    return sliding_window_view(padded, count)[middle : middle - count : -1].copy()


@lru_cache(maxsize=256)
def gaussian_matrix(count: int, sigma: float) -> np.ndarray:
    """A Gaussian blur of `count` samples, with zeros beyond them."""
    # Cutting the tails keeps denormal numbers, which are slow, out of the products.
    taps = np.exp(-0.5 * (np.arange(-int(_TAIL * sigma), int(_TAIL * sigma) + 1) / sigma) ** 2)
    return _banded(count, taps / taps.sum())


@lru_cache(maxsize=64)
def _derivative_matrix(count: int) -> np.ndarray:
    return _banded(count, _DERIVATIVE)


@lru_cache(maxsize=256)
def _on_device(make: Callable[..., np.ndarray], *arguments: float) -> Array:
    return kernel_for("torch").place(make(*arguments))


def _filtered(
    images: Array, axis: int, reach: int, make: Callable[..., np.ndarray], *arguments: float
) -> Array:
    """Down the columns (`axis` -2) or along the rows (-1), by a matrix that is zero past `reach`."""
    count, on_cpu = images.shape[axis], isinstance(images, np.ndarray)
    matrix = make(count, *arguments) if on_cpu else _on_device(make, count, *arguments)
    lines = images if axis == -2 else images.reshape(-1, count)
    if not on_cpu or count < 2 * (_BLOCK + 2 * reach):
        return matrix @ lines if axis == -2 else (lines @ matrix.T).reshape(images.shape)
    filtered = np.empty(lines.shape, lines.dtype)
    for start in range(0, count, _BLOCK):
        new, old = slice(start, start + _BLOCK), slice(max(start - reach, 0), start + _BLOCK + reach)
        if axis == -2:
            np.matmul(matrix[new, old], lines[..., old, :], out=filtered[..., new, :])
        else:
            np.matmul(lines[:, old], matrix[new, old].T, out=filtered[:, new])
    return filtered.reshape(images.shape)


def blur(images: Array, sigma: float) -> Array:
    for axis in (-1, -2):
        images = _filtered(images, axis, int(_TAIL * sigma), gaussian_matrix, sigma)
    return images


def gradients(images: Array) -> tuple[Array, Array]:
    """The change per column and per row."""
    per_column, per_row = (
        _filtered(images, axis, len(_DERIVATIVE) // 2, _derivative_matrix) for axis in (-1, -2)
    )
    return per_column, per_row


class Window:
    """Filters that see only the pixels of an image that count. `weight` is of the images' own kind."""

    def __init__(self, weight: Array) -> None:
        self.weight = weight
        self._shares: dict[float, Array] = {}

    def mean(self, images: Array, sigma: float) -> Array:
        if sigma not in self._shares:
            self._shares[sigma] = 1 / blur(self.weight, sigma).clip(1e-4, None)
        return blur(images * self.weight, sigma) * self._shares[sigma]

    def high_pass(self, images: Array) -> Array:
        return images - self.mean(images, HIGH_PASS)

    def contrast_gain(self, detail: Array) -> Array:
        """The factor that brings `detail` to unit contrast, but leaves faint regions faint."""
        sqrt, energy = library_of(detail).sqrt, self.mean(detail * detail, _CONTRAST_WINDOW)
        # A low power keeps metal from raising the floor, and weighting by it keeps air from lowering it.
        root = sqrt(sqrt(energy)) * self.weight
        total, weight = (each.sum(axis=(-2, -1), keepdims=True) for each in (root, sqrt(root)))
        typical = total / (weight + 1e-12)
        return self.weight / (sqrt(energy + _CONTRAST_FLOOR**2 * typical**8) + 1e-12)
