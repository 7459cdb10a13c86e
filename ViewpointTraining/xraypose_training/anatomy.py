"""A CT made ready for training, and other bodies made up from it."""

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from xraypose.errors import InputError
from xraypose.geometry.volume import TISSUE_HU, Volume
from xraypose.render.pyramid import Pyramid
from xraypose_training.scanner import made_up_table, reconstructed

_AIR = -1000.0
_VOXELS_PER_PIXEL = 1.05
_AIR_MARGIN = 4
_TABLE_THICKNESS_MM = 8.0
_BONE_HU, _FAT_HU = 120.0, -100.0
_ROOM = 0.08
_END_SLICES = 5
_KNOTS = 16
_MADE_UP_TABLES = 0.7
# Standard deviations about R, A and S. They are more than people differ by, or a network would learn how
# each of its few bodies lay, and not look for the scanner's axes.
_TILT_DEGREES = (6.5, 4.0, 2.0)
_RIB_SLOPE = 0.07
_IN_SLICE = ndimage.generate_binary_structure(2, 1)[None]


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
        self._centre, self._extent = upright.centre, upright.size * upright.spacing
        # Room for the body to be fattened and moved, and to go on past the scan's ends.
        self._room = _ROOM * float(np.median(self._extent))
        room = np.append(np.ceil(self._room / upright.spacing[:2]), _END_SLICES).astype(int)
        self._held_extent = self._extent + 2 * room * upright.spacing
        body = _padded(_body_mask(upright), room)
        # Above air, so that what lies outside the grid is zero. Halves save memory in a large cohort.
        density = torch.from_numpy(_padded(upright.voxels - np.float32(_AIR), room)).half()
        inside = torch.from_numpy(body)
        self._body, self._surroundings = density * inside, density * ~inside
        self._cavities = (
            inside & torch.from_numpy(ndimage.binary_erosion(body, iterations=3)) & (density < 600)
        )
        solid = ndimage.binary_erosion(body, _IN_SLICE, 3) | (self._body > _FAT_HU - _AIR).numpy()
        _fade_ends(self._body, solid)
        from_skin = ndimage.distance_transform_edt(~solid, upright.spacing[::-1]) / self._voxel_size
        self._voxels_from_skin = torch.from_numpy(np.where(solid, np.inf, from_skin)).half()
        rows, columns = np.nonzero(solid.any(axis=0) if solid.any() else body.any(axis=0))
        in_slice = (np.stack([columns, rows], axis=1) + 0.5) * upright.spacing[:2] - self._held_extent[:2] / 2
        # The body's lowest and highest R and A, in mm from the centre.
        self._outline = in_slice.min(axis=0), in_slice.max(axis=0) + upright.spacing[:2]

    def variant(self, rng: np.random.Generator, variety: float, *, table: bool, whole: bool) -> Volume:
        """A body like this one; with a `variety` of 0, this one. The scan's ends and table keep their axes.

        A `whole` body goes on past the ends of the scan, as a living one does.
        """
        body = self._body.float()
        if variety:
            body = self._with_other_tissues(body, rng, variety, diseased=0.6 if whole else 0.3)
        low, high = self._box(rng, variety, table, whole)
        size = np.maximum(np.round((high - low) / self._voxel_size), 4).astype(int)
        spacing = (high - low) / size
        first = low + spacing / 2
        lines = np.linspace(first, high - spacing / 2, _KNOTS).T
        knots = np.stack(np.meshgrid(*lines[::-1], indexing="ij")[::-1], axis=-1)
        # Where nothing shows the scanner's axes, a tilt could not be learnt.
        moved = knots + self._displacement(knots, rng, variety, tilt=0.3 if whole else 1)
        voxels = self._sampled(body, moved, size)

        # What is made up is measured in half-widths of the body.
        unit, middle = (self._outline[1][0] - self._outline[0][0]) / 2, np.mean(self._outline, axis=0)
        right, front, up = (first[axis] + spacing[axis] * np.arange(size[axis]) for axis in range(3))
        right, front = (right - middle[0]) / unit, (front[:, None] - middle[1]) / unit
        voxel = self._voxel_size / unit
        if whole:
            voxels *= _shoulders(right, (up - self._extent[2] / 2) / unit, voxel, rng)
        if table and rng.random() < _MADE_UP_TABLES * variety:
            above = front + (middle[1] - self._outline[0][1]) / unit
            voxels = np.maximum(voxels, made_up_table(right, above, voxel, rng).astype(np.float32))
        elif table:
            voxels = np.maximum(voxels, self._sampled(self._surroundings.float(), knots, size))
        if not whole and rng.random() < variety:
            voxels *= reconstructed(right, front, voxel, rng).astype(np.float32)
        ras_from_ijk = np.diag([*(spacing * np.exp(variety * rng.uniform(-0.16, 0.16, 3))), 1])
        ras_from_ijk[:3, 3] = self._centre - ras_from_ijk[:3, :3] @ (size - 1) / 2
        return Volume(voxels + np.float32(_AIR), ras_from_ijk)

    def _box(
        self, rng: np.random.Generator, variety: float, table: bool, whole: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest corners of a new scan, in mm from the centre."""
        low, high = -self._extent / 2, self._extent / 2
        if variety:
            low[:2] = self._outline[0] - (self._room, self._room * (1 + table))
            high[:2] = self._outline[1] + self._room
        if whole:
            low[2], high[2] = low[2] - rng.uniform(50, 120), high[2] + rng.uniform(50, 120)
        elif variety:
            low[2], high[2] = (low[2], high[2]) * (1 - min(variety, 1) * rng.triangular(-0.25, 0, 0.35, 2))
        return low, high

    def _with_other_tissues(
        self, body: torch.Tensor, rng: np.random.Generator, variety: float, diseased: float
    ) -> torch.Tensor:
        """Denser or fainter bone; at times more fat, and lungs that are partly filled, as in pneumonia."""
        bone = (body - (_BONE_HU - _AIR)).clamp_(0, 900)
        body = body.add_(bone, alpha=float(np.exp(variety * rng.uniform(-0.6, 1.1)) - 1))
        if rng.random() < diseased * variety:
            filled = _smooth_noise(rng, 1, int(rng.integers(3, 12)), body.shape)[0]
            filled.mul_(rng.uniform(0.1, 0.6)).add_(rng.uniform(-0.3, 0.55))
            filled.add_(_smooth_noise(rng, 1, 32, body.shape)[0], alpha=rng.uniform(0, 0.5)).clamp_(0, 1)
            body += filled.mul_(self._cavities).mul_(1030 - body)
        if rng.random() < 0.6 * variety:
            most = self._room / self._voxel_size
            fat = _smooth_noise(rng, 1, int(rng.integers(3, 8)), body.shape)[0]
            fat = fat.mul_(most * rng.uniform(0.1, 0.5)).add_(1 + most * rng.uniform(0, 0.6))
            body = torch.maximum(body, fat.sub_(self._voxels_from_skin).clamp_(0, 1).mul_(_FAT_HU - _AIR))
        return body

    def _displacement(
        self, knots: np.ndarray, rng: np.random.Generator, variety: float, tilt: float
    ) -> np.ndarray:
        """In mm: a tilt, ribs that slope more or less, a broad bend and a finer one."""
        broad, fine = (_smooth_noise(rng, 3, count, knots.shape[:3]) for count in (4, 8))
        field = (2.3 * broad + 1.4 * fine).permute(1, 2, 3, 0).numpy() * np.median(self._extent) / 100
        field += np.cross(tilt * np.radians(rng.normal(0, _TILT_DEGREES)), knots)
        field[..., 2] += rng.normal(0, _RIB_SLOPE) * knots[..., 1]
        return variety * field

    def _sampled(self, voxels: torch.Tensor, knots: np.ndarray, size: np.ndarray) -> np.ndarray:
        """On a grid of `size`, spread evenly among `knots` [k, j, i, 3] that are in mm from the centre."""
        coarse = torch.tensor(knots / (self._held_extent / 2), dtype=torch.float32).permute(3, 0, 1, 2)
        grid = _resized(coarse, size[::-1].tolist()).permute(1, 2, 3, 0)[None]
        sampled = functional.grid_sample(voxels[None, None], grid, padding_mode="border", align_corners=False)
        return sampled[0, 0].numpy()


def _padded(voxels: np.ndarray, room: np.ndarray) -> np.ndarray:
    """With nothing around each slice, and the end slices repeated."""
    columns, rows, slices = room
    wider = np.pad(voxels, [(0, 0), (rows, rows), (columns, columns)])
    return np.pad(wider, [(slices, slices), (0, 0), (0, 0)], "edge")


def _fade_ends(body: torch.Tensor, solid: np.ndarray) -> None:
    """Into plain flesh. Drawn out as it is, an end slice makes streaks that no real X-ray has."""
    for end, step in ((0, 1), (-1, -1)):
        flesh = np.maximum(body[end].float().numpy(), -_AIR * solid[end], dtype=np.float32)
        flesh = ndimage.gaussian_filter(flesh, 2)
        for depth in range(_END_SLICES - 1):
            body[end + step * depth].lerp_(torch.from_numpy(flesh).half(), 1 - depth / (_END_SLICES - 1))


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
    steps = max(1, round(_TABLE_THICKNESS_MM / volume.spacing[:2].mean()))
    # A thin chest wall would not survive either, so the lungs count as tissue. A hollow table does not.
    shadow = ndimage.binary_fill_holes(_core(tissue, steps).any(axis=0))
    tissue |= ndimage.binary_fill_holes(tissue, _IN_SLICE) & shadow
    core = _core(tissue, steps)
    if not core.any():
        return np.ones_like(tissue)
    body = ndimage.binary_dilation(core, _IN_SLICE, 2 * steps + 2, mask=tissue)
    return ndimage.binary_fill_holes(ndimage.binary_dilation(body, _IN_SLICE, 2), _IN_SLICE)


def _core(tissue: np.ndarray, steps: int) -> np.ndarray:
    """The large pieces that an erosion leaves."""
    labels, _ = ndimage.label(ndimage.binary_erosion(tissue, _IN_SLICE, steps, border_value=1))
    sizes = np.bincount(labels.ravel())
    sizes[0] = 0
    return (sizes > 0.1 * sizes.max())[labels]
