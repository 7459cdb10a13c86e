"""Correlating one image with hundreds of templates, at every shift."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def _dft(positions: np.ndarray, period: int) -> tuple[np.ndarray, np.ndarray]:
    phase = 2 * np.pi / period * np.arange(period // 2 + 1)[:, None] * positions
    return np.cos(phase).astype(np.float32), np.sin(phase).astype(np.float32)


class Correlator:
    """Correlates by Fourier transform along rows and by direct sums down columns.

    Both are then large matrix products, which at this size beat a 2D FFT for each template severalfold.
    Templates are [template, row, column], square and odd-sized; images are `image_side` square.
    """

    def __init__(self, templates: np.ndarray, reach: int, image_radius: int) -> None:
        side = templates.shape[1]
        self._side, self._reach = side, reach
        self.image_side = side + 2 * reach
        # Just long enough that no shift within reach wraps the image's content onto the template.
        period = (side // 2 + min(image_radius, side // 2 + reach) + reach + 1) | 1
        cos, sin = _dft(np.arange(side) - side // 2, period)
        by_column = templates.transpose(2, 1, 0).reshape(side, -1)
        spectra = [(basis @ by_column).reshape(len(basis), side, -1) for basis in (cos, sin)]
        self._templates = np.concatenate(spectra, axis=1)
        self._image_basis = _dft(np.arange(self.image_side) - self.image_side // 2, period)
        inverse = np.stack(_dft(np.arange(-reach, reach + 1), period), axis=1) * np.float32(2 / period)
        inverse[0] /= 2
        self._inverse = np.ascontiguousarray(inverse.reshape(-1, 2 * reach + 1).T)

    def __call__(self, image: np.ndarray) -> np.ndarray:
        """[column shift, row shift, template]: the template's middle lies at the image's, plus the shift."""
        side, shifts = self._side, 2 * self._reach + 1
        cos, sin = (sliding_window_view(basis @ image.T, side, axis=1) for basis in self._image_basis)
        blocks = np.empty((len(cos), 2 * shifts, 2 * side), np.float32)
        blocks[:, :shifts, :side], blocks[:, :shifts, side:] = cos, sin
        blocks[:, shifts:, :side], blocks[:, shifts:, side:] = sin, -cos
        spectra = (blocks @ self._templates).reshape(self._inverse.shape[1], -1)
        return (self._inverse @ spectra).reshape(shifts, shifts, -1)
