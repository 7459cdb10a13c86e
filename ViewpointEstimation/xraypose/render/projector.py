"""Line integrals through one volume, at its own resolution, for any cameras."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.projections import Projections
from xraypose.geometry.volume import Volume
from xraypose.render.arrays import Array, as_numpy, counting, library_of, like, zeros
from xraypose.render.fan_beam import aligned_with, fan_grids, grid_axes_along
from xraypose.render.pyramid import Density
from xraypose.render.shear_warp import cone_grids
from xraypose.render.slices import RayGrids, Slices

_ALIGNED_COPIES = 4
# Its square still fits in a float32.
_LARGEST = 1e18


class Projector:
    """Integrates `density` of the volume; by default, its own values.

    A localizer whose table is more than `most_skew` degrees off the grid takes a resampled copy.
    """

    def __init__(
        self, volume: Volume, backend: str, most_skew: float = 1.0, density: Density = np.asarray
    ) -> None:
        self._slices = Slices(volume, backend, density)
        self._most_skew = most_skew
        self._aligned: deque[Slices] = deque(maxlen=_ALIGNED_COPIES)

    def project(self, camera: Camera, *, with_nearness: bool = False, smooth: bool = True) -> np.ndarray:
        """`project_many` for one camera."""
        return self.project_many(Projections.of([camera]), with_nearness=with_nearness, smooth=smooth)[0]

    def project_many(
        self, projections: Projections, *, with_nearness: bool = False, smooth: bool = True
    ) -> Array:
        """Float32 [view, channel, row, column]: the integral along each ray from the source onwards.

        `with_nearness` adds a second channel: the integral of the values divided by their depth in mm.
        The image's derivatives with respect to the pose follow from the two.
        Voxels are interpolated if `smooth`, and for a localizer. If not they are boxes, as for exact rays.
        The torch back end also takes poses as CPU tensors, and then returns a tensor with their gradients.
        """
        images = self.integrate(projections, with_nearness=with_nearness, smooth=smooth)
        return as_numpy(images) if library_of(projections.sources) is np else images

    def integrate(
        self, projections: Projections, *, with_nearness: bool = False, smooth: bool = True
    ) -> Array:
        """`project_many`, with the images left where the back end works."""
        check_finite(projections)
        smooth = smooth or projections.table_axis is not None
        shape = (len(projections.sources), 1 + with_nearness, *projections.image_size[::-1])
        images = zeros(shape, self._slices.model)
        for slices, grids in self._grids(projections, smooth):
            slices.add_to(images, grids, smooth)
        images *= _length_per_depth(projections, images)[:, None]
        return images

    def _grids(self, projections: Projections, smooth: bool) -> Iterator[tuple[Slices, RayGrids]]:
        if (table_axis := projections.table_axis) is None:
            yield from ((self._slices, grids) for grids in cone_grids(self._slices, projections, smooth))
            return
        rotations = as_numpy(projections.rotations)
        waiting, copies = np.arange(len(rotations)), [self._slices, *self._aligned]
        while len(waiting):
            if is_new := not copies:
                copies.append(aligned_with(self._slices, rotations[waiting[0]]))
                self._aligned.append(copies[0])
            slices = copies.pop(0)
            skews = grid_axes_along(slices.volume, rotations[waiting, table_axis])[1]
            suited = skews <= self._most_skew
            suited[0] |= is_new
            if suited.any():
                for grids in fan_grids(slices, projections, table_axis, waiting[suited]):
                    yield slices, grids
            waiting = waiting[~suited]


def check_finite(projections: Projections) -> None:
    """The kernels do not check their indices, so nothing else may reach them."""
    if not all((np.abs(as_numpy(array)) < _LARGEST).all() for array in projections[:3]):
        raise InputError(f"a pose and its intrinsics must be finite numbers, below {_LARGEST:g}")


def _length_per_depth(projections: Projections, model: Array) -> Array:
    """Of each pixel's ray; it broadcasts to [view, row, column]."""
    fx, skew, cx, _, fy, cy = like(projections.intrinsics[:, :2], model).reshape(-1, 6).T[..., None, None]
    columns, rows = (counting(0, count, model) for count in projections.image_size)
    sqrt, y = library_of(model).sqrt, (rows[:, None] - cy) / fy
    if projections.table_axis is not None:
        return sqrt(1 + (y if projections.table_axis == 0 else (columns - cx) / fx) ** 2)
    x = columns / fx - (cx + skew * y) / fx
    return sqrt(x * x + (1 + y * y))
