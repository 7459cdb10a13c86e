"""Gaussian blur whose cost does not grow with its width."""

import numpy as np
from PIL import Image
from scipy import ndimage

_SAMPLES_PER_SIGMA = 3


def blur(image: np.ndarray, sigma: float, pixel_spacing: tuple[float, float]) -> np.ndarray:
    """A float32 image blurred by `sigma` millimetres, mirrored at its edges."""
    sigmas, size = sigma / np.array(pixel_spacing), np.array(image.shape[::-1])
    if sigmas.min() < 2 * _SAMPLES_PER_SIGMA:
        return ndimage.gaussian_filter(image, sigmas[::-1], truncate=3)
    coarse_size = np.ceil(size * _SAMPLES_PER_SIGMA / sigmas).astype(int)
    coarse = np.asarray(Image.fromarray(image).resize(coarse_size.tolist(), Image.Resampling.BILINEAR))
    coarse = ndimage.gaussian_filter(coarse, (sigmas * coarse_size / size)[::-1])
    return np.array(Image.fromarray(coarse).resize(size.tolist(), Image.Resampling.BICUBIC))
