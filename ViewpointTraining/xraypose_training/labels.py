"""The label space: rotations that stand for classes."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.geometry.rotations import rotation_along, rotation_from_c_arm
from xraypose.geometry.samplers import even_directions, even_rotations
from xraypose_training.settings import Settings, ViewRange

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


_SAMPLERS: dict[str, Callable[[int, np.random.Generator], Rotation]] = {
    "fibonacci": lambda count, rng: even_rotations(count),
    "hopf": _hopf,
    "random": lambda count, rng: Rotation.from_quat(rng.standard_normal((count, 4))),
}


def class_rotations(settings: Settings) -> tuple[Rotation, float]:
    """About `settings.classes` rotations over the range of views, and their usual gap in degrees."""
    share = _near(even_rotations(50_000), settings.views).mean()
    count = min(round(settings.classes / share), _MOST_CANDIDATES)
    rotations = _SAMPLERS[settings.sampler](count, np.random.default_rng(settings.seed))
    return rotations[_near(rotations, settings.views)], float(np.degrees((8 * np.pi**2 / count) ** (1 / 3)))


def _near(rotations: Rotation, views: ViewRange) -> np.ndarray:
    from_pa = rotations.inv() * rotation_from_c_arm(np.zeros(3))
    low, high = np.transpose([views.primary, views.secondary, views.roll])
    past_low = (from_pa.as_euler("ZXY", degrees=True) - low + _MARGIN_DEGREES) % 360
    return (past_low <= high - low + 2 * _MARGIN_DEGREES).all(axis=1)
