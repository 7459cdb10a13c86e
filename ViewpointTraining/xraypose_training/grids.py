"""Grids of rotations, which stand for classes."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.errors import InputError
from xraypose.geometry.rotations import c_arm_angles, rotation_along, rotation_from_c_arm
from xraypose.geometry.samplers import even_directions, even_rotations
from xraypose_training.settings import DESERNO_ROLLS, Settings, ViewRange

# Classes reach past the range of views, so that a local mean at its edge is not pulled inwards.
_MARGIN_DEGREES = 12.0
_MOST_CANDIDATES = 500_000


def _hopf(count: int, rng: np.random.Generator) -> Rotation:
    """Even directions, each with even rolls about as far apart."""
    directions = round(count / (np.pi * count) ** (1 / 3))
    direction = np.arange(count) * directions // count
    turns = (np.arange(count) - np.searchsorted(direction, direction)) / np.bincount(direction)[direction]
    upright = rotation_along(even_directions(directions)[direction])
    return Rotation.from_euler("z", 2 * np.pi * turns[:, None]) * upright


def _marsaglia(count: int, rng: np.random.Generator) -> Rotation:
    """The thesis's algorithm 3: uniformly random, from two points in a disc."""
    points = np.empty((0, 2))
    while len(points) < 2 * count:
        drawn = rng.uniform(-1, 1, (count, 2))
        points = np.vstack([points, drawn[(drawn**2).sum(axis=1) < 1]])
    first, second = points[:count], points[count : 2 * count]
    scale = np.sqrt((1 - (first**2).sum(axis=1)) / (second**2).sum(axis=1))
    return Rotation.from_quat(np.hstack([first, second * scale[:, None]]))


def deserno(directions: int, rolls: tuple[int, ...]) -> Rotation:
    """The thesis's algorithms 1 and 2: about that many directions, on even rings, each with these rolls."""
    area = 4 * np.pi / directions
    rings = round(np.pi / np.sqrt(area))
    angles = []
    for polar in np.pi * (np.arange(rings) + 0.5) / rings:
        count = round(2 * np.pi * np.sin(polar) * np.pi / rings / area)
        angles += [(360 * n / count, 90 - np.degrees(polar), roll) for n in range(count) for roll in rolls]
    return rotation_from_c_arm(np.array(angles))


_SAMPLERS: dict[str, Callable[[int, np.random.Generator], Rotation]] = {
    "fibonacci": lambda count, rng: even_rotations(count),
    "hopf": _hopf,
    "marsaglia": _marsaglia,
    "random": lambda count, rng: Rotation.from_quat(rng.standard_normal((count, 4))),
}


def class_rotations(settings: Settings) -> tuple[Rotation, float]:
    """About `settings.classes` rotations over the range of views, and their usual gap in degrees."""
    rolls = DESERNO_ROLLS.get(settings.sampler)
    share = _near(deserno(10_000, rolls) if rolls else even_rotations(50_000), settings.views).mean()
    if not share:
        raise InputError(f"the sampler {settings.sampler} has no rotation in this range of views")
    count = min(round(settings.classes / share), _MOST_CANDIDATES)
    if rolls:
        rotations, gap = deserno(count // len(rolls), rolls), np.sqrt(4 * np.pi * len(rolls) / count)
    else:
        rotations = _SAMPLERS[settings.sampler](count, np.random.default_rng(settings.seed))
        gap = (8 * np.pi**2 / count) ** (1 / 3)
    return rotations[_near(rotations, settings.views)], float(np.degrees(gap))


def _near(rotations: Rotation, views: ViewRange) -> np.ndarray:
    low, high = np.transpose([views.primary, views.secondary, views.roll])
    past_low = (c_arm_angles(rotations) - low + _MARGIN_DEGREES) % 360
    return (past_low <= high - low + 2 * _MARGIN_DEGREES).all(axis=1)
