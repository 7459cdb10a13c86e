"""Local structure: what an X-ray and a DRR have in common whatever the physics and the processing.

Images are float32 [..., row, column]. They are small, so filters are matrix products.
"""

from functools import lru_cache

import numpy as np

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


def _along_rows(images: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return (images.reshape(-1, images.shape[-1]) @ matrix.T).reshape(images.shape)


def blur(images: np.ndarray, sigma: float) -> np.ndarray:
    rows, columns = images.shape[-2:]
    return gaussian_matrix(rows, sigma) @ _along_rows(images, gaussian_matrix(columns, sigma))


def gradients(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The change per column and per row."""
    rows, columns = images.shape[-2:]
    return _along_rows(images, _derivative_matrix(columns)), _derivative_matrix(rows) @ images


class Window:
    """Filters that see only the pixels of an image that count."""

    def __init__(self, weight: np.ndarray) -> None:
        self.weight = weight.astype(np.float32)
        self._shares: dict[float, np.ndarray] = {}

    def mean(self, images: np.ndarray, sigma: float) -> np.ndarray:
        if sigma not in self._shares:
            self._shares[sigma] = 1 / np.maximum(blur(self.weight, sigma), np.float32(1e-4))
        return blur(images * self.weight, sigma) * self._shares[sigma]

    def high_pass(self, images: np.ndarray) -> np.ndarray:
        return images - self.mean(images, HIGH_PASS)

    def contrast_gain(self, detail: np.ndarray) -> np.ndarray:
        """The factor that brings `detail` to unit contrast, but leaves faint regions faint."""
        energy = self.mean(detail * detail, _CONTRAST_WINDOW)
        # A low power keeps metal from raising the floor, and weighting by it keeps air from lowering it.
        root = np.sqrt(np.sqrt(energy)) * self.weight
        tiny = np.float32(1e-12)
        typical = root.sum(axis=(-2, -1), keepdims=True) / (
            np.sqrt(root).sum(axis=(-2, -1), keepdims=True) + tiny
        )
        return self.weight / (np.sqrt(energy + _CONTRAST_FLOOR**2 * typical**8) + tiny)
