"""A CT made ready for training, and other bodies made up from it."""

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from xraypose.errors import InputError
from xraypose.geometry.volume import TISSUE_HU, Volume
from xraypose.render.pyramid import Pyramid

_AIR = -1000.0
_VOXELS_PER_PIXEL = 1.05
_AIR_MARGIN = 4
_TABLE_THICKNESS_MM = 8.0
_BONE_HU = 120.0
# How differently people lie in a scanner: standard deviations about R, A and S.
_TILT_DEGREES = (4.5, 2.5, 3.0)


def middle_and_size(ct: Volume) -> tuple[np.ndarray, float]:
    """The anatomy's RAS middle, and the median of its three extents in mm."""
    points = ct.points_above(TISSUE_HU)
    if len(points) < 8:
        raise InputError(f"the CT shows only air: next to nothing in it is above {TISSUE_HU} HU")
    low, high = np.percentile(points, (1, 99), axis=0)
    return (low + high) / 2, max(float(np.median(high - low)), 4 * float(ct.spacing.max()))


class Anatomy:
    """Holds a CT at the resolution that `input_size` pixels can show, along the RAS axes, its table apart."""

    def __init__(self, ct: Volume, input_size: int) -> None:
        self._voxel_size = middle_and_size(ct)[1] / input_size / _VOXELS_PER_PIXEL
        pyramid = Pyramid(ct, lambda hu: np.fmax(hu.astype(np.float32), _AIR))
        upright = _along_ras(pyramid[pyramid.level_for(0.8 * self._voxel_size)])
        tissue = np.argwhere(upright.voxels > TISSUE_HU - 300)[:, ::-1]
        if len(tissue) == 0:
            raise InputError("the CT shows only air and specks")
        upright = upright.cropped(
            np.maximum(tissue.min(axis=0) - _AIR_MARGIN, 0), tissue.max(axis=0) + _AIR_MARGIN
        )
        body = _body_mask(upright)
        self._centre, self._extent = upright.centre, upright.size * upright.spacing
        # Above air, so that what lies outside the grid is zero. Halves save memory in a large cohort.
        density = torch.from_numpy(upright.voxels - np.float32(_AIR)).half()
        inside = torch.from_numpy(body)
        self._body, self._surroundings = density * inside, density * ~inside
        self._cavities = (
            inside & torch.from_numpy(ndimage.binary_erosion(body, iterations=3)) & (density < 600)
        )

    def variant(self, rng: np.random.Generator, variety: float, *, table: bool, whole: bool) -> Volume:
        """A body like this one; with a `variety` of 0, this one. It still faces along the same axes.

        A `whole` body goes on past the ends of the scan, as a living one does.
        """
        body = self._body.float()
        if variety:
            body = self._with_other_tissues(body, rng, variety)
        ends = np.array([-1.0, 1.0])
        if whole:
            ends *= 1 + rng.uniform(30, 110, 2) / (self._extent[2] / 2)
        elif variety:
            ends *= 1 - min(variety, 1) * rng.triangular(-0.25, 0, 0.35, 2)
        extent = self._extent * (1, 1, np.ptp(ends) / 2)
        size = np.maximum(np.round(extent / self._voxel_size), 4).astype(int)
        placing = torch.eye(3, 4)
        placing[2, 2:] = torch.tensor([np.ptp(ends) / 2, ends.mean()])
        grid = functional.affine_grid(placing[None], [1, 1, *size[::-1].tolist()], align_corners=False)
        voxels = _sampled(body, grid + self._displacement(rng, variety, size) if variety else grid)
        if table:
            # A table stays straight, however the body is bent.
            voxels = torch.maximum(voxels, _sampled(self._surroundings.float(), grid))
        stretch = np.exp(variety * rng.uniform(-0.16, 0.16, 3))
        ras_from_ijk = np.diag([*(extent / size * stretch), 1])
        ras_from_ijk[:3, 3] = self._centre - ras_from_ijk[:3, :3] @ (size - 1) / 2
        return Volume(voxels.numpy() + np.float32(_AIR), ras_from_ijk)

    def _with_other_tissues(
        self, body: torch.Tensor, rng: np.random.Generator, variety: float
    ) -> torch.Tensor:
        """Denser or fainter bone, and at times lungs that are partly filled, as in pneumonia."""
        bone = (body - (_BONE_HU - _AIR)).clamp_(0, 900)
        body = body.add_(bone, alpha=float(np.exp(variety * rng.uniform(-0.6, 1.1)) - 1))
        if rng.random() < 0.5 * variety:
            filled = _smooth_noise(rng, 1, int(rng.integers(4, 12)), body.shape)[0]
            filled = filled.mul_(rng.uniform(0.1, 0.6)).add_(rng.uniform(-0.3, 0.6)).clamp_(0, 1)
            body += filled.mul_(self._cavities).mul_(1030 - body)
        return body

    def _displacement(self, rng: np.random.Generator, variety: float, size: np.ndarray) -> torch.Tensor:
        """Smooth, in the units of `grid_sample`: a tilt, a broad bend and a finer one."""
        coarse = (16, 16, 16)
        field = 2.6 * _smooth_noise(rng, 3, 4, coarse) + 1.7 * _smooth_noise(rng, 3, 8, coarse)
        scale = variety * np.median(self._extent) / 100 / (self._extent / 2)
        field *= torch.tensor(scale, dtype=torch.float32)[:, None, None, None]
        half = self._extent / 2
        points = (np.moveaxis(np.indices(coarse)[::-1], 0, -1) / (coarse[0] - 1) * 2 - 1) * half
        tilted = np.cross(variety * np.radians(rng.normal(0, _TILT_DEGREES)), points) / half
        field += torch.tensor(tilted, dtype=torch.float32).permute(3, 0, 1, 2)
        return _resized(field, size[::-1].tolist()).permute(1, 2, 3, 0)


