"""Cameras that are calibrated to each other: where they look, and where the CT lies among them."""

from collections.abc import Sequence

import numpy as np

from xraypose.geometry.camera import Camera


def crossing(cameras: Sequence[Camera]) -> np.ndarray | None:
    """The point nearest the rays through the images' middles; None if those are parallel, or there is one."""
    if len(cameras) < 2:
        return None
    rays = [camera.ray_from_pixel @ [*np.divide(camera.image_size, 2), 1] for camera in cameras]
    across = [np.eye(3) - np.outer(ray, ray) / (ray @ ray) for ray in rays]
    offsets = [each @ camera.source for each, camera in zip(across, cameras, strict=True)]
    point, _, rank, _ = np.linalg.lstsq(np.vstack(across), np.concatenate(offsets), rcond=0.02)
    return point if rank == 3 else None


def facing_their_crossing(cameras: Sequence[Camera]) -> list[Camera]:
    """Those made from a bare matrix, which may have either sign, are turned to where the views cross."""
    point = crossing(cameras)
    return [camera if camera.front_is_known or point is None else camera.facing(point) for camera in cameras]


def working_distances(cameras: Sequence[Camera]) -> list[float | None]:
    """From each source to where the anatomy is likely to be, in mm, if the cameras tell.

    That is where the views cross, or else the frame's origin, which is usually on the calibration object.
    """
    point = crossing(cameras)
    point = np.zeros(3) if point is None else point
    return [float(camera.depth(point)) if camera.sees(point) else None for camera in cameras]


def rig_from_ras(calibration: Camera, posed: Camera) -> np.ndarray:
    """Rigid, 4x4: the CT's place in the frame of a calibration, given that camera's pose in the CT."""
    return np.linalg.solve(calibration.camera_from_ras, posed.camera_from_ras)
