"""Line integrals through one volume, at its own resolution, for any camera."""

from collections import deque
from itertools import chain

import numpy as np

from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import Volume
from xraypose.render.fan_beam import aligned_with, grid_axis_along, project_fan
from xraypose.render.shear_warp import project_cone
from xraypose.render.slices import Slices

_ALIGNED_COPIES = 4


class Projector:
    """A localizer whose table is more than `most_skew` degrees off the grid takes a resampled copy."""

    def __init__(self, volume: Volume, backend: str, most_skew: float = 1.0) -> None:
        self._slices = Slices(volume, backend)
        self._most_skew = most_skew
        self._aligned: deque[Slices] = deque(maxlen=_ALIGNED_COPIES)

    def project(self, camera: Camera, *, with_nearness: bool = False) -> np.ndarray:
        """Float32 [channel, row, column]: the integral along each ray from the source onwards.

        `with_nearness` adds a second channel: the integral of the values divided by their depth in mm.
        The image's derivatives with respect to the pose follow from the two.
        """
        if camera.table_axis is None:
            return project_cone(self._slices, camera, with_nearness)
        table = camera.rotation[camera.table_axis]
        for slices in chain([self._slices], self._aligned):
            if grid_axis_along(slices.volume, table)[1] <= self._most_skew:
                break
        else:
            slices = Slices(aligned_with(self._slices.volume, camera), self._slices.backend)
            self._aligned.append(slices)
        return project_fan(slices, camera, camera.table_axis, with_nearness)
