"""Where to search, the cheapest and likeliest first."""

from dataclasses import dataclass

import numpy as np

from xraypose.geometry.rotations import rotation_along, rotation_from_c_arm
from xraypose.geometry.samplers import even_directions
from xraypose.io.radiograph import Radiograph

_DISTANCE_STEP = 1.125


@dataclass(frozen=True, eq=False)
class ViewSet:
    """The rotations that a sweep tries: each of `rotations` (camera from RAS) at each of `rolls` (degrees)."""

    rotations: np.ndarray
    rolls: np.ndarray
    degrees: float
    """Between neighbours."""
    pixels: int
    """Across the field or the anatomy, whichever is smaller."""
    keep: int
    along_table: bool = False
    """The cameras are a localizer's, with the table along the body."""


@dataclass(frozen=True)
class Sweep:
    views: ViewSet
    distances: list[float]
    """From the source to the CT's centre, in mm. One set of templates serves them all."""
    mirrored: bool


def _all_round(directions: int, degrees: float, pixels: int, keep: int) -> ViewSet:
    rotations = rotation_along(even_directions(directions)).as_matrix()
    return ViewSet(rotations, np.arange(0, 360, degrees), degrees, pixels, keep)


def _level_with_the_body(degrees: float, tilts: list[float]) -> np.ndarray:
    angles = [(primary, tilt, 0) for primary in np.arange(0, 360, degrees) for tilt in tilts]
    return rotation_from_c_arm(np.array(angles)).as_matrix()


_QUARTER_TURNS = np.arange(0, 360, 90.0)
_QUICK = _all_round(500, 10, pixels=22, keep=60)
_THOROUGH = _all_round(1000, 7.5, pixels=31, keep=150)
# Most real X-rays are nearly square to the body. So few views can be tried finely enough to see past gas
# and soft tissue that have moved since the CT.
_SQUARE = ViewSet(
    _level_with_the_body(6, [-10, -3.5, 3.5, 10]), np.add.outer(_QUARTER_TURNS, [-5, 0, 5]).ravel(), 6, 44, 60
)
_LOCALIZER = ViewSet(_level_with_the_body(5, [0]), _QUARTER_TURNS, 5, pixels=50, keep=24, along_table=True)


def sweeps(radiograph: Radiograph, field_width: float, anatomy_width: float) -> list[Sweep]:
    """Every sweep worth making, for an exposed field `field_width` mm wide on the detector."""
    sdd = radiograph.unposed_camera().sdd
    if radiograph.pixel_spacing is None:
        # With no scale, all that is known is that the field is not far from the anatomy's size.
        filling = sdd * anatomy_width / field_width
        bands = [_band(filling * share, 4) for share in (1.3, 0.81, 2.08, 0.51)]
    else:
        bands = [_band(0.755 * sdd, 4), _band(0.472 * sdd, 4), _band(sdd, 1)]
        sod = sdd if radiograph.is_localizer else radiograph.sod
        if sod is not None and not bands[0][0] <= sod <= bands[0][-1]:
            bands.insert(0, _band(sod, 3))
    passes = [(_QUICK, band) for band in bands] + [
        (_THOROUGH, bands[0]),
        (_SQUARE, _band(np.mean(bands[0]), 5, 1.085)),
    ]
    if radiograph.is_localizer:
        passes = [(_LOCALIZER, _band(sdd, 5, 1.07)), (_QUICK, bands[0]), (_QUICK, bands[1])]
    likely = bool(radiograph.likely_mirrored)
    mirrors = [likely, not likely] if radiograph.mirrored is None else [radiograph.mirrored]
    return [Sweep(views, band, mirrored) for views, band in passes for mirrored in mirrors]


def _band(middle: float, count: int, step: float = _DISTANCE_STEP) -> list[float]:
    return (middle * step ** (np.arange(count) - (count - 1) / 2)).tolist()
