"""Metal that is in the X-ray but not in the CT: wires, tools and markers, at random places."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw

_OVERSAMPLING = 2
_MM_PER_GREY_LEVEL = 0.025
# Side markers, as one stroke in a box one unit high.
_LETTERS = (
    [(0, 0), (0, 1), (0.6, 1)],
    [(0, 1), (0, 0), (0.4, 0), (0.6, 0.15), (0.6, 0.35), (0.4, 0.5), (0, 0.5), (0.3, 0.5), (0.6, 1)],
)


class _Canvas:
    """Strokes of steel, placed in detector millimetres."""

    def __init__(self, image_size: tuple[int, int], pixel_spacing: tuple[float, float]) -> None:
        self.extent = np.multiply(image_size, pixel_spacing)
        self._dots_per_mm = _OVERSAMPLING / np.array(pixel_spacing)
        self._picture = Image.new("L", (image_size[0] * _OVERSAMPLING, image_size[1] * _OVERSAMPLING))
        self._pen = ImageDraw.Draw(self._picture)

    def stroke(self, points: np.ndarray, width: float, thickness: float) -> None:
        wanted = width * self._dots_per_mm.mean()
        dots = max(1, round(wanted))
        # A stroke drawn wider than it is holds no more metal for that.
        grey = min(255, round(thickness / _MM_PER_GREY_LEVEL * min(1, wanted / dots)))
        self._pen.line((points * self._dots_per_mm).ravel().tolist(), grey, dots, joint="curve")

    def ring(self, centre: np.ndarray, radius: float, rim: float, thickness: float) -> None:
        turn = np.linspace(0, 2 * np.pi, 17)
        self.stroke(centre + radius * _heading(np.append(turn, turn[1])), rim, thickness)

    def millimetres(self) -> np.ndarray:
        return np.asarray(self._picture.reduce(_OVERSAMPLING), np.float32) * np.float32(_MM_PER_GREY_LEVEL)


def _heading(radians: float | np.ndarray) -> np.ndarray:
    return np.stack([np.cos(radians), np.sin(radians)], axis=-1)


@cache
def _path_from_knots(count: int) -> np.ndarray:
    """The matrix that gives 100 points along the cubic spline through `count` knots."""
    from scipy.interpolate import CubicSpline  # slow to import, and most pictures have no wire

    return CubicSpline(np.linspace(0, 1, count), np.eye(count))(np.linspace(0, 1, 100))


def _draw_wire(canvas: _Canvas, rng: np.random.Generator) -> None:
    """A guide wire or a lead, winding from within the image to beyond its edge."""
    headings = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, 0.5, 8))
    knots = canvas.extent * rng.uniform(0.2, 0.8, 2) + canvas.extent.max() / 6 * np.cumsum(
        np.vstack([(0, 0), _heading(headings)]), axis=0
    )
    diameter = rng.uniform(0.5, 2.0)
    canvas.stroke(_path_from_knots(len(knots)) @ knots, diameter, diameter * rng.uniform(0.3, 0.8))
    if rng.random() < 0.5:
        canvas.ring(knots[0], 3.0, 3.0, 1.0)


def _draw_tool(canvas: _Canvas, rng: np.random.Generator) -> None:
    """A shaft that comes in from outside and ends in a needle or a pair of jaws."""
    tip, angle = canvas.extent * rng.uniform(0.25, 0.75, 2), rng.uniform(0, 2 * np.pi)
    width, reach = rng.uniform(3, 8), rng.uniform(15, 45)
    hinge = tip + reach * _heading(angle)
    gape = rng.uniform(0.1, 0.4) if rng.random() < 0.5 else 0.0
    for jaw in (angle - gape, angle + gape):
        canvas.stroke(np.array([hinge, hinge - reach * _heading(jaw)]), width / 2.5, width / 3)
    canvas.stroke(np.array([hinge, hinge + canvas.extent.sum() * _heading(angle)]), width, 0.7 * width)


def _draw_marker(canvas: _Canvas, rng: np.random.Generator) -> None:
    """A side letter towards a corner, or a bead or snap anywhere."""
    if rng.random() < 0.5:
        height = rng.uniform(12, 22)
        middle = canvas.extent * (0.5 + rng.choice([-1, 1], 2) * rng.uniform(0.25, 0.42, 2))
        canvas.stroke(middle + height * (np.array(_LETTERS[rng.integers(2)]) - 0.5), height / 7, 5.0)
    else:
        radius = rng.uniform(1, 5)
        canvas.ring(canvas.extent * rng.uniform(0.1, 0.9, 2), radius, 2.0, rng.uniform(1, 4))


def steel_thickness(
    image_size: tuple[int, int],
    pixel_spacing: tuple[float, float],
    rng: np.random.Generator,
    *,
    wires: int = 0,
    tools: int = 0,
    markers: int = 0,
) -> np.ndarray:
    """Millimetres of steel along each ray; float32 [row, column]."""
    canvas = _Canvas(image_size, pixel_spacing)
    for draw in [_draw_wire] * wires + [_draw_marker] * markers + [_draw_tool] * tools:
        draw(canvas, rng)
    return canvas.millimetres()
