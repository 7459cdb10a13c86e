"""Local structure: what an X-ray and a DRR have in common whatever the physics and the processing.

Images are float32 [..., row, column]: numpy's arrays or, for the torch back end, tensors on its device. They
are small, so filters are matrix products.
"""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from xraypose.render.arrays import Array, library_of
from xraypose.render.kernel import kernel_for

HIGH_PASS = 1.25
"""The width, in pixels or voxels, of the local mean that is taken away. It is taken away twice, because
once leaves the curvature of the body's outline, which swamps bone."""

SMOOTHING = 0.5
"""Pixels of blur, against aliasing."""

_CONTRAST_WINDOW = 1.7
_CONTRAST_FLOOR = 0.25


@lru_cache(maxsize=256)
def gaussian_matrix(count: int, sigma: float) -> np.ndarray:
    """A Gaussian blur of `count` samples, with zeros beyond them."""
    offsets = np.arange(count)[:, None] - np.arange(count)
    # Cutting the tails keeps denormal numbers, which are slow, out of the products.
    weights = np.where(np.abs(offsets) <= 4 * sigma, np.exp(-0.5 * (offsets / sigma) ** 2), 0)
    return (weights / np.exp(-0.5 * (np.arange(-50, 51) / sigma) ** 2).sum()).astype(np.float32)


@lru_cache(maxsize=64)
def _derivative_matrix(count: int) -> np.ndarray:
    # Sixth order: a central difference would miss a third of the slope of structure this fine.
    forward = sum(np.eye(count, k=k) * weight for k, weight in ((1, 3 / 4), (2, -3 / 20), (3, 1 / 60)))
    return np.asarray(forward - np.transpose(forward), np.float32)


@lru_cache(maxsize=256)
def _on_device(make: Callable[..., np.ndarray], *arguments: float) -> Array:
    return kernel_for("torch").place(make(*arguments))


def _matrices(images: Array, make: Callable[..., np.ndarray], *arguments: float) -> list[Array]:
    """For the rows and the columns, where the images are."""
    get = make if isinstance(images, np.ndarray) else partial(_on_device, make)
    return [get(count, *arguments) for count in images.shape[-2:]]


def _along_rows(images: Array, matrix: Array) -> Array:
    return (images.reshape(-1, images.shape[-1]) @ matrix.T).reshape(images.shape)


def blur(images: Array, sigma: float) -> Array:
    down, across = _matrices(images, gaussian_matrix, sigma)
    return down @ _along_rows(images, across)


def gradients(images: Array) -> tuple[Array, Array]:
    """The change per column and per row."""
    down, across = _matrices(images, _derivative_matrix)
    return _along_rows(images, across), down @ images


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
