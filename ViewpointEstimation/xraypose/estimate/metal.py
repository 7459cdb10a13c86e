"""Painting tools and markers out of an X-ray. In a narrow field they can outweigh all the anatomy."""

import numpy as np
from scipy import ndimage

from xraypose.estimate.features import blur

# The first two are shares of the image's longer side, and the others of its range.
_WIDEST, _FRINGE = 0.08, 0.007
_CLIPPED, _LEAST_HEIGHT = 0.97, 0.2


def without_metal(image: np.ndarray, exposed: np.ndarray) -> np.ndarray:
    """`image`, from 0 to 1 in either polarity, with what is thin, sharp and clipped filled in."""
    widest, fringe = (2 * round(share * max(image.shape) / 2) + 1 for share in (_WIDEST, 2 * _FRINGE))
    metal = np.zeros(image.shape, bool)
    for upright in (image, 1 - image):
        thin = (upright > _CLIPPED) & (upright - ndimage.grey_opening(upright, widest) > _LEAST_HEIGHT)
        sharp = upright - ndimage.minimum_filter(upright, fringe) > _LEAST_HEIGHT
        metal |= ndimage.binary_propagation(thin & sharp, mask=thin)
    metal = ndimage.maximum_filter(metal, fringe + 2)
    known = exposed * ~metal
    near, far = (blur(np.stack([image * known, known]), width) for width in (fringe / 2, widest / 4))
    total, weight = near + np.float32(0.05) * far
    return np.where(metal & (weight > 1e-4), total / np.maximum(weight, np.float32(1e-4)), image)
