"""Resampling images through homographies."""

import numpy as np

from xraypose.render.arrays import as_numpy
from xraypose.render.kernel import kernel_for


def warp_many(
    images: np.ndarray, old_from_new: np.ndarray, size: tuple[int, int], backend: str = "scipy"
) -> np.ndarray:
    """Bilinear samples, float32 [view, row, column], of one image [row, column] or of one for each view.

    `old_from_new` is (n, 3, 3) and takes (column, row, 1) to a point whose third coordinate is positive.
    Anything else, and all that is outside the image, is zero.
    """
    kernel, stacked = kernel_for(backend), np.asarray(images, np.float32).reshape(-1, 1, *images.shape[-2:])
    warped = kernel.warp(kernel.place(stacked), old_from_new @ np.eye(3, 4), (int(size[0]), int(size[1])))
    return as_numpy(warped)[:, 0]
