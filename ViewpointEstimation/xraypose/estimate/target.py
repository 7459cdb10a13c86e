"""The X-ray as the estimator sees it: its local structure, at any scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from xraypose.estimate.features import SMOOTHING, Window, blur
from xraypose.estimate.field import WORKING_SIDE, exposed_field
from xraypose.io.radiograph import Radiograph
from xraypose.render.pyramid import area_weights

# A DRR is blurred by its two interpolations; this many pixels of blur gives the X-ray the same.
_RENDERING_BLUR = 0.55
_LARGEST_SIDE = 1024


def _resampled(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    across, down = (sparse.csr_array(area_weights(*n)) for n in zip(image.shape[::-1], size, strict=True))
    return np.ascontiguousarray((across @ (down @ image).T).T)


@dataclass(frozen=True)
class TargetLevel:
    window: Window
    features: np.ndarray
    """Of unit contrast, and zero outside the exposed field."""

    @cached_property
    def energy(self) -> float:
        return float((self.features**2).sum())

    @property
    def size(self) -> tuple[int, int]:
        return self.features.shape[1], self.features.shape[0]


class Target:
    """One radiograph. Every level covers its whole field of view, in pixels that are square or nearly."""

    def __init__(self, radiograph: Radiograph) -> None:
        self.camera = radiograph.unposed_camera()
        self._extent = np.multiply(self.camera.image_size, self.camera.pixel_spacing)
        self._finest_pixel = max(min(self.camera.pixel_spacing), self._extent.max() / _LARGEST_SIDE)
        pixels = radiograph.pixels
        marked = np.ones(pixels.shape, bool) if radiograph.exposed is None else radiograph.exposed
        low, high = (
            float(pixels.min(where=marked, initial=np.inf)),
            float(pixels.max(where=marked, initial=-np.inf)),
        )
        scaled = np.where(marked, (pixels - np.float32(low)) / np.float32(high - low), np.float32(0))
        size = self._size(self._finest_pixel)
        self._pixels = _resampled(scaled, size)
        found = exposed_field(_resampled(self._pixels, self._size(self._extent.max() / WORKING_SIDE)))
        exposed = np.minimum(
            _resampled(marked.astype(np.float32), size), _resampled(found.astype(np.float32), size)
        )
        self._exposed = (exposed > 0.99).astype(np.float32)
        self._levels: dict[tuple[int, int], TargetLevel] = {}
        self.width = float(np.sqrt(self._extent.prod() * max(self._exposed.mean(), 0.01)))
        """The side, in mm on the detector, of a square as large as the exposed field."""

    def level(self, pixel_size: float) -> TargetLevel:
        """With pixels of about `pixel_size` mm on the detector, or as near as the image allows."""
        size = self._size(max(pixel_size, self._finest_pixel))
        if size not in self._levels:
            share = _resampled(self._exposed, size)
            image = _resampled(self._pixels * self._exposed, size) / np.maximum(share, np.float32(1e-3))
            window = Window(np.clip(2 * share - 1, 0, 1))
            detail = window.high_pass(
                window.high_pass(window.mean(image, float(np.hypot(_RENDERING_BLUR, SMOOTHING))))
            )
            # The means are one-sided at the field's edge, where a mere slope then passes for structure.
            window = Window(window.weight * np.clip(4 * blur(window.weight, 1.5) - 2.7, 0, 1))
            self._levels[size] = TargetLevel(window, detail * window.contrast_gain(detail))
        return self._levels[size]

    def _size(self, pixel_size: float) -> tuple[int, int]:
        columns, rows = np.maximum(np.round(self._extent / pixel_size), 8).astype(int).tolist()
        return columns, rows
