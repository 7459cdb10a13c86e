"""A grid of voxels placed in the world."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage

from xraypose.errors import InputError

RAS_FROM_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""Its own inverse, so it also serves as LPS from RAS."""

TISSUE_HU = -500
"""Voxels above this are body, table or implant; those below are air or lung."""


def transform_points(target_from_source: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Apply a 3x4 or 4x4 affine matrix to points of shape (..., 3)."""
    return np.asarray(points) @ target_from_source[:3, :3].T + target_from_source[:3, 3]


@dataclass(frozen=True, eq=False)
class Volume:
    """Voxels indexed [k, j, i], as Slicer and SimpleITK give them. A CT holds Hounsfield units.

    `ras_from_ijk` (4x4) takes a voxel's centre to RAS millimetres. It may be oblique, sheared or left-handed.
    """

    voxels: np.ndarray
    ras_from_ijk: np.ndarray

    def __post_init__(self) -> None:
        affine = np.array(self.ras_from_ijk, dtype=float)
        if self.voxels.ndim != 3 or min(self.voxels.shape) < 2:
            raise InputError(f"a CT must be a 3D volume, but this has the shape {self.voxels.shape[::-1]}")
        if (
            affine.shape != (4, 4)
            or not np.isfinite(affine).all()
            or np.linalg.matrix_rank(affine[:3, :3]) < 3
        ):
            raise InputError("the volume's placement must be a finite, invertible 4x4 matrix")
        object.__setattr__(self, "ras_from_ijk", affine)

    @property
    def size(self) -> np.ndarray:
        """Voxels along i, j and k."""
        return np.array(self.voxels.shape[::-1])

    @property
    def spacing(self) -> np.ndarray:
        """Millimetres per step along i, j and k."""
        return np.linalg.norm(self.ras_from_ijk[:3, :3], axis=0)

    @property
    def centre(self) -> np.ndarray:
        """The middle of the grid, in RAS."""
        return transform_points(self.ras_from_ijk, (self.size - 1) / 2)

    @property
    def corners(self) -> np.ndarray:
        """The outer corners of the outermost voxels, in RAS; shape (8, 3)."""
        return transform_points(
            self.ras_from_ijk, np.array(list(product((0, 1), repeat=3))) * self.size - 0.5
        )

    def contains(self, point: np.ndarray) -> bool:
        """Whether a RAS point lies in the grid."""
        ijk = transform_points(np.linalg.inv(self.ras_from_ijk), point)
        return bool(np.all(np.abs(ijk - (self.size - 1) / 2) <= self.size / 2))

    def cropped(self, start: np.ndarray, stop: np.ndarray) -> "Volume":
        """The voxels from `start` up to `stop`, both (i, j, k), left where they are in the world."""
        affine = self.ras_from_ijk.copy()
        affine[:3, 3] = transform_points(self.ras_from_ijk, start)
        return Volume(self.voxels[start[2] : stop[2], start[1] : stop[1], start[0] : stop[0]], affine)

    def resampled(self, ras_from_ijk: np.ndarray, size: np.ndarray, order: int = 1) -> "Volume":
        """On another grid, by a spline of that `order`; zero outside this one."""
        kji = np.ix_([2, 1, 0, 3], [2, 1, 0, 3])
        old_from_new = np.linalg.solve(self.ras_from_ijk, ras_from_ijk)[kji]
        voxels = ndimage.affine_transform(
            self.voxels, old_from_new, 0, size[::-1], order=order, mode="grid-constant"
        )
        return Volume(voxels, ras_from_ijk)

    def points_above(self, threshold: float, per_axis: int = 40) -> np.ndarray:
        """RAS positions (n, 3) of an even sample of the voxels above `threshold`."""
        i, j, k = step = np.maximum(1, self.size // per_axis)
        kji = np.argwhere(self.voxels[k // 2 :: k, j // 2 :: j, i // 2 :: i] > threshold)
        return transform_points(self.ras_from_ijk, kji[:, ::-1] * step + step // 2)
