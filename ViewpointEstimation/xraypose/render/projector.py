"""Line integrals through one volume, at its own resolution, for any cameras."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from xraypose.geometry.camera import Camera
from xraypose.geometry.projections import Projections
from xraypose.geometry.volume import Volume
from xraypose.render.fan_beam import aligned_with, fan_grids, grid_axes_along
from xraypose.render.shear_warp import cone_grids
from xraypose.render.slices import RayGrids, Slices

_ALIGNED_COPIES = 4


class Projector:
    """A localizer whose table is more than `most_skew` degrees off the grid takes a resampled copy."""

    def __init__(self, volume: Volume, backend: str, most_skew: float = 1.0) -> None:
        self._slices = Slices(volume, backend)
        self._most_skew = most_skew
        self._aligned: deque[Slices] = deque(maxlen=_ALIGNED_COPIES)

    def project(self, camera: Camera, *, with_nearness: bool = False) -> np.ndarray:
        """`project_many` for one camera."""
        return self.project_many(Projections.of([camera]), with_nearness=with_nearness)[0]

    def project_many(self, projections: Projections, *, with_nearness: bool = False) -> np.ndarray:
        """Float32 [view, channel, row, column]: the integral along each ray from the source onwards.

        `with_nearness` adds a second channel: the integral of the values divided by their depth in mm.
        The image's derivatives with respect to the pose follow from the two.
        """
        shape = (len(projections.sources), 1 + with_nearness, *projections.image_size[::-1])
        images = np.zeros(shape, np.float32)
        for slices, grids in self._grids(projections):
            slices.add_to(images, grids)
        images *= _length_per_depth(projections)[:, None]
        return images

    def _grids(self, projections: Projections) -> Iterator[tuple[Slices, RayGrids]]:
        if projections.table_axis is None:
            yield from ((self._slices, grids) for grids in cone_grids(self._slices, projections))
            return
        tables = projections.rotations[:, projections.table_axis]
        waiting, copies = np.arange(len(tables)), [self._slices, *self._aligned]
        while len(waiting):
            is_new = not copies
            if is_new:
                aligned = aligned_with(self._slices.volume, projections.rotations[waiting[0]])
                copies.append(Slices(aligned, self._slices.backend))
                self._aligned.append(copies[0])
            slices = copies.pop(0)
            suited = grid_axes_along(slices.volume, tables[waiting])[1] <= self._most_skew
            suited[0] |= is_new
            yield from ((slices, grids) for grids in fan_grids(slices, projections, waiting[suited]))
            waiting = waiting[~suited]


def _length_per_depth(projections: Projections) -> np.ndarray:
    """Of each pixel's ray; it broadcasts to [view, row, column]."""
    fx, skew, cx, _, fy, cy = (
        projections.intrinsics[:, :2].reshape(-1, 6).astype(np.float32).T[..., None, None]
    )
    columns, rows = (np.arange(count, dtype=np.float32) for count in projections.image_size)
    y = (rows[:, None] - cy) / fy
    if projections.table_axis is not None:
        return np.sqrt(1 + (y if projections.table_axis == 0 else (columns - cx) / fx) ** 2)
    x = columns / fx - (cx + skew * y) / fx
    return np.sqrt(x * x + (1 + y * y))
