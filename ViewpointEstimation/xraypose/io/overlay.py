"""The picture by which a result is checked: the X-ray, the DRR, and the DRR's edges over the X-ray."""

import textwrap
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin
from scipy import ndimage

from xraypose.blur import blur
from xraypose.geometry.camera import Camera
from xraypose.geometry.rotations import CArmAngles
from xraypose.io.radiograph import Radiograph
from xraypose.io.result import Result, Uncertainty

PANEL_SIDE = 512
_NARROWEST_COLUMN = 300
_MARGIN, _LINE = 12, 26
_BACKGROUND, _TEXT, _EDGE = (24, 24, 28), (230, 230, 230), (255, 150, 0)
_VERDICT_COLOURS = {"reliable": (90, 210, 130), "ambiguous": (250, 200, 70), "failed": (255, 110, 100)}
_SOFTWARE = "xraypose overlay"
_ZOOM_MARGIN, _LARGEST_ZOOMED, _FEWEST_ZOOMED_PIXELS = 0.1, 0.75, 48

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels of the X-ray; the last two lie just outside."""


def shown_box(camera: Camera, corners: np.ndarray) -> Box | None:
    """The square around the shadow of RAS `corners`, if that is a small part of the image."""
    size, spacing = np.array(camera.image_size), np.array(camera.pixel_spacing)
    if (camera.depth(corners) <= 0).any():
        return None
    shadow = camera.project(corners).clip(0, size)
    extent = (np.ptp(shadow, axis=0) * spacing).max() * (1 + _ZOOM_MARGIN)
    if extent > _LARGEST_ZOOMED * (size * spacing).max() or not np.ptp(shadow, axis=0).all():
        return None
    sides = np.minimum(np.maximum(extent / spacing, _FEWEST_ZOOMED_PIXELS), size).astype(int)
    start = np.clip((shadow.min(axis=0) + shadow.max(axis=0) - sides) / 2, 0, size - sides).astype(int)
    left, top, right, bottom = np.concatenate([start, start + sides]).tolist()
    return left, top, right, bottom


def panel_camera(camera: Camera, box: Box | None = None, side: int = PANEL_SIDE) -> Camera:
    """The camera whose DRR `draw_overlay` needs: the same view in square pixels, at the picture's size."""
    if box:
        camera = camera.cropped(box[:2], (box[2] - box[0], box[3] - box[1]))
    extent = np.multiply(camera.image_size, camera.pixel_spacing)
    columns, rows = np.maximum(np.round(extent / extent.max() * side), 8).astype(int).tolist()
    return camera.resized((columns, rows))


def windowed(values: np.ndarray, counted: np.ndarray | None = None) -> np.ndarray:
    """Grey levels, uint8, that span nearly all the `counted` values."""
    shown = values if counted is None or not counted.any() else values[counted]
    low, high = np.percentile(shown, [0.5, 99.5])
    if low == high:
        low, high = shown.min(), shown.max()
    return np.rint(np.clip((values - low) / (high - low or 1), 0, 1) * 255).astype(np.uint8)


