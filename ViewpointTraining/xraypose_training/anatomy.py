"""Bodies made up from one CT."""

import numpy as np
import torch
from torch.nn import functional

from xraypose.geometry.volume import Volume
from xraypose_training.dissection import AIR, FAT_HU, Dissection
from xraypose_training.scanner import made_up_table, reconstructed

_BONE_HU = 120.0
_KNOTS = 16
_MADE_UP_TABLES = 0.7
# Standard deviations about R, A and S. They are more than people differ by, or a network would learn how
# each of its few bodies lay, and not look for the scanner's axes.
_TILT_DEGREES = (6.5, 4.0, 2.0)
_RIB_SLOPE = 0.07


class Anatomy:
    def __init__(self, ct: Volume, input_size: int) -> None:
        self._ct = Dissection(ct, input_size)

    def variant(self, rng: np.random.Generator, variety: float, *, table: bool, whole: bool) -> Volume:
        """A body like this one; with a `variety` of 0, this one. The scan's ends and table keep their axes.

        A `whole` body goes on past the ends of the scan, as a living one does.
        """
        body = self._ct.body.float()
        if variety:
            body = self._with_other_tissues(body, rng, variety, diseased=0.6 if whole else 0.3)
        low, high = self._box(rng, variety, table, whole)
        size = np.maximum(np.round((high - low) / self._ct.voxel_size), 4).astype(int)
        spacing = (high - low) / size
        first = low + spacing / 2
        lines = np.linspace(first, high - spacing / 2, _KNOTS).T
        knots = np.stack(np.meshgrid(*lines[::-1], indexing="ij")[::-1], axis=-1)
        # Where nothing shows the scanner's axes, a tilt could not be learnt.
        moved = knots + self._displacement(knots, rng, variety, tilt=0.3 if whole else 1)
        voxels = self._sampled(body, moved, size)

        # What is made up is measured in half-widths of the body.
        unit, middle = (
            (self._ct.outline[1][0] - self._ct.outline[0][0]) / 2,
            np.mean(self._ct.outline, axis=0),
        )
        right, front, up = (first[axis] + spacing[axis] * np.arange(size[axis]) for axis in range(3))
        right, front = (right - middle[0]) / unit, (front[:, None] - middle[1]) / unit
        voxel = self._ct.voxel_size / unit
        if whole:
            voxels *= _shoulders(right, (up - self._ct.extent[2] / 2) / unit, voxel, rng)
        if table and rng.random() < _MADE_UP_TABLES * variety:
            above = front + (middle[1] - self._ct.outline[0][1]) / unit
            voxels = np.maximum(voxels, made_up_table(right, above, voxel, rng).astype(np.float32))
        elif table:
            voxels = np.maximum(voxels, self._sampled(self._ct.surroundings.float(), knots, size))
        if not whole and rng.random() < variety:
            voxels *= reconstructed(right, front, voxel, rng).astype(np.float32)
        ras_from_ijk = np.diag([*(spacing * np.exp(variety * rng.uniform(-0.16, 0.16, 3))), 1])
        ras_from_ijk[:3, 3] = self._ct.centre - ras_from_ijk[:3, :3] @ (size - 1) / 2
        return Volume(voxels + np.float32(AIR), ras_from_ijk)

    def _box(
        self, rng: np.random.Generator, variety: float, table: bool, whole: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest corners of a new scan, in mm from the centre."""
        low, high = -self._ct.extent / 2, self._ct.extent / 2
        if variety:
            low[:2] = self._ct.outline[0] - (self._ct.room, self._ct.room * (1 + table))
            high[:2] = self._ct.outline[1] + self._ct.room
        if whole:
            low[2], high[2] = low[2] - rng.uniform(50, 120), high[2] + rng.uniform(50, 120)
        elif variety:
            low[2], high[2] = (low[2], high[2]) * (1 - min(variety, 1) * rng.triangular(-0.25, 0, 0.35, 2))
        return low, high

    def _with_other_tissues(
        self, body: torch.Tensor, rng: np.random.Generator, variety: float, diseased: float
    ) -> torch.Tensor:
        """Denser or fainter bone; at times more fat, and lungs that are partly filled, as in pneumonia."""
        bone = (body - (_BONE_HU - AIR)).clamp_(0, 900)
        body = body.add_(bone, alpha=float(np.exp(variety * rng.uniform(-0.6, 1.1)) - 1))
        if rng.random() < diseased * variety:
            filled = _smooth_noise(rng, 1, int(rng.integers(3, 12)), body.shape)[0]
            filled.mul_(rng.uniform(0.1, 0.6)).add_(rng.uniform(-0.3, 0.55))
            filled.add_(_smooth_noise(rng, 1, 32, body.shape)[0], alpha=rng.uniform(0, 0.5)).clamp_(0, 1)
            body += filled.mul_(self._ct.cavities).mul_(1030 - body)
        if rng.random() < 0.6 * variety:
            most = self._ct.room / self._ct.voxel_size
            fat = _smooth_noise(rng, 1, int(rng.integers(3, 8)), body.shape)[0]
            fat = fat.mul_(most * rng.uniform(0.1, 0.5)).add_(1 + most * rng.uniform(0, 0.6))
            body = torch.maximum(body, fat.sub_(self._ct.voxels_from_skin).clamp_(0, 1).mul_(FAT_HU - AIR))
        return body

    def _displacement(
        self, knots: np.ndarray, rng: np.random.Generator, variety: float, tilt: float
    ) -> np.ndarray:
        """In mm: a tilt, ribs that slope more or less, a broad bend and a finer one."""
        broad, fine = (_smooth_noise(rng, 3, count, knots.shape[:3]) for count in (4, 8))
        field = (2.3 * broad + 1.4 * fine).permute(1, 2, 3, 0).numpy() * np.median(self._ct.extent) / 100
        field += np.cross(tilt * np.radians(rng.normal(0, _TILT_DEGREES)), knots)
        field[..., 2] += rng.normal(0, _RIB_SLOPE) * knots[..., 1]
        return variety * field

    def _sampled(self, voxels: torch.Tensor, knots: np.ndarray, size: np.ndarray) -> np.ndarray:
        """On a grid of `size`, spread evenly among `knots` [k, j, i, 3] that are in mm from the centre."""
        coarse = torch.tensor(knots / (self._ct.held_extent / 2), dtype=torch.float32).permute(3, 0, 1, 2)
        grid = _resized(coarse, size[::-1].tolist()).permute(1, 2, 3, 0)[None]
        sampled = functional.grid_sample(voxels[None, None], grid, padding_mode="border", align_corners=False)
        return sampled[0, 0].numpy()


def _shoulders(right: np.ndarray, above: np.ndarray, voxel: float, rng: np.random.Generator) -> np.ndarray:
    """1 below shoulders that rise to a neck, `above` the scan's top; all in half-widths of the body."""
    height = rng.uniform(0, 0.25) + 0.2 * (1 - np.abs(right)) + 2 * (0.5 - np.abs(right)).clip(0) ** 1.5
    return ((height - above[:, None, None]) / (3 * voxel) + 0.5).clip(0, 1).astype(np.float32)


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
