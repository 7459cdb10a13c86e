"""Cone-beam line integrals by shear-warp, in the volume's index space.

Name a ray by its two slopes against one axis of the volume. Every slice across that axis then lands on the
plane of slopes by a scale and a shift, so the slices can be resampled separably and summed. One homography
takes the sum to the detector.
"""

from collections.abc import Iterator

import numpy as np

from xraypose.geometry.projections import Projections
from xraypose.render.arrays import Array, as_numpy, library_of, like
from xraypose.render.slices import AXIS_ORDERS, RayGrids, Slices, distances_ahead

# Steeper rays step over too many voxels; the image is then shared out among the axes.
_STEEPEST = 2.2
_MOST_SAMPLES_PER_SMOOTH_VOXEL, _MOST_SAMPLES_PER_BOX = 2.5, 6.0
_SAMPLES_FOR_A_SHARP_OUTLINE = 250
_MOST_SAMPLES_PER_PIXEL = 3.0
_SAMPLES_PER_SHARP_PIXEL = 1.25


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
                    yield axis, np.array([view]), rays[None, :, pixels], pixels


def cone_grids(slices: Slices, projections: Projections, smooth: bool) -> Iterator[RayGrids]:
    """Grids that between them serve each pixel once."""
    xp = library_of(projections.sources)
    ijk_from_camera, sources = slices.in_index_space(projections.rotations, projections.sources)
    ijk_from_pixel = ijk_from_camera @ xp.linalg.inv(projections.intrinsics)
    for axis, views, rays, pixels in _faces(as_numpy(ijk_from_pixel), projections.image_size):
        order, forward = AXIS_ORDERS[axis], np.sign(rays[:, axis, 0])
        source, ray_from_pixel = sources[views][:, order], ijk_from_pixel[views][:, order]
        *slopes, counts = _slopes(
            as_numpy(source), forward, slices.size[order], as_numpy(ray_from_pixel), rays[:, order], smooth
        )
        first, step = (like(array, source) for array in slopes)
        if xp is not np:
            first = first + _drift(ray_from_pixel, rays[:, order].mean(axis=2))
        lines = xp.stack([source[:, 1:] - source[:, :1] * first, -source[:, :1] * step, first, step], axis=2)
        on_grid = (ray_from_pixel[:, 1:] - first[..., None] * ray_from_pixel[:, :1]) / step[..., None]
        homography = xp.stack([on_grid[:, 1], on_grid[:, 0], ray_from_pixel[:, 0]], axis=1)
        grid_from_pixel = homography @ like(forward[:, None, None] * np.eye(3, 4), source)
        yield RayGrids(axis, views, source[:, 0], forward, lines, counts, grid_from_pixel, pixels)


def _drift(ray_from_pixel: Array, rays: np.ndarray) -> Array:
    """Zero, with the gradient of the slopes of the pixels that those rays (n, 3) now pass through.

    It ties the grid to the image. If the grid stayed put, a turn about the patient would be a long move of
    the warp less a long move of the source, and its gradient would be mostly their interpolation's noise.
    """
    pixels = like(np.linalg.solve(as_numpy(ray_from_pixel), rays[..., None]), ray_from_pixel)
    moving = (ray_from_pixel @ pixels)[..., 0]
    slopes = moving[:, 1:] / moving[:, :1]
    return slopes - slopes.detach()


def _slopes(
    sources: np.ndarray,
    forward: np.ndarray,
    size: np.ndarray,
    ray_from_pixel: np.ndarray,
    rays: np.ndarray,
    smooth: bool,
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
    pixel_steps = np.hypot(gradients[:, :, 0], gradients[:, :, 1]) / np.abs(rays[:, :1])
    step = pixel_step = pixel_steps.min(axis=2)
    if not smooth:
        step = np.minimum(step, np.exp(np.log(pixel_steps).mean(axis=2)) / _SAMPLES_PER_SHARP_PIXEL)
        # A cut end of the scan that is seen edge on is a sheer step, which needs closer rays.
        step = step / (1 + (np.ptp(shadow, axis=3).min(axis=2) < 2 * pixel_step))
    voxel_step = 1 / np.abs(ends).max(axis=1, keepdims=True).clip(1e-3)
    per_voxel = _MOST_SAMPLES_PER_SMOOTH_VOXEL if smooth else _MOST_SAMPLES_PER_BOX
    per_voxel = np.maximum(per_voxel, _SAMPLES_FOR_A_SHARP_OUTLINE / size[1:])
    step = np.maximum(np.minimum(step, voxel_step), voxel_step / per_voxel)
    step = np.maximum(step, pixel_step / _MOST_SAMPLES_PER_PIXEL)
    return low - step, step, np.ceil((high - low).clip(0) / step).astype(int) + 3