def draw_overlay(
    radiograph: Radiograph, drr: np.ndarray, result: Result, box: Box | None = None
) -> Image.Image:
    """`drr` is the view from `panel_camera(result.camera, box)`. Both images are shown with bone bright."""
    size = (drr.shape[1], drr.shape[0])
    pixels = np.array(Image.fromarray(radiograph.pixels).resize(size, Image.Resampling.BILINEAR, box))
    exposed = np.ones(drr.shape, bool)
    if radiograph.exposed is not None:
        exposed = np.array(Image.fromarray(radiograph.exposed).resize(size, Image.Resampling.NEAREST, box))
    xray = windowed(-pixels if result.inverted else pixels, ndimage.binary_erosion(exposed)) * exposed
    edged = Image.fromarray(xray).convert("RGB")
    edged.paste(_EDGE, mask=Image.fromarray(edges(drr)))
    panels = {
        "X-ray, zoomed in" if box else "X-ray": Image.fromarray(xray),
        "DRR at the estimated pose": Image.fromarray(windowed(drr - 0.7 * _thickness(drr), drr > 0)),
        "The DRR's edges over the X-ray": edged,
    }

    column = max(size[0], _NARROWEST_COLUMN) + _MARGIN
    width = len(panels) * column + _MARGIN
    lines = [
        line for text in (result.reason, pose_in_words(result)) for line in textwrap.wrap(text, width // 10)
    ]
    top = _MARGIN + (len(lines) + 3) * _LINE
    picture = Image.new("RGB", (width, top + size[1] + _MARGIN), _BACKGROUND)
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(18)
    heading = f"{result.verdict.capitalize()} (confidence {result.confidence:.2f})"
    draw.text((_MARGIN, _MARGIN), heading, _VERDICT_COLOURS[result.verdict], ImageFont.load_default(26))
    for number, line in enumerate(lines):
        draw.text((_MARGIN, _MARGIN + (number + 1.4) * _LINE), line, _TEXT, font)
    for number, (title, panel) in enumerate(panels.items()):
        draw.text((_MARGIN + number * column, top - _LINE), title, _TEXT, font)
        picture.paste(panel, (_MARGIN + number * column, top))
    return picture


def png_of(picture: Image.Image) -> bytes:
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Software", _SOFTWARE)
    picture.save(content := BytesIO(), "PNG", pnginfo=notes, compress_level=1)
    return content.getvalue()


def is_overlay(path: Path) -> bool:
    try:
        with Image.open(path, formats=["PNG"]) as picture:
            return picture.info.get("Software") == _SOFTWARE
    except (OSError, ValueError, Image.DecompressionBombError):
        return False


def angles_in_words(angles: CArmAngles, mirrored: bool) -> str:
    primary, secondary, roll = np.round(angles, 1) + 0  # adding 0 turns -0.0 into 0.0
    return (
        f"{'RAO' if primary < 0 else 'LAO'} {abs(primary):.1f}, "
        f"{'caudal' if secondary < 0 else 'cranial'} {abs(secondary):.1f}, roll {roll:.1f} degrees"
        f"{', mirrored' * mirrored}."
    )


def pose_in_words(result: Result) -> str:
    parts = [angles_in_words(result.camera.c_arm_angles, result.mirrored)]
    if assumed := [name for name in result.assumed if name not in result.estimated]:
        parts.append(f"Assumed: {', '.join(assumed)}.")
    for name in result.estimated:
        parts.append(f"Estimated: {name} {np.mean(result.assumed[name]):.4g} mm.")
    return " ".join(parts).replace("_", " ")


def uncertainty_in_words(bars: Uncertainty) -> str:
    degrees, millimetres = (
        ", ".join(f"{bar:.2f}" for bar in each) for each in (bars.degrees, bars.millimetres)
    )
    return f"Error bars in x, y and depth: {millimetres} mm; about them: {degrees} degrees."


def _thickness(drr: np.ndarray) -> np.ndarray:
    """The body's, which would drown the bones."""
    return blur(drr, 10)


def edges(drr: np.ndarray) -> np.ndarray:
    """Opacity, uint8, of thin lines along the crests of the gradient of a DRR from a `panel_camera`."""
    detail = blur(drr, 1.5) - _thickness(drr)
    gradient = np.array(np.gradient(detail))
    strength = np.hypot(*gradient)
    across = gradient / np.maximum(strength, 1e-12)
    crest = drr > 0.02 * drr.max()
    for side in (-1, 1):
        here = np.nonzero(crest)
        beside = np.add(here, side * across[:, *here])
        crest[here] = strength[here] > ndimage.map_coordinates(strength, beside, order=1, mode="nearest")
    if not crest.any():
        return np.zeros(drr.shape, np.uint8)
    faint, strong = np.percentile(strength[crest], [60, 85])
    return (255 * crest * np.clip((strength - faint) / (strong - faint or 1), 0, 1)).astype(np.uint8)
