"""The sharp edges of a picture that are straight or circular, as a collimator's are."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from xraypose.blur import blur

WORKING_SIDE = 256
"""Lengths here are pixels of an image with about this many along its longer side."""

_LEAST_SLOPE = 0.015
_LEAST_SHARPNESS = 1.7
_LEAST_EDGE = 40
# Skin and skull are nearly straight or round in places, but wobble more than these.
_LINE_WOBBLE, _CIRCLE_WOBBLE = 0.4, 0.35
_CIRCLE_TRIALS, _CIRCLE_VOTERS = 200, 300
_MOST_LINES = 14
_DEGREES_OF_DOUBT = 5


class Edge(NamedTuple):
    inside: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """How far rows and columns lie from it, towards the image's middle; negative beyond it."""
    points: np.ndarray
    """(n, 2): the rows and columns at which it was seen."""

    @property
    def inwards(self) -> np.ndarray:
        """The unit normal at each of the points."""
        ahead, behind = (
            [self.inside(*(self.points + half).T) for half in side * np.eye(2)] for side in (0.5, -0.5)
        )
        return np.subtract(ahead, behind).T

    @property
    def wobble(self) -> float:
        return float(np.median(np.abs(self.inside(*self.points.T))))


def sharp_edges(image: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The slope at each pixel, and the points and unit normals (n, 2) of the crests of sharp edges."""
    fine, broad = (np.array(np.gradient(blur(image, sigma))) for sigma in (0.8, 3))
    slope, broad_slope = (np.sqrt(down**2 + across**2) for down, across in (fine, broad))
    sharp = (slope > _LEAST_SLOPE) & (slope > _LEAST_SHARPNESS * broad_slope) & (broad_slope > slope / 5)
    points, normals = np.argwhere(sharp).astype(float), (fine[:, sharp] / slope[sharp]).T
    sides = [ndimage.map_coordinates(slope, (points + side * normals).T, order=1) for side in (-1, 1)]
    crest = slope[sharp] > np.maximum(*sides)
    before, peak, after = sides[0][crest], slope[sharp][crest], sides[1][crest]
    offsets = (after - before) / (2 * (2 * peak - before - after))
    return slope, points[crest] + offsets[:, None] * normals[crest], normals[crest]


def regular_edges(points: np.ndarray, normals: np.ndarray, shape: tuple[int, ...]) -> list[Edge]:
    """The longest straight edges among the crests, and the longest circular one about the middle."""
    middle = np.array(shape) / 2
    lines = list(_lines(points, normals, middle))
    # A circle that touches a rectangle's sides would collect their points.
    curved = np.ones(len(points), bool)
    for line in lines:
        curved &= np.abs(line.inside(*points.T)) > 1.5
    return [*lines, *_circles(points[curved], normals[curved], middle)]


def _lines(points: np.ndarray, normals: np.ndarray, middle: np.ndarray) -> Iterator[Edge]:
    """By a Hough transform, in which each point votes only for directions near its own."""
    degrees = np.degrees(np.arctan2(*normals.T)).round().astype(int)[:, None]
    degrees = (degrees + np.arange(-_DEGREES_OF_DOUBT, _DEGREES_OF_DOUBT + 1)) % 180
    (rows, columns), angles = (points - middle).T[..., None], np.radians(np.arange(180))
    offsets = rows * np.sin(angles)[degrees] + columns * np.cos(angles)[degrees]
    bins = (offsets + WORKING_SIDE).astype(int) + 2 * WORKING_SIDE * degrees
    votes, free = np.bincount(bins.ravel(), minlength=2), np.ones(len(points), bool)
    for _ in range(_MOST_LINES):
        pairs = votes[:-1] + votes[1:]
        if pairs[best := pairs.argmax()] < _LEAST_EDGE / 2:
            return
        on_line = tried = free & ((bins == best) | (bins == best + 1)).any(axis=1)
        for _ in range(3):
            if on_line.sum() < 2:
                break
            anchor = points[on_line].mean(axis=0)
            spread = points[on_line] - anchor
            normal = np.linalg.eigh(spread.T @ spread).eigenvectors[:, 0]
            on_line = free & (np.abs((points - anchor) @ normal) < 1.2) & (np.abs(normals @ normal) > 0.95)
        inwards = normal if (middle - anchor) @ normal > 0 else -normal
        line = Edge(partial(_inside_line, anchor, inwards), points[on_line])
        if on_line.sum() >= _LEAST_EDGE and line.wobble < _LINE_WOBBLE:
            yield line
        free &= ~(on_line | tried)
        np.subtract.at(votes, bins[on_line | tried], 1)


def _inside_line(
    anchor: np.ndarray, inwards: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    return (rows - anchor[0]) * inwards[0] + (columns - anchor[1]) * inwards[1]


def _inside_circle(centre: np.ndarray, radius: float, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return radius - np.sqrt((rows - centre[0]) ** 2 + (columns - centre[1]) ** 2)


def _circles(points: np.ndarray, normals: np.ndarray, middle: np.ndarray) -> Iterator[Edge]:
    """By trying the circles through random triples of points."""

    def fit(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        design = np.concatenate([2 * samples, np.ones((*samples.shape[:-1], 1))], axis=-1)
        centres = (np.linalg.pinv(design) @ (samples**2).sum(axis=-1, keepdims=True))[:, :2, 0]
        return centres, np.linalg.norm(samples - centres[:, None], axis=-1).mean(axis=-1)

    def votes(centres: np.ndarray, radii: np.ndarray, every: int = 1) -> np.ndarray:
        down, across = points[::every].T[:, None] - centres.T[..., None]
        lengths = np.sqrt(down**2 + across**2)
        radial = np.abs(down * normals[::every, 0] + across * normals[::every, 1]) > 0.97 * lengths
        central = np.linalg.norm(centres - middle, axis=1) < WORKING_SIDE / 5
        return (
            (np.abs(lengths - radii[:, None]) < 1) & radial & (central & (radii > WORKING_SIDE / 6))[:, None]
        )

    spokes = points - middle
    outward = np.abs((spokes * normals).sum(axis=1)) > 0.9 * np.linalg.norm(spokes, axis=1)
    points, normals = points[outward], normals[outward]
    if len(points) < 2 * _LEAST_EDGE:
        return
    centres, radii = fit(points[np.random.default_rng(0).integers(len(points), size=(_CIRCLE_TRIALS, 3))])
    best = votes(centres, radii, every=1 + len(points) // _CIRCLE_VOTERS).sum(axis=1).argmax()
    on_circle = votes(centres[best, None], radii[best, None])[0]
    for _ in range(3):
        if on_circle.sum() < 2 * _LEAST_EDGE:
            return
        centres, radii = fit(points[None, on_circle])
        on_circle = votes(centres, radii)[0]
    circle = Edge(partial(_inside_circle, centres[0], radii[0]), points[on_circle])
    if on_circle.any() and circle.wobble < _CIRCLE_WOBBLE:
        yield circle
