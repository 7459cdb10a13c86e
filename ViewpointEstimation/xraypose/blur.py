"""Gaussian blur whose cost does not grow with its width."""

import numpy as np
from PIL import Image
from scipy import ndimage

from xraypose.blas import one_blas_thread

_SAMPLES_PER_SIGMA = 3
_BLOCK_ROWS = 32


def blur(image: np.ndarray, sigma: float, pixel_spacing: tuple[float, float] = (1.0, 1.0)) -> np.ndarray:
    """A float32 image blurred by `sigma` millimetres, mirrored at its edges."""
    sigmas, size = sigma / np.array(pixel_spacing), np.array(image.shape[::-1])
    if sigmas.min() < 2 * _SAMPLES_PER_SIGMA:
        with one_blas_thread():
            return _blurred_down(_blurred_down(image.T, sigmas[0]).T, sigmas[1])
    coarse_size = np.ceil(size * _SAMPLES_PER_SIGMA / sigmas).astype(int)
    coarse = np.asarray(Image.fromarray(image).resize(coarse_size.tolist(), Image.Resampling.BILINEAR))
    coarse = ndimage.gaussian_filter(coarse, (sigmas * coarse_size / size)[::-1])
    return np.array(Image.fromarray(coarse).resize(size.tolist(), Image.Resampling.BICUBIC))


def _blurred_down(image: np.ndarray, sigma: float) -> np.ndarray:
    """Along its columns. One small product for each block of rows is several times as quick as scipy."""
    if (radius := int(3 * sigma + 0.5)) == 0:
        return image.copy()
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    reach = _BLOCK_ROWS + 2 * radius
    # Laid out in rows one longer than they are read in, each row's weights fall one place later.
    band = np.zeros((_BLOCK_ROWS, reach + 1), np.float32)
    band[:, : len(weights)] = weights / weights.sum()
    band = band.ravel()[: _BLOCK_ROWS * reach].reshape(_BLOCK_ROWS, reach)
    rows = np.arange(0, len(image), _BLOCK_ROWS)[:, None] + np.arange(-radius, reach - radius)
    rows %= 2 * len(image)
    blocks = image[np.minimum(rows, 2 * len(image) - 1 - rows)]
    return (band @ blocks).reshape(-1, image.shape[1])[: len(image)]
