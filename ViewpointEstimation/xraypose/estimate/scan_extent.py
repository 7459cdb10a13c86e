"""Where a CT's knowledge of the body ends."""

from itertools import product

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from xraypose.geometry.volume import Volume, transform_points

_FACETS_TRIED = 60
# A cut shows as a broad face right at the hull, where skin would only touch it and widen inwards.
_LEAST_FACE = 0.15
_LEAST_FLATNESS = 0.8
_LEAST_TOUCH = 0.08


def cut_planes(tissue: Volume) -> np.ndarray:
    """Planes (n, 4) at which the scan cuts through the body; positive outside, in RAS mm.

    `tissue` is a coarse mask. A tilted slab ends inside its array, so the array's faces do not tell this.
    """
    points = transform_points(tissue.ras_from_ijk, np.argwhere(tissue.voxels)[:, ::-1])
    if len(points) < 100:
        return np.empty((0, 4))
    on_surface = ~ndimage.binary_erosion(tissue.voxels)[tissue.voxels]
    hull = ConvexHull(points[on_surface], qhull_options="QJ")
    first, second, third = hull.points[hull.simplices].transpose(1, 0, 2)
    areas = np.linalg.norm(np.cross(second - first, third - first), axis=1)
    voxel = float(tissue.spacing.max())
    planes = _touched_faces(tissue)
    for plane in hull.equations[np.argsort(-areas)[:_FACETS_TRIED]]:
        if any(plane[:3] @ found[:3] > 0.98 for found in planes):
            continue
        depth = -(points @ plane[:3] + plane[3]) / voxel
        shallow, deep = (np.count_nonzero(np.abs(depth - middle) < 0.5) for middle in (1.1, 4.1))
        if shallow > max(_LEAST_FACE * len(points) ** (2 / 3), _LEAST_FLATNESS * deep):
            planes.append(plane + np.array([0, 0, 0, voxel / 2]))
    return np.reshape(planes, (-1, 4))


def _touched_faces(tissue: Volume) -> list[np.ndarray]:
    ijk_from_ras, least = np.linalg.inv(tissue.ras_from_ijk), _LEAST_TOUCH * tissue.voxels.sum() ** (2 / 3)
    faces = []
    for axis, outwards in product(range(3), (-1, 1)):
        last = tissue.size[axis] - 1 if outwards > 0 else 0
        if tissue.voxels.take(last, axis=2 - axis).sum() > least:
            plane = outwards * (ijk_from_ras[axis] - [0, 0, 0, last])
            faces.append(plane / np.linalg.norm(plane[:3]))
    return faces


def known_share(volume: Volume, planes: np.ndarray, fade: float) -> np.ndarray:
    """For each voxel, from 1 when `fade` mm inside all the `planes` to 0 where it reaches one."""
    known = np.ones(volume.voxels.shape, np.float32)
    i, j, k = (np.arange(count, dtype=np.float32) for count in volume.size)
    for plane in planes:
        a, b, c, d = (-plane @ volume.ras_from_ijk / fade).astype(np.float32)
        np.minimum(known, (c * k[:, None, None] + b * j[:, None] + d) + a * i, out=known)
    return np.maximum(known, 0, out=known)
