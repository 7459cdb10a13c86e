"""Cone-beam line integrals by shear-warp, in the volume's index space.

Name a ray by its two slopes against one axis of the volume. Every slice across that axis then lands on the
plane of slopes by a scale and a shift, so the slices can be resampled separably and summed. One homography
takes the sum to the detector.
"""

from collections.abc import Iterator

import numpy as np

from xraypose.geometry.projections import Projections
from xraypose.geometry.volume import transform_points
from xraypose.render.slices import AXIS_ORDERS, RayGrids, Slices, distances_ahead
from xraypose.render.warping import warp_many

# Steeper rays step over too many voxels; the image is then shared out among the axes.
_STEEPEST = 2.2
_MOST_SAMPLES_PER_VOXEL = 2.5
_SAMPLES_FOR_A_SHARP_OUTLINE = 250
_MOST_SAMPLES_PER_PIXEL = 3.0


def warp(image: np.ndarray, old_from_new: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """`warp_many` for one 3x3 homography."""
    return warp_many(image, old_from_new[None], size)[0]


def _faces(
    ijk_from_pixel: np.ndarray, size: tuple[int, int]
) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray | None]]:
    """An axis to cut across, its views, the rays (n, 3, m) that bound their share, and its pixels or None."""
    right, bottom = size[0] - 0.5, size[1] - 0.5
    corners = ijk_from_pixel @ [[-0.5, right, -0.5, right], [-0.5, -0.5, bottom, bottom], [1, 1, 1, 1]]
    lead = corners / np.abs(corners).max(axis=1, keepdims=True)
    least_lead = np.maximum(lead.min(axis=2), -lead.max(axis=2))
    axes = np.where(least_lead.max(axis=1) * _STEEPEST >= 1, least_lead.argmax(axis=1), -1)
    for axis in range(3):
        if len(views := np.flatnonzero(axes == axis)):
            yield axis, views, corners[views], None
    for view in np.flatnonzero(axes < 0):
        matrix = ijk_from_pixel[view].astype(np.float32)[..., None, None]
        columns, rows = np.arange(size[0], dtype=np.float32), np.arange(size[1], dtype=np.float32)[:, None]
        rays = matrix[:, 0] * columns + matrix[:, 1] * rows + matrix[:, 2]
        leading = np.abs(rays).argmax(axis=0)
        for axis in range(3):
            for sign in (-1, 1):
                pixels = (leading == axis) & (sign * rays[axis] > 0)
                if pixels.any():
                    yield axis, view[None], rays[None, :, pixels], pixels


def cone_grids(slices: Slices, projections: Projections) -> Iterator[RayGrids]:
    """Grids that between them serve each pixel once."""
    ijk_from_pixel = (
        slices.ijk_from_ras[:3, :3] @ projections.rotations.mT @ np.linalg.inv(projections.intrinsics)
    )
    sources = transform_points(slices.ijk_from_ras, projections.sources)
    for axis, views, rays, pixels in _faces(ijk_from_pixel, projections.image_size):
        order, forward = AXIS_ORDERS[axis], np.sign(rays[:, axis, 0])
        source, ray_from_pixel = sources[views][:, order], ijk_from_pixel[views][:, order]
        first, step, counts = _slopes(source, forward, slices.size[order], ray_from_pixel, rays[:, order])
        lines = np.stack([source[:, 1:] - source[:, :1] * first, -source[:, :1] * step, first, step], axis=2)
        grid_from_pixel = np.zeros((len(views), 3, 4))
        grid_from_pixel[:, 2, :3] = ray_from_pixel[:, 0]
        grid_from_pixel[:, 1::-1, :3] = ray_from_pixel[:, 1:] - first[..., None] * ray_from_pixel[:, :1]
        grid_from_pixel[:, 1::-1] /= step[..., None]
        grid_from_pixel *= forward[:, None, None]
        yield RayGrids(axis, views, source[:, 0], forward, lines, counts, grid_from_pixel, pixels)


def _slopes(
    sources: np.ndarray, forward: np.ndarray, size: np.ndarray, ray_from_pixel: np.ndarray, rays: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first slope, the step and the count, each (n, 2), of the rays that cover the volume's shadow."""
    ends = distances_ahead(sources[:, 0], forward, size[0])
    slopes = rays[:, 1:] / rays[:, :1]
    low, high = slopes.min(axis=2), slopes.max(axis=2)
    outside = ends[:, :1] * ends[:, 1:] > 0
    edges = np.stack([-0.5 - sources[:, 1:], size[1:] - 0.5 - sources[:, 1:]], axis=2)
    shadow = edges[..., None] / np.where(outside, ends, 1)[:, None, None]
    low = np.where(outside, np.maximum(low, shadow.min(axis=(2, 3))), low)
    high = np.where(outside, np.minimum(high, shadow.max(axis=(2, 3))), high)

    gradients = ray_from_pixel[:, 1:, :2, None] - ray_from_pixel[:, :1, :2, None] * slopes[:, :, None]
    pixel_step = (np.hypot(gradients[:, :, 0], gradients[:, :, 1]) / np.abs(rays[:, :1])).min(axis=2)
    voxel_step = 1 / np.abs(ends).max(axis=1, keepdims=True).clip(1e-3)
    per_voxel = np.maximum(_MOST_SAMPLES_PER_VOXEL, _SAMPLES_FOR_A_SHARP_OUTLINE / size[1:])
    step = np.maximum(np.minimum(pixel_step, voxel_step), voxel_step / per_voxel)
    step = np.maximum(step, pixel_step / _MOST_SAMPLES_PER_PIXEL)
    return low - step, step, np.ceil((high - low).clip(0) / step).astype(int) + 3
