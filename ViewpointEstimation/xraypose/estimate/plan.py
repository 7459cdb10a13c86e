"""Where to search, the cheapest and likeliest first."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.estimate.structure import Model
from xraypose.estimate.target import Target
from xraypose.geometry.camera import Camera
from xraypose.geometry.rotations import rotation_along, rotation_from_c_arm
from xraypose.geometry.samplers import even_directions
from xraypose.io.radiograph import Radiograph

_DISTANCE_STEP = 1.125
_MOST_HINTS = 8
_LEEWAY = 0.85


@dataclass(frozen=True, eq=False)
class ViewSet:
    """What a sweep tries: each of `rotations` (camera from RAS) at each of `rolls` (degrees)."""

    rotations: np.ndarray
    rolls: np.ndarray
    degrees: float
    """Between neighbours."""
    pixels: int
    """Across the field or the anatomy, whichever is smaller."""
    keep: int
    along_table: bool = False
    """The cameras are a localizer's, with the table along the body."""
    is_exhaustive: bool = True
    """False if the views only follow a hint."""
    model: Model = "body"
    ignores_metal: bool = False
    """The metal may be in the CT too, and then it is the best clue. So it is kept until such a sweep."""


@dataclass(frozen=True)
class Sweep:
    views: ViewSet
    distances: list[float]
    """From the source to the CT's centre, in mm. One set of templates serves them all."""
    mirrored: bool = False
    reach: float = np.inf
    """How far the middle of the field may be from the CT's, as a share of the anatomy's width."""
    completes_pass: bool = False
    """With it, every rotation has been tried in every mirror, so a rival elsewhere would have shown."""
    is_last_resort: bool = False
    """Worth making only while nothing matches at all."""
    is_glance: bool = False
    """It misses much, so its poses are followed up only if one clearly matches."""


def _all_round(directions: int, degrees: float, pixels: int, keep: int) -> ViewSet:
    rotations = rotation_along(even_directions(directions)).as_matrix()
    return ViewSet(rotations, np.arange(0, 360, degrees), degrees, pixels, keep)


def _level_with_the_body(degrees: float, tilts: list[float]) -> np.ndarray:
    angles = [(primary, tilt, 0) for primary in np.arange(0, 360, degrees) for tilt in tilts]
    return rotation_from_c_arm(np.array(angles)).as_matrix()


_QUARTER_TURNS, _NEAR_ROLLS = np.arange(0, 360, 90.0), np.arange(-12, 13, 6.0)
GLANCE = _all_round(300, 12, pixels=16, keep=16)
_QUICK = _all_round(500, 10, pixels=22, keep=60)
_THOROUGH = replace(_all_round(1000, 7.5, pixels=31, keep=150), ignores_metal=True)
_WITH_ENDS = replace(_all_round(700, 9, pixels=26, keep=100), model="body in air")
# A narrow field magnifies parallax, so it needs more directions. To pay for them, the middle is tried first.
_NARROW, _CENTRAL = 0.7, 0.17
_NARROW_QUICK = _all_round(1500, 10, pixels=22, keep=100)
_NARROW_THOROUGH = replace(_all_round(3000, 9, pixels=27, keep=200), ignores_metal=True)
# Most real X-rays are nearly square to the body. So few views can be tried finely enough to see past gas
# and soft tissue that have moved since the CT.
_SQUARE = ViewSet(
    _level_with_the_body(6, [-10, -3.5, 3.5, 10]), np.add.outer(_QUARTER_TURNS, [-5, 0, 5]).ravel(), 6, 44, 60
)
_LOCALIZER = ViewSet(_level_with_the_body(5, [0]), _QUARTER_TURNS, 5, pixels=50, keep=24, along_table=True)


def first_sweeps(target: Target, anatomy_width: float, hints: Sequence[np.ndarray]) -> list[Sweep]:
    """The cheap sweeps that settle an easy X-ray. `hints` are rotations for the image read as unmirrored."""
    radiograph, usual, plan = target.radiograph, _distance_bands(target, anatomy_width)[0], []
    mirrored = _mirrors(radiograph)[0]
    if not (radiograph.is_localizer or _is_narrow(target, anatomy_width, usual)):
        plan.append(Sweep(GLANCE, _band(0.97 * float(np.mean(usual)), 3, 1.15), mirrored, is_glance=True))
    if len(hints):
        # Mirrored, the image is the view from the far side.
        turned = [np.diag([-1, 1, -1]) @ hint if mirrored else hint for hint in hints[:_MOST_HINTS]]
        plan.insert(0, Sweep(_around(turned, _NEAR_ROLLS), usual, mirrored))
    return plan


