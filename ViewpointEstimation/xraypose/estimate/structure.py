"""The CT as the estimator sees it: its local structure, at any scale."""

from functools import cached_property

import numpy as np

from xraypose.errors import InputError
from xraypose.estimate.features import HIGH_PASS, gaussian_matrix
from xraypose.estimate.scan_extent import cut_planes, known_share
from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import TISSUE_HU, Volume
from xraypose.render.attenuation import MU_WATER, attenuation
from xraypose.render.pyramid import Pyramid
from xraypose.render.projector import Projector

_AIR_MARGIN = 25.0
_TISSUE_MU = MU_WATER * (1 + TISSUE_HU / 1000)


def _without_empty_air(ct: Volume) -> Volume:
    step = np.maximum(1, ct.size // 100)
    tissue = ct.voxels[:: step[2], :: step[1], :: step[0]] > TISSUE_HU
    if not tissue.any():
        raise InputError(f"the CT holds only air: nothing in it is above {TISSUE_HU} HU")
    spans = np.array(
        [np.flatnonzero(tissue.any(axis=others))[[0, -1]] for others in ((0, 1), (0, 2), (1, 2))]
    )
    margin = step + np.ceil(_AIR_MARGIN / ct.spacing).astype(int)
    return ct.cropped(np.maximum(spans[:, 0] * step - margin, 0), spans[:, 1] * step + margin + 1)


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

    def __init__(self, ct: Volume, backend: str) -> None:
        self._ct = _without_empty_air(ct)
        self._backend = backend
        self._pyramid = Pyramid(self._ct, attenuation)
        self._projectors: dict[int, Projector] = {}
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
    def points(self) -> np.ndarray:
        """An even sample of the tissue, in RAS."""
        points = self._tissue.points_above(0, per_axis=18)
        return points if len(points) > 200 else self._tissue.points_above(0, per_axis=1000)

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
    def long_axis(self) -> np.ndarray:
        """The RAS direction along which the anatomy is longest."""
        return np.linalg.svd(self.points - self.centre, full_matrices=False).Vh[0]

    def centre_in_view(self, camera: Camera) -> np.ndarray:
        """The middle of the tissue that casts its shadow on the image."""
        seen = camera.sees(self.points)
        return self.points[seen].mean(axis=0) if seen.any() else self.centre

    def nearest_voxel_size(self, voxel_size: float) -> float:
        """The size in mm, among those that the CT is kept at, that is nearest to `voxel_size`."""
        return self._pyramid.voxel_size(self._level(voxel_size))

    def projector(self, voxel_size: float) -> Projector:
        """Renders the structure whose scale suits pixels of `voxel_size` mm."""
        level = self._level(voxel_size)
        if level not in self._projectors:
            volume = self._pyramid[max(level, 0)]
            sigmas = HIGH_PASS * self._pyramid.voxel_size(level) / volume.spacing
            known = known_share(volume, self._cuts)
            mean = _blur(volume.voxels * known, sigmas) / np.maximum(_blur(known, sigmas), np.float32(1e-4))
            detail = Volume((volume.voxels - mean) * known, volume.ras_from_ijk)
            self._projectors[level] = Projector(
                detail, self._backend, most_skew=max(2.0, 2 * self._pyramid.voxel_size(level))
            )
        return self._projectors[level]

    def _level(self, voxel_size: float) -> int:
        return round(2 * np.log2(voxel_size / self._pyramid.voxel_size(0)))