def _smooth_noise(
    rng: np.random.Generator, channels: int, knots: int, shape: tuple[int, ...]
) -> torch.Tensor:
    return _resized(torch.from_numpy(rng.standard_normal((channels, *[knots] * 3), np.float32)), list(shape))


def _resized(field: torch.Tensor, shape: list[int]) -> torch.Tensor:
    """Trilinear, as three matrix products, which is many times quicker than `interpolate`."""
    for count in shape:
        knots = field.shape[1]
        weights = 1 - (torch.linspace(0, knots - 1, count) - torch.arange(knots)[:, None]).abs()
        field = field.movedim(1, -1) @ weights.clamp_(min=0)
    return field


def _sampled(voxels: torch.Tensor, grid: torch.Tensor) -> torch.Tensor:
    return functional.grid_sample(voxels[None, None], grid, padding_mode="border", align_corners=False)[0, 0]


def _along_ras(volume: Volume) -> Volume:
    """Resampled so that i, j and k run along R, A and S. An axis-aligned grid keeps its very voxels."""
    low, high = volume.corners.min(axis=0), volume.corners.max(axis=0)
    nearest_axis = np.abs(volume.ras_from_ijk[:3, :3] / volume.spacing).argmax(axis=1)
    size = np.maximum(np.round((high - low) / volume.spacing[nearest_axis]), 2).astype(int)
    spacing = (high - low) / size
    ras_from_ijk = np.diag([*spacing, 1])
    ras_from_ijk[:3, 3] = low + spacing / 2
    reverse = [2, 1, 0, 3]
    old_from_new = (np.linalg.inv(volume.ras_from_ijk) @ ras_from_ijk)[reverse][:, reverse]
    voxels = ndimage.affine_transform(
        volume.voxels, old_from_new, output_shape=tuple(size[::-1]), order=1, mode="grid-constant", cval=_AIR
    )
    return Volume(voxels, ras_from_ijk)


def _body_mask(volume: Volume) -> np.ndarray:
    """The patient with their lungs and skin, less the table, which is too thin to survive an opening."""
    tissue = volume.voxels > TISSUE_HU / 2
    in_slice = np.zeros((3, 3, 3), bool)
    in_slice[1] = ndimage.generate_binary_structure(2, 1)
    steps = max(1, round(_TABLE_THICKNESS_MM / volume.spacing[:2].mean()))
    labels, count = ndimage.label(ndimage.binary_erosion(tissue, in_slice, steps, border_value=1))
    if count == 0:
        return np.ones_like(tissue)
    sizes = np.bincount(labels.ravel())
    sizes[0] = 0
    core = (sizes > 0.1 * sizes.max())[labels]
    body = ndimage.binary_dilation(core, in_slice, 2 * steps + 2, mask=tissue)
    return ndimage.binary_fill_holes(ndimage.binary_dilation(body, in_slice, 2), in_slice)
