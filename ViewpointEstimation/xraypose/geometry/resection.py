"""Poses from a few points that are marked on both the X-ray and the CT."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.metrics import geodesic_degrees
from xraypose.geometry.samplers import even_rotations

_STARTS = 24
_MOST_POSES = 8
# A click is good to a few millimetres, so a pose that fits this much worse than the best may be the true one.
_CLICK_MM = 5.0


def cameras_from_points(
    unposed: Camera, pixels: ArrayLike, ras_points: ArrayLike, mirrors: Iterable[bool]
) -> list[Camera]:
    """The distinct poses of a camera that put RAS points (n, 3) near their pixels (n, 2), best first."""
    pixels, points = np.asarray(pixels, dtype=float), np.asarray(ras_points, dtype=float)
    if pixels.shape[1:] != (2,) or points.shape[1:] != (3,) or not 3 <= len(pixels) == len(points):
        raise InputError(
            "mark the same three or more points on the X-ray (column, row) and the CT (R, A, S); "
            f"these have the shapes {pixels.shape} and {points.shape}"
        )
    for name, marked in (("X-ray", pixels), ("CT", points)):
        if (
            not np.isfinite(marked).all()
            or np.linalg.svd(marked - marked.mean(axis=0), compute_uv=False)[1] < 1
        ):
            raise InputError(f"the points on the {name} must be finite and must not lie on one line")
    fits = [
        _fit(unposed.with_mirror(mirrored), start, pixels, points)
        for mirrored in mirrors
        for start in even_rotations(_STARTS)
    ]
    fits.sort(key=lambda fit: fit[0])
    kept: list[Camera] = []
    for miss, camera in fits:
        is_new = all(
            k.mirrored != camera.mirrored or geodesic_degrees(k.rotation, camera.rotation) > 5 for k in kept
        )
        if is_new and miss < fits[0][0] + _CLICK_MM:
            kept.append(camera)
    return kept[:_MOST_POSES]


def _fit(camera: Camera, start: Rotation, pixels: np.ndarray, points: np.ndarray) -> tuple[float, Camera]:
    """The RMS miss in mm on the detector, and the camera."""
    rays = np.column_stack([pixels, np.ones(len(pixels))]) @ np.linalg.inv(camera.intrinsics).T
    centre = points.mean(axis=0)
    depth = np.linalg.norm(points - centre) / np.linalg.norm(rays - rays.mean(axis=0))

    def pose(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        place = depth * np.exp(np.clip(values[5], -5, 5)) * np.append(rays.mean(axis=0)[:2] + values[3:5], 1)
        return (Rotation.from_rotvec(values[:3]) * start).as_matrix(), place

    def misses(values: np.ndarray) -> np.ndarray:
        rotation, place = pose(values)
        seen = (points - centre) @ rotation.T + place
        return (seen[:, :2] / np.maximum(seen[:, 2:], 1) - rays[:, :2]).ravel() * camera.sdd

    solution = least_squares(misses, np.zeros(6), method="lm", ftol=1e-4, max_nfev=200)
    rotation, place = pose(solution.x)
    return float(np.sqrt(2 * solution.cost / len(points))), replace(
        camera, rotation=rotation, source=centre - place @ rotation
    )