def sweeps(target: Target, anatomy_width: float) -> list[Sweep]:
    """Every sweep worth making after those."""
    radiograph, sdd = target.radiograph, target.camera.sdd
    usual, *others = _distance_bands(target, anatomy_width)
    if radiograph.is_localizer:
        passes = [Sweep(_LOCALIZER, _band(sdd, 5, 1.07)), Sweep(_QUICK, usual), Sweep(_QUICK, others[0])]
    else:
        if _is_narrow(target, anatomy_width, usual):
            first, second = (
                Sweep(views, usual, reach=_CENTRAL) for views in (_NARROW_QUICK, _NARROW_THOROUGH)
            )
            passes = [first, Sweep(_QUICK, usual), second]
        else:
            passes = [Sweep(_QUICK, usual), Sweep(_THOROUGH, usual), Sweep(_WITH_ENDS, usual)]
        passes.insert(1, Sweep(_QUICK, others[0]))
        passes.append(Sweep(_THOROUGH, others[0], is_last_resort=True))
        passes += [Sweep(_QUICK, band, is_last_resort=True) for band in others[1:]]
        passes.append(Sweep(_SQUARE, _band(float(np.mean(usual)), 5, 1.085), is_last_resort=True))
    mirrors = _mirrors(radiograph)
    plan = [
        replace(sweep, mirrored=mirrored, completes_pass=mirrored == mirrors[-1])
        for sweep in passes
        for mirrored in mirrors
    ]
    if radiograph.c_arm_angles is not None:
        beam = rotation_from_c_arm(radiograph.c_arm_angles).as_matrix()
        plan.insert(1, Sweep(_around([beam], _THOROUGH.rolls), usual, mirrors[0]))
    return plan


def sweep_around(camera: Camera, centre: np.ndarray) -> Sweep:
    """A fine look near one pose. Refinement alone stops at the first of many small optima."""
    views = replace(_around([camera.rotation], _NEAR_ROLLS), pixels=40, keep=30, ignores_metal=True)
    return Sweep(views, _band(max(float(camera.depth(centre)), 0.1 * camera.sdd), 5), camera.mirrored)


def nearest_distance(target: Target, anatomy_width: float) -> float:
    """From the source to the CT's centre, with room for refinement beyond the sweeps."""
    return _LEEWAY * min(band[0] for band in _distance_bands(target, anatomy_width))


def is_searched(distance: float, sdd: float) -> bool:
    """Whether the sweeps reach a CT this far from the source without being told of it."""
    distances = np.concatenate(_usual_bands(sdd))
    return bool(distances.min() <= distance <= distances.max())


def _mirrors(radiograph: Radiograph) -> list[bool]:
    likely = bool(radiograph.likely_mirrored)
    return [likely, not likely] if radiograph.mirrored is None else [radiograph.mirrored]


def _is_narrow(target: Target, anatomy_width: float, distances: list[float]) -> bool:
    return bool(target.width * np.mean(distances) / target.camera.sdd < _NARROW * anatomy_width)


def _distance_bands(target: Target, anatomy_width: float) -> list[list[float]]:
    """The distances at which the CT may be, in groups that one sweep covers; the likeliest first."""
    radiograph, sdd = target.radiograph, target.camera.sdd
    if radiograph.pixel_spacing is None:
        # With no scale, all that is known is that the field is not far from the anatomy's size.
        filling = sdd * anatomy_width / target.width
        return [_band(filling * share, 4) for share in (1.3, 0.81, 2.08, 0.51)]
    bands = _usual_bands(sdd)
    sod = sdd if radiograph.is_localizer else radiograph.sod
    return bands if sod is None or bands[0][0] <= sod <= bands[0][-1] else [_band(sod, 3), *bands]


def _usual_bands(sdd: float) -> list[list[float]]:
    return [_band(0.755 * sdd, 4), _band(0.472 * sdd, 4), _band(sdd, 1)]


def _around(rotations: Sequence[np.ndarray], rolls: np.ndarray) -> ViewSet:
    tilts = Rotation.from_rotvec(
        [(x, y, 0) for x in range(-12, 13, 6) for y in range(-12, 13, 6)], degrees=True
    )
    nearby = np.concatenate([tilts.as_matrix() @ rotation for rotation in rotations])
    return ViewSet(nearby, rolls, 6, pixels=31, keep=20, is_exhaustive=False)


def _band(middle: float, count: int, step: float = _DISTANCE_STEP) -> list[float]:
    return (middle * step ** (np.arange(count) - (count - 1) / 2)).tolist()
