"""Cone-beam line integrals by shear-warp, in the volume's index space.

Name a ray by its two slopes against one axis of the volume. Every slice across that axis then lands on the
plane of slopes by a scale and a shift, so the slices can be resampled separably and summed. One homography
takes the sum to the detector.
"""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import Volume
from xraypose.render.kernel import Kernel, Taps, kernel_type
from xraypose.threads import CORES, map_on_cores

# For each of i, j, k as the axis to cut across: that axis, the slices' rows, the slices' columns.
_AXIS_ORDERS = ([0, 2, 1], [1, 2, 0], [2, 1, 0])
# Steeper rays step over too many voxels; the image is then shared out among the axes.
_STEEPEST = 2.2
_MOST_SAMPLES_PER_VOXEL = 2.5
_MOST_SAMPLES_PER_PIXEL = 3.0
# Resolves depth well enough for a derivative: what is lost is 1/36 of its variance.
_DEPTH_SLABS = 6
_SAMPLES_WORTH_THREADS = 1_500_000


def warp(image: np.ndarray, old_from_new: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Bilinear resampling of a float32 image through a 3x3 homography of (column, row); zero outside."""
    # Pillow puts pixel centres at half-integers.
    matrix = old_from_new.copy()
    matrix[:, 2] -= 0.5 * (matrix[:, 0] + matrix[:, 1])
    matrix[:2] += 0.5 * matrix[2]
    coefficients = (matrix.ravel()[:8] / (matrix[2, 2] or 1e-12)).tolist()
    picture = Image.fromarray(image)
    return np.asarray(
        picture.transform(size, Image.Transform.PERSPECTIVE, coefficients, Image.Resampling.BILINEAR)
    )


def _taps(start: float, slopes: np.ndarray, distances: np.ndarray, count: int) -> Taps:
    """Where rays from `start` cross each slice, along an axis of `count` voxels."""
    position = distances[:, None] * slopes + np.float32(start)
    # The share of each step that is inside the volume keeps edge voxels at their full thickness.
    share = np.float32(count / 2) - np.abs(position - np.float32((count - 1) / 2))
    share /= np.maximum(np.abs(slopes), np.float32(1e-3))
    share += np.float32(0.5)
    share.clip(0, 1, out=share)
    position.clip(0, count - 1, out=position)
    below = np.minimum(np.floor(position), np.float32(count - 2))
    high = (position - below) * share
    return Taps(below.astype(np.int32), share - high, high)


def _faces(
    ijk_from_pixel: np.ndarray, size: tuple[int, int]
) -> Iterator[tuple[int, np.ndarray, np.ndarray | None]]:
    """Each axis to cut across, the rays (3, n) that bound its share, and its pixels (None for all)."""
    right, bottom = size[0] - 0.5, size[1] - 0.5
    corners = ijk_from_pixel @ np.array(
        [[-0.5, right, -0.5, right], [-0.5, -0.5, bottom, bottom], [1, 1, 1, 1]]
    )
    lead = corners / np.abs(corners).max(axis=0)
    least_lead = np.maximum(lead.min(axis=1), -lead.max(axis=1))
    if least_lead.max() * _STEEPEST >= 1:
        yield int(least_lead.argmax()), corners, None
        return
    matrix = ijk_from_pixel.astype(np.float32)[..., None, None]
    columns, rows = np.arange(size[0], dtype=np.float32), np.arange(size[1], dtype=np.float32)[:, None]
    rays = matrix[:, 0] * columns + matrix[:, 1] * rows + matrix[:, 2]
    leading = np.abs(rays).argmax(axis=0)
    for axis in range(3):
        for sign in (-1, 1):
            pixels = (leading == axis) & (sign * rays[axis] > 0)
            if pixels.any():
                yield axis, rays[:, pixels], pixels


class Projector:
    """Line integrals through one float32 volume, at its own resolution."""

    def __init__(self, volume: Volume, backend: str) -> None:
        self.volume = volume
        self._kernel_type = kernel_type(backend)
        self._kernels: dict[bool, Kernel] = {}
        self._ijk_from_ras = np.linalg.inv(volume.ras_from_ijk)

    def project(self, camera: Camera, *, with_nearness: bool = False) -> np.ndarray:
        """Float32 [channel, row, column]: the integral along each ray from the source onwards.

        `with_nearness` adds a second channel: the integral of the values divided by their depth in mm.
        The image's derivatives with respect to the pose follow from the two.
        """
        ijk_from_pixel = self._ijk_from_ras[:3, :3] @ camera.ray_from_pixel
        image = np.zeros((1 + with_nearness, *camera.image_size[::-1]), np.float32)
        for axis, rays, pixels in _faces(ijk_from_pixel, camera.image_size):
            order = _AXIS_ORDERS[axis]
            sheared = self._shear(camera, order, ijk_from_pixel[order], rays[order], with_nearness)
            if sheared is not None:
                planes, plane_from_pixel = sheared
                for channel, plane in zip(image, planes, strict=True):
                    part = warp(plane, plane_from_pixel, camera.image_size)
                    np.copyto(channel, part, where=True if pixels is None else pixels)
        return image

    def _shear(
        self,
        camera: Camera,
        order: list[int],
        ray_from_pixel: np.ndarray,
        rays: np.ndarray,
        with_nearness: bool,
    ) -> tuple[list[np.ndarray], np.ndarray] | None:
        """The integrals on a grid of slopes and the homography to it from pixels; None if the rays miss."""
        source = (self._ijk_from_ras[:3, :3] @ camera.source + self._ijk_from_ras[:3, 3])[order]
        counts = self.volume.size[order]
        forward = 1 if rays[0, 0] > 0 else -1
        distances = np.arange(counts[0], dtype=np.float32) - np.float32(source[0])
        ahead = np.flatnonzero(forward * distances > -0.5)
        if len(ahead) == 0:
            return None
        distances = distances[ahead]
        grid = _slope_grid(source, counts, distances, ray_from_pixel, rays)
        if grid is None:
            return None
        (down, across), plane_from_pixel = grid
        rows, columns = (
            _taps(source[1], down, distances, counts[1]),
            _taps(source[2], across, distances, counts[2]),
        )
        if (nearest := np.abs(distances).min()) < 0.5:
            # The source is within a slice, of which only the part in front counts.
            cut = int(np.abs(distances).argmin())
            for weights in (rows.low, rows.high):
                weights[cut] *= 0.5 + np.copysign(nearest, forward * distances[cut])

        slab_size = -(-len(distances) // _DEPTH_SLABS) if with_nearness else len(distances)
        slabs = self._sum_slices(order[0], int(ahead[0]), rows, columns, slab_size, with_nearness)
        ras_steps = self.volume.ras_from_ijk[:3, order]
        gram, down = (ras_steps.T @ ras_steps).astype(np.float32), down[:, None]
        length = (gram[0, 0] + down * (2 * gram[0, 1] + gram[1, 1] * down)) + across * (
            (2 * gram[0, 2] + gram[2, 2] * across) + 2 * gram[1, 2] * down
        )
        np.sqrt(length, out=length)
        planes = [slabs.sum(axis=0) * length]
        if with_nearness:
            starts = np.arange(0, len(distances), slab_size)
            middles = (distances[starts] + distances[np.minimum(starts + slab_size, len(distances)) - 1]) / 2
            depth_steps = (camera.rotation[2] @ ras_steps).astype(np.float32)
            depth_per_slice = np.abs(depth_steps[0] + depth_steps[1] * down + depth_steps[2] * across)
            nearness = np.einsum("s,src->rc", 1 / np.maximum(np.abs(middles), 1), slabs)
            planes.append(nearness * length / np.maximum(depth_per_slice, np.float32(1e-6)))
        return planes, plane_from_pixel

    def _sum_slices(
        self, axis: int, first: int, rows: Taps, columns: Taps, slab_size: int, keep_slabs: bool
    ) -> np.ndarray:
        # Kernels read along rows, so cutting across i takes a transposed copy.
        transposed = axis == 0
        if transposed not in self._kernels:
            voxels = self.volume.voxels.transpose(0, 2, 1) if transposed else self.volume.voxels
            self._kernels[transposed] = self._kernel_type(np.ascontiguousarray(voxels, np.float32))
        kernel, array_axis, count = self._kernels[transposed], int(axis != 2), len(rows.index)
        if rows.index.size * columns.index.shape[1] < _SAMPLES_WORTH_THREADS:
            return kernel.sum_slices(array_axis, first, rows, columns, slab_size)
        share = slab_size if keep_slabs else -(-count // CORES)

        def sum_share(start: int) -> np.ndarray:
            some_rows, some_columns = (
                Taps(*(a[start : start + share] for a in taps)) for taps in (rows, columns)
            )
            return kernel.sum_slices(array_axis, first + start, some_rows, some_columns, share)

        return np.concatenate(map_on_cores(sum_share, range(0, count, share)))


def _slope_grid(
    source: np.ndarray,
    counts: np.ndarray,
    distances: np.ndarray,
    ray_from_pixel: np.ndarray,
    rays: np.ndarray,
) -> tuple[list[np.ndarray], np.ndarray] | None:
    """Row and column slopes that cover the volume's shadow on the image, and the homography from pixels."""
    near, far = float(distances[0]) - 0.5, float(distances[-1]) + 0.5
    voxel_step = 1 / max(abs(near), abs(far))
    plane_from_pixel = ray_from_pixel[[2, 1, 0]]
    grids = []
    for axis in (1, 2):
        slopes = rays[axis] / rays[0]
        low, high = float(slopes.min()), float(slopes.max())
        if near * far > 0:
            shadow = [
                (edge - source[axis]) / end for edge in (-0.5, counts[axis] - 0.5) for end in (near, far)
            ]
            low, high = max(low, min(shadow)), min(high, max(shadow))
        if low > high:
            return None
        gradient = ray_from_pixel[axis, :2, None] - ray_from_pixel[0, :2, None] * slopes
        pixel_step = float((np.hypot(*gradient) / np.abs(rays[0])).min())
        step = max(min(pixel_step, voxel_step), voxel_step / _MOST_SAMPLES_PER_VOXEL)
        step = max(step, pixel_step / _MOST_SAMPLES_PER_PIXEL)
        grids.append((low + step * np.arange(-1, (high - low) / step + 2)).astype(np.float32))
        plane_from_pixel[2 - axis] = (ray_from_pixel[axis] - (low - step) * ray_from_pixel[0]) / step
    return grids, plane_from_pixel
