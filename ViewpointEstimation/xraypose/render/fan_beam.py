"""Line integrals for a CT localizer, whose rays fan out across the table and are parallel along it."""

from collections.abc import Iterator
from importlib import import_module

import numpy as np

from xraypose.errors import InputError
from xraypose.geometry.projections import Projections
from xraypose.geometry.volume import Volume
from xraypose.render.arrays import Array, as_numpy, library_of, like
from xraypose.render.slices import AXIS_ORDERS, RayGrids, Slices, distances_ahead

# Between rays, in voxels at the middle slice.
_SPACING = 0.5


def grid_axes_along(volume: Volume, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of i, j and k lies nearest each RAS unit vector, and the angle between them in degrees."""
    cosines = np.abs(directions @ volume.ras_from_ijk[:3, :3]) / volume.spacing
    return cosines.argmax(axis=1), np.degrees(np.arccos(cosines.max(axis=1).clip(0, 1)))


def aligned_with(slices: Slices, rotation: np.ndarray) -> Slices:
    """The values resampled onto a grid with the axes of a camera-from-RAS rotation."""
    volume = slices.volume
    spacing = float(np.prod(volume.spacing) ** (1 / 3))
    corners = volume.corners @ rotation.T
    ras_from_ijk = np.eye(4)
    ras_from_ijk[:3, :3], ras_from_ijk[:3, 3] = spacing * rotation.T, corners.min(axis=0) @ rotation
    size = np.ceil(np.ptp(corners, axis=0) / spacing).astype(int) + 1
    if library_of(volume.voxels) is np:
        values = Volume(slices.density(volume.voxels), volume.ras_from_ijk).resampled(ras_from_ijk, size)
    else:
        values = import_module("xraypose.render.kernel_torch").resampled(volume, ras_from_ijk, size)
    return Slices(values, slices.backend)


def sdd_of(projections: Projections) -> Array:
    """`Camera.sdd` of each view."""
    if projections.pixel_spacing is None:
        raise InputError("a batch of localizers needs its pixel spacing")
    focals = projections.intrinsics[:, [0, 1], [0, 1]]
    return (abs(focals) * like(projections.pixel_spacing, focals)).mean(axis=1)


def fan_grids(
    slices: Slices, projections: Projections, table_axis: int, views: np.ndarray
) -> Iterator[RayGrids]:
    """A grid for each of those views. Exact if the table runs along an axis of the volume.

    Otherwise each ray is right at the volume's middle slice, and the error grows from there with the angle.
    """
    xp = library_of(projections.sources)
    intrinsics, sdd = projections.intrinsics[views], sdd_of(projections)[views]
    axes, sources = slices.in_index_space(projections.rotations[views], projections.sources[views])
    # A pixel's ray starts at starts @ (1, t) and runs along rays @ (1, f), t along the table and f across it.
    beams, per_pixel = axes[..., 2], axes[..., :2] / intrinsics[:, None, [0, 1], [0, 1]]
    table, fan = per_pixel[..., table_axis] * sdd[:, None], per_pixel[..., 1 - table_axis]
    starts = xp.stack([sources - table * intrinsics[:, table_axis, 2:], table], axis=2)
    rays = xp.stack([beams - fan * intrinsics[:, 1 - table_axis, 2:], fan], axis=2)

    along = grid_axes_along(slices.volume, as_numpy(projections.rotations)[views, table_axis])[0]
    cuts = np.where(np.arange(3) == along[:, None], -1, np.abs(as_numpy(beams))).argmax(axis=1)
    for axis in np.unique(cuts).tolist():
        order, some = AXIS_ORDERS[axis], np.flatnonzero(cuts == axis)
        source, beam, start, ray = (array[some][:, order] for array in (sources, beams, starts, rays))
        forward, depth = np.sign(as_numpy(beam)[:, 0]), as_numpy(source)[:, 0]
        halfway = distances_ahead(depth, forward, slices.size[axis]).mean(axis=1)
        middle = like(depth + forward * (forward * halfway).clip(1), source)[:, None]
        hits = _hits(start, ray, middle, table_axis) * like(forward, source)[:, None, None]
        first, counts = _span(as_numpy(hits), projections.image_size, slices.size[order[1:]])

        first, parallel = like(first, source), like(along[some, None] == order[1:], source)
        spread = (1 - parallel) / (middle - source[:, :1])
        slope = parallel * beam[:, 1:] / beam[:, :1] + spread * (first - source[:, 1:])
        lines = [first - slope * middle, _SPACING * (1 - spread * middle), slope, _SPACING * spread]
        on_grid = (hits[:, :2] - first[..., None] * hits[:, 2:]) / _SPACING
        grid_from_pixel = xp.stack([on_grid[:, 1], on_grid[:, 0], hits[:, 2]], axis=1)
        yield RayGrids(
            axis, views[some], source[:, 0], forward, xp.stack(lines, axis=2), counts, grid_from_pixel
        )


def _hits(starts: Array, rays: Array, depths: Array, table_axis: int) -> Array:
    """(n, 3, 4), from (column, row, 1, column * row) to its homogeneous (row, column) in a slice."""
    only_constant = like([1, 0], starts)
    gaps = depths * only_constant - starts[:, 0]
    places = starts[:, 1:, :, None] * rays[:, :1, None] + gaps[:, None, :, None] * rays[:, 1:, None]
    scales = only_constant[:, None] * rays[:, :1, None]
    by_1_f_t_tf = library_of(starts).concatenate([places, scales], axis=1).reshape(-1, 3, 4)
    return by_1_f_t_tf[..., [2, 1, 0, 3] if table_axis == 0 else [1, 2, 0, 3]]


def _span(hits: np.ndarray, image_size: tuple[int, int], size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first ray's place in the middle slice, and the count of rays; each (n, 2)."""
    right, bottom = np.subtract(image_size, 1)
    corners = hits @ np.array([[c, r, 1, c * r] for c in (0, right) for r in (0, bottom)]).T
    corners = corners[:, :2] / corners[:, 2:].clip(1e-9)
    # Wide enough for the shadows of the other slices.
    first = (np.ceil(corners.min(axis=2) / _SPACING) * _SPACING - 1).clip(-size, 2 * size)
    last = (corners.max(axis=2) + 1).clip(first + 1, 2 * size + 1)
    return first, np.ceil((last - first) / _SPACING).astype(int) + 1
