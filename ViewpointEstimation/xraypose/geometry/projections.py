"""Many cameras as plain arrays, for work on whole batches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xraypose.errors import InputError
from xraypose.geometry.camera import Camera


class Projections(NamedTuple):
    """Views that share an image size. Each field is as in `Camera`, but nothing is checked."""

    rotations: np.ndarray
    """(n, 3, 3), camera from RAS."""
    sources: np.ndarray
    """(n, 3), RAS millimetres."""
    intrinsics: np.ndarray
    """(n, 3, 3)."""
    image_size: tuple[int, int]
    table_axis: int | None = None
    pixel_spacing: np.ndarray | tuple[float, float] | None = None
    """(n, 2), or one pair for all. Only localizers need it: it sets the table's travel per pixel."""

    @classmethod
    def of(cls, cameras: Sequence[Camera]) -> "Projections":
        if len({(camera.image_size, camera.table_axis) for camera in cameras}) != 1:
            raise InputError("a batch needs one or more cameras, of one image size and one table axis")
        return cls(
            np.array([camera.rotation for camera in cameras]),
            np.array([camera.source for camera in cameras]),
            np.array([camera.intrinsics for camera in cameras]),
            cameras[0].image_size,
            cameras[0].table_axis,
            np.array([camera.pixel_spacing for camera in cameras]),
        )
