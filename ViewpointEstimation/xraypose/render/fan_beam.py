"""Line integrals for a CT localizer, whose rays fan out across the table and are parallel along it."""

from collections.abc import Iterator

import numpy as np

from xraypose.errors import InputError
from xraypose.geometry.projections import Projections
from xraypose.geometry.volume import Volume, transform_points
from xraypose.render.slices import AXIS_ORDERS, RayGrids, Slices, distances_ahead

# In voxels, at the middle slice.
_RAY_SPACING = 0.5


def grid_axes_along(volume: Volume, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of i, j and k lies nearest each RAS unit vector, and the angle between them in degrees."""
    cosines = np.abs(directions @ volume.ras_from_ijk[:3, :3]) / volume.spacing
    return cosines.argmax(axis=1), np.degrees(np.arccos(cosines.max(axis=1).clip(0, 1)))


def aligned_with(volume: Volume, rotation: np.ndarray) -> Volume:
    """The volume resampled onto a grid with the axes of a camera-from-RAS rotation."""
    spacing = float(np.prod(volume.spacing) ** (1 / 3))
    corners = volume.corners @ rotation.T
    ras_from_ijk = np.eye(4)
    ras_from_ijk[:3, :3], ras_from_ijk[:3, 3] = spacing * rotation.T, corners.min(axis=0) @ rotation
    size = np.ceil(np.ptp(corners, axis=0) / spacing).astype(int) + 1
    return volume.resampled(ras_from_ijk, size)


def fan_grids(slices: Slices, projections: Projections, views: np.ndarray) -> Iterator[RayGrids]:
    """A grid for each of those views. Exact if the table runs along an axis of the volume.

    Otherwise each ray is right at the volume's middle slice, and the error grows from there with the angle.
    """
    table_axis, spacing = projections.table_axis, projections.pixel_spacing
    if table_axis is None or spacing is None:
        raise InputError("a localizer needs its table axis and its pixel spacing")
    intrinsics, rotations = projections.intrinsics[views], projections.rotations[views]
    focals = intrinsics[:, [0, 1], [0, 1]]
    sdd = (np.abs(projections.intrinsics[:, [0, 1], [0, 1]]) * spacing).mean(axis=1)[views]
    directions = rotations @ slices.ijk_from_ras[:3, :3].T
    sources, beams = transform_points(slices.ijk_from_ras, projections.sources[views]), directions[:, 2]
    # A pixel's ray starts at starts @ (1, t) and runs along rays @ (1, f), t along the table and f across it.
    per_pixel = directions[:, :2] / focals[..., None]
    table, fan = per_pixel[:, table_axis] * sdd[:, None], per_pixel[:, 1 - table_axis]
    starts = np.stack([sources - table * intrinsics[:, table_axis, 2:], table], axis=2)
    rays = np.stack([beams - fan * intrinsics[:, 1 - table_axis, 2:], fan], axis=2)

    along = grid_axes_along(slices.volume, rotations[:, table_axis])[0]
    axes = np.where(np.arange(3) == along[:, None], -1, np.abs(beams)).argmax(axis=1)
    for axis in np.unique(axes).tolist():
        order, some = AXIS_ORDERS[axis], np.flatnonzero(axes == axis)
        source, beam, start, ray = (array[some][:, order] for array in (sources, beams, starts, rays))
        forward, size = np.sign(beam[:, 0]), slices.size[order]
        distance = (forward * distances_ahead(source[:, 0], forward, size[0]).mean(axis=1)).clip(1) * forward
        middle = source[:, 0] + distance
        gap = middle[:, None] * [1, 0] - start[:, 0]
        # Where each pixel's ray meets the middle slice: [view, (rows, columns), (1, t), (1, f)] over `scale`.
        hits = start[:, 1:, :, None] * ray[:, :1, None] + gap[:, None, :, None] * ray[:, 1:, None]
        scale = np.array([[1], [0]]) * ray[:, :1, None]
        homogeneous = np.concatenate([hits, scale], axis=1).reshape(-1, 3, 4) * forward[:, None, None]
        homogeneous = homogeneous[..., [2, 1, 0, 3] if table_axis == 0 else [1, 2, 0, 3]]

        right, bottom = np.subtract(projections.image_size, 1)
        corners = homogeneous @ np.array([[c, r, 1, c * r] for c in (0, right) for r in (0, bottom)]).T
        corners = corners[:, :2] / corners[:, 2:].clip(1e-9)
        # Wide enough for the shadows of the other slices.
        first = (np.ceil(corners.min(axis=2) / _RAY_SPACING) * _RAY_SPACING - 1).clip(-size[1:], 2 * size[1:])
        last = (corners.max(axis=2) + 1).clip(first + 1, 2 * size[1:] + 1)
        counts = np.ceil((last - first) / _RAY_SPACING).astype(int) + 1

        parallel = along[some, None] == order[1:]
        slope = np.where(parallel, beam[:, 1:] / beam[:, :1], (first - source[:, 1:]) / distance[:, None])
        step = ~parallel * _RAY_SPACING / distance[:, None]
        lines = np.stack(
            [first - slope * middle[:, None], _RAY_SPACING - step * middle[:, None], slope, step], axis=2
        )
        on_grid = (homogeneous[:, :2] - first[..., None] * homogeneous[:, 2:]) / _RAY_SPACING
        grid_from_pixel = np.concatenate([on_grid[:, [1, 0]], homogeneous[:, 2:]], axis=1)
        yield RayGrids(axis, views[some], source[:, 0], forward, lines, counts, grid_from_pixel)
