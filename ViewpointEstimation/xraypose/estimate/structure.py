"""The CT as the estimator sees it: its local structure, at any scale."""

from functools import cached_property
from math import log2
from typing import Literal, NamedTuple

import numpy as np

from xraypose.estimate.features import HIGH_PASS, gaussian_matrix
from xraypose.estimate.scan_extent import cut_planes, known_share
from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import TISSUE_HU, Volume
from xraypose.render.attenuation import MU_WATER, attenuation
from xraypose.render.projector import Projector
from xraypose.render.pyramid import Pyramid

Model = Literal["body", "body in air", "bone"]
"""What is rendered: the body, going on past the scan's ends; the body stopping there, as in an X-ray
simulated from the CT; or the bones alone, which stay put when soft tissue moves."""

_FADE_VOXELS = 5
_DENSE_BONE_SHARE, _FEWEST_BONE_POINTS, _SHAFT_RATIO = 0.2, 20, 2.0
_BONE_MU, _BONE_STRESS = 1.1 * MU_WATER, 1.2
_TISSUE_MU = MU_WATER * (1 + TISSUE_HU / 1000)


class Shape(NamedTuple):
    centre: np.ndarray
    axes: np.ndarray
    """RAS directions as rows, the longest first."""
    is_shaft: bool
    """A shaft looks much the same from all round, and from end to end."""


def _past_soft_tissue(mu: np.ndarray) -> np.ndarray:
    return np.maximum(mu - np.float32(_BONE_MU), 0)


def _bone(hu: np.ndarray) -> np.ndarray:
    return _past_soft_tissue(attenuation(hu))


def _with_bone_stressed(hu: np.ndarray) -> np.ndarray:
    """Bone stands out more in an X-ray than in a CT, and it does not move between the two as tissue does."""
    mu = attenuation(hu)
    return mu + np.float32(_BONE_STRESS) * _past_soft_tissue(mu)


def _blur(voxels: np.ndarray, sigmas: np.ndarray) -> np.ndarray:
    along_k, along_j, along_i = (
        gaussian_matrix(*pair) for pair in zip(voxels.shape, sigmas[::-1], strict=True)
    )
    in_plane = along_j @ (voxels.reshape(-1, len(along_i)) @ along_i).reshape(voxels.shape)
    return (along_k @ in_plane.reshape(len(along_k), -1)).reshape(voxels.shape)


class Structure:
    """Renders the CT with its local mean taken away in 3D.

    That equals a high-pass of the DRR, except where the scan ends. There, what is unknown adds nothing
    instead of counting as air, so a cut through the body casts no edge.
    """

    def __init__(self, ct: Volume, backend: str, region: Volume | None = None) -> None:
        """Given a `region`, a mask on the CT's grid, only the structure in and beside it is kept."""
        self._ct = ct
        self._region = None if region is None else Pyramid(region, lambda mask: mask.astype(np.float32))
        self.backend = backend
        self._pyramid = Pyramid(self._ct, _with_bone_stressed)
        self._bones = Pyramid(self._ct, _bone)
        self._projectors: dict[tuple[int, Model], Projector] = {}
        self.is_whole = region is None
        self.finest_voxel = float(np.prod(ct.spacing) ** (1 / 3))

    @cached_property
    def _tissue(self) -> Volume:
        coarse = self._pyramid[
            self._pyramid.level_for(np.prod(self._ct.size * self._ct.spacing) ** (1 / 3) / 55)
        ]
        return Volume(coarse.voxels > min(_TISSUE_MU, coarse.voxels.max() / 2), coarse.ras_from_ijk)

    @cached_property
    def _cuts(self) -> np.ndarray:
        return cut_planes(self._tissue)

    @cached_property
    def _wanted(self) -> Volume:
        if self._region is None:
            return self._tissue
        share = self._region[max(self._level(self._tissue.spacing.min()) - 1, 0)]
        return Volume(share.voxels > share.voxels.max() / 2, share.ras_from_ijk)

    @cached_property
    def points(self) -> np.ndarray:
        """An even sample of the tissue or the region, in RAS."""
        points = self._wanted.points_above(0, per_axis=18)
        return points if len(points) > 200 else self._wanted.points_above(0, per_axis=1000)

    @cached_property
    def centre(self) -> np.ndarray:
        return self.points.mean(axis=0)

    @cached_property
    def radius(self) -> float:
        """Of the sphere about `centre` that holds nearly all the tissue, in mm."""
        return max(
            float(np.percentile(np.linalg.norm(self.points - self.centre, axis=1), 99)), 4 * self.finest_voxel
        )

    @cached_property
    def width(self) -> float:
        """The side, in mm, of a square as large as the anatomy's usual shadow."""
        spreads = np.linalg.svd(self.points - self.centre, compute_uv=False) / np.sqrt(len(self.points))
        return max(float(np.sqrt(12) * np.prod(spreads) ** (1 / 3)), self.radius / 2)

    @cached_property
    def _bone_points(self) -> np.ndarray:
        if not self.is_whole:
            return self.points
        bones = self._bones[self._pyramid.level_for(self._tissue.spacing.min())]
        return bones.points_above(_DENSE_BONE_SHARE * min(bones.voxels.max(), MU_WATER), per_axis=100)

    def bones_in_view(self, camera: Camera) -> Shape:
        """The shape of the bones that cast their shadow on the image or, if none do, of all the tissue."""
        points = self._bone_points[camera.sees(self._bone_points)]
        points = points if len(points) > _FEWEST_BONE_POINTS else self.points
        offsets = points - points.mean(axis=0)
        _, variances, axes = np.linalg.svd(offsets.T @ offsets)
        return Shape(points.mean(axis=0), axes, bool(variances[0] > _SHAFT_RATIO**2 * variances[1]))

    def centre_in_view(self, camera: Camera) -> np.ndarray:
        """The middle of the tissue that casts its shadow on the image."""
        seen = camera.sees(self.points)
        return seen @ self.points / seen.sum() if seen.any() else self.centre

    def nearest_voxel_size(self, voxel_size: float) -> float:
        """The size in mm, among those that the CT is kept at, that is nearest to `voxel_size`."""
        return self._pyramid.voxel_size(self._level(voxel_size))

    def projector(self, voxel_size: float, model: Model = "body") -> Projector:
        """Renders the structure that suits pixels of `voxel_size` mm; for "body in air", the plain CT."""
        key = self._level(voxel_size), model
        if key not in self._projectors:
            most_skew = max(2.0, 2 * self._pyramid.voxel_size(key[0]))
            self._projectors[key] = Projector(self._volume(*key), self.backend, most_skew)
        return self._projectors[key]

    def _volume(self, level: int, model: Model) -> Volume:
        volume = (self._bones if model == "bone" else self._pyramid)[max(level, 0)]
        if model == "body in air":
            return volume
        size = self._pyramid.voxel_size(level)
        # Fading out slowly keeps the cut ends of the skin and the table from showing as lines.
        known = known_share(volume, self._cuts, max(size, min(_FADE_VOXELS * size, self.width / 16)))
        sigmas = HIGH_PASS * size / volume.spacing
        mean = _blur(volume.voxels * known, sigmas) / np.maximum(_blur(known, sigmas), np.float32(1e-4))
        if self._region is not None:
            # An edge shows as a band on each side of it, so the region must reach a little beyond.
            known *= np.minimum(6 * _blur(self._region[max(level, 0)].voxels, sigmas), 1)
        return Volume((volume.voxels - mean) * known, volume.ras_from_ijk)

    def _level(self, voxel_size: float) -> int:
        return round(2 * log2(voxel_size / self._pyramid.voxel_size(0)))
