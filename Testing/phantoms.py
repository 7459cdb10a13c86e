"""Small volumes whose projections are known."""

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose import Volume

CENTRE = np.array([30.0, -45.0, 120.0])
_TURN = Rotation.from_rotvec([20, -35, 50], degrees=True).as_matrix()
GRIDS = {
    "plain": 2 * np.eye(3),
    "anisotropic": np.diag([1.5, 1.5, 4.0]),
    "left-handed": np.diag([-2.0, 2.0, 2.5]),
    "oblique": _TURN * (1.8, 2.0, 2.6),
    "oblique and left-handed": _TURN * (1.8, -2.0, 2.6),
    "sheared": np.array([[2.0, 0, 0], [0, 2, 1], [0, 0, 2.5]]),
    "sagittal": np.array([[0, 0, 3.0], [-2, 0, 0], [0, -2, 0]]),
}
"""The RAS steps of i, j and k, as columns."""


def volume_of(hu_at, steps, size):
    """A volume round CENTRE, from a function of RAS offsets (..., 3) from it."""
    middle = (np.array(size) - 1) / 2
    ijk = np.moveaxis(np.indices(size[::-1])[::-1], 0, -1)
    ras_from_ijk = np.eye(4)
    ras_from_ijk[:3, :3], ras_from_ijk[:3, 3] = steps, CENTRE - steps @ middle
    return Volume(hu_at((ijk - middle) @ steps.T).astype(np.float32), ras_from_ijk)


def blobs(offsets, places, sigma):
    """Gaussians that are as dense as water at their peaks, in air."""
    return sum(1000 * np.exp(-((offsets - p) ** 2).sum(axis=-1) / (2 * sigma**2)) for p in places) - 1000


def torso(offsets):
    """A cylinder with a lung and a spine, which the grid cuts off at both ends."""
    x, y, z = np.moveaxis(offsets, -1, 0)
    body = np.clip(12 * (1 - np.hypot(x / 58, y / 48)), 0, 1)
    lung = np.clip(6 * (1 - np.sqrt(((x - 25) / 20) ** 2 + (y / 30) ** 2 + ((z - 10) / 40) ** 2)), 0, 1)
    spine = np.clip(4 * (1 - np.hypot(x + 5, y + 25) / 14), 0, 1) * (1 + 0.4 * np.sin(z / 4))
    return 1000 * body - 800 * lung + 700 * spine - 1000


def torso_on(grid):
    steps = GRIDS[grid]
    return volume_of(torso, steps, np.rint((140, 130, 150) / np.linalg.norm(steps, axis=0)).astype(int))


def centroid(image):
    """(column, row)"""
    return (np.indices(image.shape) * image).sum(axis=(1, 2))[::-1] / image.sum()
