"""A camera read as a parallel beam."""

from typing import NamedTuple

import numpy as np

from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import Volume


class ParallelBeam(NamedTuple):
    """Rays along the camera's axis. They meet the cone's rays in the plane through the CT's centre."""

    ras_steps: np.ndarray
    """3x3. Its columns are the RAS steps of one column, one row, and one millimetre along the beam."""
    centre_pixel: np.ndarray
    """The (column, row) of the CT's centre."""

    @classmethod
    def through(cls, ct: Volume, camera: Camera) -> "ParallelBeam":
        centre = ct.centre
        if not camera.front_is_known:
            camera = camera.facing(centre)
        depth = camera.depth(centre)
        if depth < 1e-3:
            raise InputError(
                "a parallel view takes its scale from the CT's centre, which is not in front of the source"
            )
        # A localizer's rays are parallel along the table already, at the scale of its detector.
        depths = [camera.sdd if axis == camera.table_axis else depth for axis in (0, 1)]
        steps = np.column_stack([camera.ray_from_pixel[:, :2] * depths, camera.rotation[2]])
        return cls(steps, camera.project(centre))
