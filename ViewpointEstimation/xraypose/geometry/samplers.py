"""Even, repeatable samples of directions and of rotations."""

import numpy as np
from scipy.spatial.transform import Rotation

_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
_ROOT_OF_X4_MINUS_X_MINUS_4 = 1.533751168755204


def even_directions(count: int) -> np.ndarray:
    """Unit vectors (count, 3) on a Fibonacci spiral."""
    index = np.arange(count)
    height = 1 - (2 * index + 1) / count
    radius, turn = np.sqrt(1 - height**2), _GOLDEN_ANGLE * index
    return np.stack([radius * np.cos(turn), radius * np.sin(turn), height], axis=1)


def even_rotations(count: int) -> Rotation:
    """Rotations on a super-Fibonacci spiral (Alexa, CVPR 2022)."""
    index = np.arange(count) + 0.5
    inner, outer = np.sqrt(index / count), np.sqrt(1 - index / count)
    first, second = 2 * np.pi * index / np.sqrt(2), 2 * np.pi * index / _ROOT_OF_X4_MINUS_X_MINUS_4
    parts = [inner * np.sin(first), inner * np.cos(first), outer * np.sin(second), outer * np.cos(second)]
    return Rotation.from_quat(np.stack(parts, axis=1))
