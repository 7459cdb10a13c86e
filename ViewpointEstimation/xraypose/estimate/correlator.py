"""Correlating one image with hundreds of templates, at every shift."""

import numpy as np

from xraypose.render.arrays import Array, library_of, like


def _dft(positions: np.ndarray, period: int) -> np.ndarray:
    """A row of cosines and then one of sines, for each frequency."""
    phase = 2 * np.pi / period * np.arange(period // 2 + 1)[:, None] * positions
    return np.stack([np.cos(phase), np.sin(phase)], axis=1).reshape(-1, len(positions))


class Correlator:
    """Correlates by Fourier transform along rows and by direct sums down columns.

    Both are then large matrix products, which at this size beat a 2D FFT for each template severalfold.
    Templates are [template, row, column], square and odd-sized; images are `image_side` square.
    """

    def __init__(self, templates: Array, reach: int, image_radius: int) -> None:
        side, self._shifts = templates.shape[1], 2 * reach + 1
        self.image_side = side + 2 * reach
        # Just long enough that no shift within reach wraps the image's content onto the template.
        period = (side // 2 + min(image_radius, side // 2 + reach) + reach + 1) | 1
        by_column = templates.swapaxes(0, 2).reshape(side, -1)
        basis = like(_dft(np.arange(side) - side // 2, period), templates)
        self._templates = (basis @ by_column).reshape(-1, 2 * side, len(templates))
        self._image_basis = like(_dft(np.arange(self.image_side) - self.image_side // 2, period), templates)
        inverse = _dft(np.arange(-reach, reach + 1), period) * (2 / period)
        inverse[0] /= 2
        self._inverse = like(inverse.T.copy(), templates)
        # A block is [[cos, sin], [sin, -cos]], and each of those has a window of the rows for each shift.
        windows = np.arange(self._shifts)[:, None] + np.arange(side)
        cos, sin, negated = (windows + part * self.image_side for part in range(3))
        blocks = 3 * self.image_side * np.arange(len(self._templates))[:, None, None]
        blocks = blocks + np.block([[cos, sin], [sin, negated]])
        self._blocks = library_of(templates).asarray(blocks, device=templates.device)

    def __call__(self, image: Array) -> Array:
        """[column shift, row shift, template]: the template's middle lies at the image's, plus the shift."""
        rows = (self._image_basis @ image.T).reshape(-1, 2 * self.image_side)
        rows = library_of(image).hstack([rows, -rows[:, : self.image_side]])
        spectra = (rows.take(self._blocks) @ self._templates).reshape(self._inverse.shape[1], -1)
        return (self._inverse @ spectra).reshape(self._shifts, self._shifts, -1)
