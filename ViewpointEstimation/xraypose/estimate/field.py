"""Finding the exposed field of an X-ray: what is not collimator, shutter or padding.

A field ends at sharp straight or circular edges with nothing to see beyond them. What lies there may be dark
or bright, noisy, shaded by scatter, or written on.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import ndimage

WORKING_SIDE = 256
"""The lengths below are pixels of an image with about this many along its longer side."""

_LEAST_SLOPE = 0.015
_LEAST_SHARPNESS = 1.7
_LEAST_EDGE = 40
# Skin and skull are nearly straight or round in places, but wobble more than these.
_LINE_WOBBLE, _CIRCLE_WOBBLE = 0.4, 0.35
_PENUMBRA = 2.5
_TRIALS = 200
_MOST_LINES = 14

Boundary = Callable[[np.ndarray], np.ndarray]
"""The distance of (row, column) points (..., 2) inside an edge; negative beyond it."""


def exposed_field(image: np.ndarray) -> np.ndarray:
    """False beyond the field's edges. `image` has square pixels, and either polarity."""
    image = ndimage.median_filter(image, 3)
    low, high = np.percentile(image, [1, 99])
    exposed = np.ones(image.shape, bool)
    if high == low:
        return exposed
    image = (image - low) / (high - low)
    slope, points, normals = _sharp_edges(image)
    pixels = np.moveaxis(np.indices(image.shape, dtype=np.float32), 0, -1)
    rng = np.random.default_rng(0)
    middle = np.array(image.shape) / 2
    lines = list(_lines(points, normals, middle, rng))
    # A circle that touches a rectangle's sides would collect their points.
    curved = np.all([np.abs(line(points)) > 1.5 for line, _ in lines] or [np.ones(len(points), bool)], axis=0)
    circles = _circles(points[curved], normals[curved], middle, rng)
    edges = [(boundary(pixels), boundary, on_edge) for boundary, on_edge in (*lines, *circles)]
    # Outermost first, so that padding is gone before the collimator inside it is judged.
    for inside, boundary, on_edge in sorted(edges, key=lambda edge: np.count_nonzero(edge[0] < 0)):
        beyond = exposed & (inside < -_PENUMBRA)
        remaining = exposed & (inside > _PENUMBRA)
        if remaining.mean() > 0.05 and _ends_the_picture(image, slope, boundary, on_edge, beyond):
            exposed = remaining
    return exposed


