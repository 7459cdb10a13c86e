"""Small pictures for labels. They are not nodes, so training neither marks the scene nor takes a view."""

import base64
from collections.abc import Sequence
from io import BytesIO
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

WIDTH = 384

_HEIGHT, _LEFT, _TOP, _BOTTOM = 130, 34, 22, 18
# Drawn larger and then reduced, because pillow's lines are jagged.
_OVERSAMPLING = 2
# These can be read on Slicer's light and dark themes alike.
_INK, _GRID, _COLOURS = "#858585", "#85858550", ("#2f7fd1", "#d9770f")


class Curve(NamedTuple):
    name: str
    seconds: Sequence[float]
    values: Sequence[float]


def minutesAndSeconds(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))


def plot(curves: Sequence[Curve], seconds: float, highest: float) -> str:
    """Rich text: the curves against time, from 0 to `seconds` and from 0 to `highest`."""
    scale = _OVERSAMPLING
    picture = Image.new("RGBA", (WIDTH * scale, _HEIGHT * scale), "#85858500")
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(12 * scale)
    left, right, top, bottom = np.multiply([_LEFT, WIDTH - 4, _TOP, _HEIGHT - _BOTTOM], scale).tolist()
    for share, anchor in ((0, "lt"), (0.5, "mt"), (1, "rt")):
        x, y = left + share * (right - left), bottom + share * (top - bottom)
        draw.line((left, y, right, y), _GRID, scale)
        draw.text((left - 4 * scale, y), f"{share * highest:g}", _INK, font, "rm")
        draw.text((x, bottom + 5 * scale), minutesAndSeconds(share * seconds), _INK, font, anchor)
    for place, (curve, colour) in enumerate(zip(curves, _COLOURS, strict=False)):
        draw.text((left + place * (right - left) / 2, 0), curve.name, colour, font)
        shown = slice(None, None, len(curve.values) // WIDTH + 1)
        xs = np.interp(curve.seconds[shown], (0, seconds), (left, right)).tolist()
        ys = np.interp(curve.values[shown], (0, highest), (bottom, top)).tolist()
        if points := list(zip(xs, ys, strict=True)):
            draw.line(points, colour, 2 * scale)
            draw.circle(points[-1], 3 * scale, colour)
    return _asRichText(picture.reduce(scale))


def samples(png: bytes) -> str:
    """Rich text: a picture at the width of the plots."""
    picture = Image.open(BytesIO(png))
    return _asRichText(picture.resize((WIDTH, round(WIDTH * picture.height / picture.width))))


def _asRichText(picture: Image.Image) -> str:
    picture.save(png := BytesIO(), "PNG", compress_level=1)
    return f'<img src="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}">'
