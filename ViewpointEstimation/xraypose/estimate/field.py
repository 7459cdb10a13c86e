"""Finding the exposed field of an X-ray: what is not collimator, shutter or padding."""

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

WORKING_SIDE = 256
"""The lengths below are pixels of an image with about this many along its longer side."""

_FLAT = 0.08
_LEAST_STEP = 0.1
_LEAST_EDGE = 36
_PENUMBRA = 2.5


def exposed_field(image: np.ndarray) -> np.ndarray:
    """False beyond each straight or circular edge at which the picture gives way to a blank border.

    `image` has square pixels, and either polarity. Skin against air is neither sharp nor regular, and stays.
    """
    image = ndimage.median_filter(image, 3)
    exposed = np.ones(image.shape, bool)
    # A second look finds a collimated field that has been padded.
    for _ in range(2):
        before = exposed.copy()
        low, high = np.percentile(image[before], [1, 99])
        rim = image[before & ~ndimage.binary_erosion(before, iterations=2)]
        for level in np.percentile(rim, [10, 90]):
            if high > low and min(level - low, high - level) < 0.3 * (high - low):
                inside = exposed & _inside_border(np.abs(image - level) / (high - low), before)
                exposed = inside if inside.mean() > 0.05 else exposed
        if (exposed == before).all():
            break
    return exposed


def _inside_border(contrast: np.ndarray, exposed: np.ndarray) -> np.ndarray:
    """`contrast` is each pixel's distance from the border's value, as a share of the image's range."""
    inside = np.ones(contrast.shape, bool)
    # Opening drops text and markers, which often lie on the border.
    labels, count = ndimage.label(ndimage.grey_opening((contrast > _FLAT) & exposed, size=7))
    if count == 0:
        return inside
    areas = np.bincount(labels.ravel())
    areas[0] = 0
    picture = (areas >= 0.1 * areas.max())[labels]
    outline = np.argwhere(picture & ~ndimage.binary_erosion(picture)).astype(float)
    corners = outline[ConvexHull(outline).vertices]
    pixels = np.moveaxis(np.indices(contrast.shape, dtype=np.float32), 0, -1)

    free = corners[ndimage.binary_erosion(exposed, iterations=2)[tuple(corners.astype(int).T)]]
    if len(free) >= 12:
        solution = np.linalg.lstsq(np.column_stack([2 * free, np.ones(len(free))]), (free**2).sum(axis=1))[0]
        centre = solution[:2]
        radii = np.linalg.norm(free - centre, axis=1)
        if radii.std() < 1 and _is_step(contrast, free, (centre - free) / radii[:, None]):
            return np.linalg.norm(pixels - centre, axis=-1) < radii.mean() - _PENUMBRA

    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        if (length := np.linalg.norm(end - start)) < 10:
            continue
        along = (end - start) / length
        inwards = np.array([-along[1], along[0]])
        on_edge = outline[(outline - start) @ inwards < 1.5]
        if len(on_edge) > _LEAST_EDGE and _is_step(contrast, on_edge, inwards):
            inside &= (pixels - start) @ inwards > _PENUMBRA
    return inside


def _is_step(contrast: np.ndarray, edge: np.ndarray, inwards: np.ndarray) -> bool:
    """Whether the picture reaches its full contrast within a few pixels of the points on `edge`."""
    outer, near, far = (
        ndimage.map_coordinates(contrast, (edge + depth * inwards).T, order=0, mode="nearest")
        for depth in (-2, 3, 10)
    )
    return bool(np.median(near - outer) > max(_LEAST_STEP, 0.7 * np.median(far - outer)))