def _sharp_edges(image: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The slope at each pixel, and the points and unit normals (n, 2) of the crests of sharp edges."""
    fine = np.array(np.gradient(ndimage.gaussian_filter(image, 0.8)))
    slope, broad_slope = np.hypot(*fine), np.hypot(*np.gradient(ndimage.gaussian_filter(image, 3)))
    sharp = (slope > _LEAST_SLOPE) & (slope > _LEAST_SHARPNESS * broad_slope) & (broad_slope > slope / 5)
    points, normals = np.argwhere(sharp).astype(float), (fine[:, sharp] / slope[sharp]).T
    sides = [ndimage.map_coordinates(slope, (points + side * normals).T, order=1) for side in (-1, 1)]
    crest = slope[sharp] > np.maximum(*sides)
    before, peak, after = sides[0][crest], slope[sharp][crest], sides[1][crest]
    offsets = (after - before) / (2 * (2 * peak - before - after))
    return slope, points[crest] + offsets[:, None] * normals[crest], normals[crest]


def _lines(
    points: np.ndarray, normals: np.ndarray, middle: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[Boundary, np.ndarray]]:
    """The longest straight edges, with their points. Inside is the side that holds `middle`."""
    for _ in range(_MOST_LINES):
        if len(points) < _LEAST_EDGE:
            return
        seeds = rng.integers(len(points), size=_TRIALS // 2)
        offsets = normals[seeds] @ points.T - (normals[seeds] * points[seeds]).sum(axis=1, keepdims=True)
        votes = (np.abs(offsets) < 1.5) & (np.abs(normals[seeds] @ normals.T) > 0.97)
        on_line = tried = votes[votes.sum(axis=1).argmax()]
        for _ in range(3):
            if on_line.sum() < 2:
                return
            anchor = points[on_line].mean(axis=0)
            normal = np.linalg.eigh(np.cov(points[on_line].T)).eigenvectors[:, 0]
            on_line = (np.abs((points - anchor) @ normal) < 1.2) & (np.abs(normals @ normal) > 0.95)
        if (
            on_line.sum() >= _LEAST_EDGE
            and np.median(np.abs((points[on_line] - anchor) @ normal)) < _LINE_WOBBLE
        ):
            inwards = normal if (middle - anchor) @ normal > 0 else -normal
            yield partial(_inside_line, anchor, inwards), points[on_line]
        points, normals = points[~(on_line | tried)], normals[~(on_line | tried)]


def _inside_line(anchor: np.ndarray, inwards: np.ndarray, points: np.ndarray) -> np.ndarray:
    return (points[..., 0] - anchor[0]) * inwards[0] + (points[..., 1] - anchor[1]) * inwards[1]


def _inside_circle(centre: np.ndarray, radius: float, points: np.ndarray) -> np.ndarray:
    return radius - np.hypot(points[..., 0] - centre[0], points[..., 1] - centre[1])


def _circles(
    points: np.ndarray, normals: np.ndarray, middle: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[Boundary, np.ndarray]]:
    """The longest circular edge about the image's middle, if there is one."""

    def fit(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        design = np.concatenate([2 * samples, np.ones((*samples.shape[:-1], 1))], axis=-1)
        centres = (np.linalg.pinv(design) @ (samples**2).sum(axis=-1, keepdims=True))[:, :2, 0]
        return centres, np.linalg.norm(samples - centres[:, None], axis=-1).mean(axis=-1)

    def votes(centres: np.ndarray, radii: np.ndarray) -> np.ndarray:
        spokes = points - centres[:, None]
        lengths = np.hypot(spokes[..., 0], spokes[..., 1])
        radial = np.abs(np.einsum("cpi,pi->cp", spokes, normals)) > 0.97 * lengths
        central = np.linalg.norm(centres - middle, axis=1) < WORKING_SIDE / 5
        return (
            (np.abs(lengths - radii[:, None]) < 1) & radial & (central & (radii > WORKING_SIDE / 6))[:, None]
        )

    spokes = points - middle
    outward = np.abs((spokes * normals).sum(axis=1)) > 0.9 * np.linalg.norm(spokes, axis=1)
    points, normals = points[outward], normals[outward]
    if len(points) < 2 * _LEAST_EDGE:
        return
    trials = votes(*fit(points[rng.integers(len(points), size=(_TRIALS, 3))]))
    on_circle = trials[trials.sum(axis=1).argmax()]
    for _ in range(3):
        if on_circle.sum() < 2 * _LEAST_EDGE:
            return
        centres, radii = fit(points[None, on_circle])
        on_circle = votes(centres, radii)[0]
    circle = partial(_inside_circle, centres[0], radii[0])
    if on_circle.any() and np.median(np.abs(circle(points[on_circle]))) < _CIRCLE_WOBBLE:
        yield circle, points[on_circle]


def _ends_the_picture(
    image: np.ndarray, slope: np.ndarray, boundary: Boundary, on_edge: np.ndarray, beyond: np.ndarray
) -> bool:
    """Whether the edge is a step, not a tool's ridge or the skin's slope, with a blank extreme beyond it."""
    if not beyond.any():
        return False
    inwards = np.stack(
        [boundary(on_edge + half) - boundary(on_edge - half) for half in np.eye(2) / 2], axis=1
    )
    outer, *inner = (
        ndimage.map_coordinates(image, (on_edge + depth * inwards).T, order=1, mode="nearest")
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
