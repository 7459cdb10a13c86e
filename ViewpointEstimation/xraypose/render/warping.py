"""Resampling images through homographies."""

import numpy as np

from xraypose.render.kernel import kernel_for


def warp_many(
    images: np.ndarray, old_from_new: np.ndarray, size: tuple[int, int], backend: str = "scipy"
) -> np.ndarray:
    """Bilinear samples, float32 [view, row, column], of one image [row, column] or of one for each view.

    `old_from_new` is (n, 3, 3) and takes (column, row, 1) to a point whose third coordinate is positive.
    Anything else, and all that is outside the image, is zero.
    """
    matrices = np.zeros((len(old_from_new), 3, 4), np.float32)
    matrices[..., :3] = old_from_new
    stacked = np.ascontiguousarray(images, np.float32).reshape(-1, 1, *images.shape[-2:])
    return kernel_for(backend).warp(stacked, matrices, (int(size[0]), int(size[1])))[:, 0]
