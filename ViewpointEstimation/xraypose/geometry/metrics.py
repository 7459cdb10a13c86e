"""How far apart two poses are."""

import numpy as np

from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import transform_points


def geodesic_degrees(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The full angle of the turn between 3x3 rotation matrices; leading axes broadcast."""
    chord = np.linalg.norm(first - second, axis=(-2, -1))
    return np.degrees(2 * np.arcsin(np.minimum(chord / np.sqrt(8), 1)))


def projected_error(estimate: Camera, truth: Camera, points: np.ndarray) -> float:
    """The mean distance on the true detector, in mm, between the two projections of RAS `points`."""
    offsets = (estimate.project(points) - truth.project(points)) * truth.pixel_spacing
    return float(np.linalg.norm(offsets, axis=-1).mean())


def sideways_error(estimate: Camera, truth: Camera, points: np.ndarray) -> float:
    """`projected_error` without the magnification: in mm at the points' mean depth."""
    return float(projected_error(estimate, truth, points) * truth.depth(points).mean() / truth.sdd)


def spatial_error(estimate: Camera, truth: Camera, points: np.ndarray) -> float:
    """The mean 3D distance, in mm, between where the two cameras put RAS `points` in their own frame."""
    offsets = transform_points(estimate.camera_from_ras - truth.camera_from_ras, points)
    return float(np.linalg.norm(offsets, axis=-1).mean())
