"""Finding the exposed field of an X-ray: what is not collimator, shutter or padding.

A field ends at sharp straight or circular edges with nothing to see beyond them. What lies there may be dark
or bright, noisy, shaded by scatter, or written on.
"""

from functools import partial

import numpy as np
from scipy import ndimage

from xraypose.estimate.edges import Edge, regular_edges, sharp_edges

_PENUMBRA = 2.5
_CLIPPED = 0.004
_LEAST_BORDER = 45


def exposed_field(image: np.ndarray) -> np.ndarray:
    """False beyond the field's edges. `image` has square pixels, and either polarity."""
    exposed, blank = np.ones(image.shape, bool), _clipped_border(image)
    image = _despeckled(image)
    low, high = np.percentile(image, [1, 99])
    if high == low:
        return exposed
    image = (image - low) / (high - low)
    slope, points, normals = sharp_edges(image)
    is_a_step = partial(_ends_the_picture, image, slope)
    edges = [(edge, is_a_step) for edge in regular_edges(points, normals, image.shape)]
    if blank.any():
        # A halo can hide the step to a clipped blade, but not where the clipping begins.
        outline = sharp_edges(blank.astype(np.float32))[1:]
        edges += [(edge, partial(_borders_the_blank, blank)) for edge in regular_edges(*outline, image.shape)]
    rows, columns = np.indices(image.shape, sparse=True)
    depths = [(edge.inside(rows, columns), edge, ends) for edge, ends in edges]
    # Outermost first, so that padding is gone before the collimator inside it is judged.
    for inside, edge, ends in sorted(depths, key=lambda each: np.count_nonzero(each[0] < 0)):
        beyond, remaining = exposed & (inside < -_PENUMBRA), exposed & (inside > _PENUMBRA)
        # An edge with nothing left beyond it is the inner side of a penumbra or a halo.
        if remaining.mean() > 0.05 and (not beyond.any() or ends(edge, beyond)):
            exposed = remaining
    return exposed


def unpadded_field(image: np.ndarray) -> np.ndarray:
    """False in rows and columns of one value. A CT localizer has padding, but no collimator in view."""
    return np.outer(np.ptp(image, axis=1) > 0, np.ptp(image, axis=0) > 0)


def _despeckled(image: np.ndarray) -> np.ndarray:
    """Medians of three along each axis in turn, which take a tenth of the time of a 3x3 median."""
    for _ in range(2):
        padded = np.pad(image, ((1, 1), (0, 0)), "edge")
        above, below = padded[:-2], padded[2:]
        image = np.clip(image, np.minimum(above, below), np.maximum(above, below)).T
    return image


def _clipped_border(image: np.ndarray) -> np.ndarray:
    """The areas of pure black or pure white that reach the frame."""
    low, high = image.min(), image.max()
    border = np.zeros(image.shape, bool)
    for clipped in (image <= low + _CLIPPED * (high - low), image >= high - _CLIPPED * (high - low)):
        areas, count = ndimage.label(clipped)
        on_frame = np.bincount(np.concatenate([*areas[[0, -1]], *areas.T[[0, -1]]]), minlength=count + 1)
        border |= clipped & (on_frame >= _LEAST_BORDER)[areas]
    return border


def _borders_the_blank(blank: np.ndarray, edge: Edge, beyond: np.ndarray) -> bool:
    return bool(len(edge.points) > _LEAST_BORDER and blank[beyond].mean() > 0.9)


def _ends_the_picture(image: np.ndarray, slope: np.ndarray, edge: Edge, beyond: np.ndarray) -> bool:
    """Whether the edge is a step, not a tool's ridge or the skin's slope, with a blank extreme beyond it."""
    outer, *inner = (
        ndimage.map_coordinates(image, (edge.points + depth * edge.inwards).T, order=1, mode="nearest")
        for depth in (-3, 3, 10, 20)
    )
    step, lasting, past_a_tool = np.percentile(np.abs(inner - outer), 75, axis=1)
    low, median, high = np.percentile(image[beyond], [10, 50, 90])
    # Scatter may shade a blade, but a broad region that is shaded is more likely anatomy.
    shading = (high - low) * (2 if beyond.mean() > 0.2 else 1)
    return bool(
        step > max(0.1, shading)
        and 0.64 * lasting < step < 2 * lasting
        and abs(median - 0.5) > 0.15
        # A tool differs from the picture on both its sides.
        and step < 2.5 * past_a_tool
        and abs(np.median(outer) - median) < step / 2
        and np.percentile(slope[beyond], 90) < step / 20
    )
