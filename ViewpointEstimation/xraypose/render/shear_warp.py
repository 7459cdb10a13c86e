"""Cone-beam line integrals by shear-warp, in the volume's index space.

Name a ray by its two slopes against one axis of the volume. Every slice across that axis then lands on the
plane of slopes by a scale and a shift, so the slices can be resampled separably and summed. One homography
takes the sum to the detector.
"""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import transform_points
from xraypose.render.slices import AXIS_ORDERS, RayLine, Slices

# Steeper rays step over too many voxels; the image is then shared out among the axes.
_STEEPEST = 2.2
_MOST_SAMPLES_PER_VOXEL = 2.5
_SAMPLES_FOR_A_SHARP_OUTLINE = 250
_MOST_SAMPLES_PER_PIXEL = 3.0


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


def project_cone(slices: Slices, camera: Camera, with_nearness: bool) -> np.ndarray:
    """See `Projector.project`."""
    ijk_from_pixel = slices.ijk_from_ras[:3, :3] @ camera.ray_from_pixel
    source = transform_points(slices.ijk_from_ras, camera.source)
    image = np.zeros((1 + with_nearness, *camera.image_size[::-1]), np.float32)
    for axis, rays, pixels in _faces(ijk_from_pixel, camera.image_size):
        order, forward = AXIS_ORDERS[axis], 1 if rays[axis, 0] > 0 else -1
        ahead = slices.ahead(axis, source[axis], forward)
        grid = ahead and _slope_grid(
            source[order], slices.size[order], ahead, ijk_from_pixel[order], rays[order]
        )
        if not grid:
            continue
        (rows, columns), plane_from_pixel = grid
        beam = camera.rotation[2] if with_nearness else None
        for channel, plane in zip(
            image, slices.integrate(axis, source[axis], forward, rows, columns, beam), strict=True
        ):
            np.copyto(
                channel, warp(plane, plane_from_pixel, camera.image_size), where=pixels is None or pixels
            )
    return image


def _slope_grid(
    source: np.ndarray, counts: np.ndarray, ahead: range, ray_from_pixel: np.ndarray, rays: np.ndarray
) -> tuple[list[RayLine], np.ndarray] | None:
    """Rows and columns of rays that cover the volume's shadow, and the homography to them from pixels."""
    start, sizes = source.tolist(), counts.tolist()
    ends = ahead.start - 0.5 - start[0], ahead.stop - 0.5 - start[0]
    voxel_step = 1 / max(map(abs, ends))
    slopes = rays[1:] / rays[0]
    gradients = ray_from_pixel[1:, :2, None] - ray_from_pixel[0, :2, None] * slopes[:, None]
    pixel_steps = (np.hypot(gradients[:, 0], gradients[:, 1]) / np.abs(rays[0])).min(axis=1)
    plane_from_pixel = ray_from_pixel[::-1].copy()
    lines = []
    for axis, low, high, pixel_step in zip(
        (1, 2), slopes.min(axis=1), slopes.max(axis=1), pixel_steps, strict=True
    ):
        if ends[0] * ends[1] > 0:
            shadow = [(edge - start[axis]) / end for edge in (-0.5, sizes[axis] - 0.5) for end in ends]
            low, high = max(low, min(shadow)), min(high, max(shadow))
        if low > high:
            return None
        per_voxel = max(_MOST_SAMPLES_PER_VOXEL, _SAMPLES_FOR_A_SHARP_OUTLINE / sizes[axis])
        step = max(min(pixel_step, voxel_step), voxel_step / per_voxel)
        step = max(step, pixel_step / _MOST_SAMPLES_PER_PIXEL)
        grid = low + step * np.arange(-1, (high - low) / step + 2)
        lines.append(RayLine(np.float32(start[axis]), grid.astype(np.float32)))
        plane_from_pixel[2 - axis] = (ray_from_pixel[axis] - (low - step) * ray_from_pixel[0]) / step
    return lines, plane_from_pixel
