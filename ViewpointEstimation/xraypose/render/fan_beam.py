"""Line integrals for a CT localizer, whose rays fan out across the table and are parallel along it."""

import numpy as np
from scipy import ndimage

from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import Volume, transform_points
from xraypose.render.slices import AXIS_ORDERS, RayLine, Slices


def grid_axis_along(volume: Volume, direction: np.ndarray) -> tuple[int, float]:
    """Which of i, j and k lies nearest a RAS unit vector, and the angle between them in degrees."""
    cosines = np.abs(direction @ volume.ras_from_ijk[:3, :3]) / volume.spacing
    return int(cosines.argmax()), float(np.degrees(np.arccos(min(cosines.max(), 1))))


def aligned_with(volume: Volume, camera: Camera) -> Volume:
    """The volume resampled onto a grid with the camera's axes."""
    spacing = float(np.prod(volume.spacing) ** (1 / 3))
    corners = volume.corners @ camera.rotation.T
    ras_from_ijk = np.eye(4)
    ras_from_ijk[:3, :3], ras_from_ijk[:3, 3] = (
        spacing * camera.rotation.T,
        corners.min(axis=0) @ camera.rotation,
    )
    size = np.ceil(np.ptp(corners, axis=0) / spacing).astype(int) + 1
    return volume.resampled(ras_from_ijk, size)


def project_fan(slices: Slices, camera: Camera, table_axis: int, with_nearness: bool) -> np.ndarray:
    """See `Projector.project`. Exact if the table runs along an axis of the grid.

    Otherwise each ray is right at the volume's middle slice, and the error grows from there with the angle.
    """
    to_ijk = slices.ijk_from_ras[:3, :3]
    along = grid_axis_along(slices.volume, camera.rotation[table_axis])[0]
    beam = to_ijk @ camera.rotation[2]
    axis = max({0, 1, 2} - {along}, key=lambda other: abs(beam[other]))
    source, forward = transform_points(slices.ijk_from_ras, camera.source), 1 if beam[axis] > 0 else -1
    image = np.zeros((1 + with_nearness, *camera.image_size[::-1]), np.float32)
    ahead = slices.ahead(axis, source[axis], forward)
    if not ahead:
        return image

    focals, centre = np.diag(camera.intrinsics), camera.principal_point
    offsets = [(np.arange(count) - centre[n]) / focals[n] for n, count in enumerate(camera.image_size)]
    offsets[1] = offsets[1][:, None]
    table, fan = (to_ijk @ camera.rotation[n] for n in (table_axis, 1 - table_axis))
    starts = [source[n] + camera.sdd * table[n] * offsets[table_axis] for n in range(3)]
    rays = [beam[n] + fan[n] * offsets[1 - table_axis] for n in range(3)]
    distance = max(forward * ((ahead.start + ahead.stop - 1) / 2 - source[axis]), 1) * forward
    reach = (source[axis] + distance - starts[axis]) / (forward * np.maximum(forward * rays[axis], 1e-9))

    lines, coordinates = [], []
    for n in AXIS_ORDERS[axis][1:]:
        # Half a voxel apart at the middle slice, and wide enough for the shadows of the other slices.
        hits = np.arange(-slices.size[n], 2 * slices.size[n], 0.5)
        pixel_hits = starts[n] + reach * rays[n]
        first, last = np.searchsorted(hits, [pixel_hits.min() - 1, pixel_hits.max() + 1]).clip(
            0, len(hits) - 1
        )
        hits = hits[first : last + 1]
        slopes = np.full_like(hits, beam[n] / beam[axis]) if n == along else (hits - source[n]) / distance
        lines.append(RayLine((hits - slopes * distance).astype(np.float32), slopes.astype(np.float32)))
        coordinates.append(2 * (pixel_hits - hits[0]))
    depth_axis = camera.rotation[2] if with_nearness else None
    planes = slices.integrate(axis, source[axis], forward, lines[0], lines[1], depth_axis)
    for channel, plane in zip(image, planes, strict=True):
        ndimage.map_coordinates(plane, coordinates, channel, order=1)
    return image
