"""A CT made ready for training: upright, coarse, and with its body apart from its table."""

import numpy as np
import torch
from scipy import ndimage

from xraypose.errors import InputError
from xraypose.geometry.volume import TISSUE_HU, Volume
from xraypose.render.pyramid import Pyramid

AIR, FAT_HU = -1000.0, -100.0
_VOXELS_PER_PIXEL = 1.05
_AIR_MARGIN = 4
_TABLE_THICKNESS_MM = 8.0
_ROOM = 0.08
_END_SLICES = 5
_IN_SLICE = ndimage.generate_binary_structure(2, 1)[None]


def middle_and_size(ct: Volume) -> tuple[np.ndarray, float]:
    """The anatomy's RAS middle, and the median of its three extents in mm."""
    points = ct.points_above(TISSUE_HU)
    if len(points) < 8:
        raise InputError(f"the CT shows only air: next to nothing in it is above {TISSUE_HU} HU")
    low, high = np.percentile(points, (1, 99), axis=0)
    return (low + high) / 2, max(float(np.median(high - low)), 4 * float(ct.spacing.max()))


class Dissection:
    """Holds a CT at the resolution that `input_size` pixels can show, along the RAS axes."""

    def __init__(self, ct: Volume, input_size: int) -> None:
        self.voxel_size = middle_and_size(ct)[1] / input_size / _VOXELS_PER_PIXEL
        pyramid = Pyramid(ct, lambda hu: np.fmax(hu.astype(np.float32), AIR))
        upright = _along_ras(pyramid[pyramid.level_for(0.8 * self.voxel_size)])
        tissue = np.argwhere(upright.voxels > TISSUE_HU - 300)[:, ::-1]
        if len(tissue) == 0:
            raise InputError("the CT shows only air and specks")
        upright = upright.cropped(
            np.maximum(tissue.min(axis=0) - _AIR_MARGIN, 0), tissue.max(axis=0) + _AIR_MARGIN
        )
        self.centre, self.extent = upright.centre, upright.size * upright.spacing
        # Room for the body to be fattened and moved, and to go on past the scan's ends.
        self.room = _ROOM * float(np.median(self.extent))
        room = np.append(np.ceil(self.room / upright.spacing[:2]), _END_SLICES).astype(int)
        self.held_extent = self.extent + 2 * room * upright.spacing
        body = _padded(_body_mask(upright), room)
        # Above air, so that what lies outside the grid is zero. Halves save memory in a large cohort.
        density = torch.from_numpy(_padded(upright.voxels - np.float32(AIR), room)).half()
        inside = torch.from_numpy(body)
        self.body, self.surroundings = density * inside, density * ~inside
        self.cavities = (
            inside & torch.from_numpy(ndimage.binary_erosion(body, iterations=3)) & (density < 600)
        )
        solid = ndimage.binary_erosion(body, _IN_SLICE, 3) | (self.body > FAT_HU - AIR).numpy()
        _fade_ends(self.body, solid)
        from_skin = ndimage.distance_transform_edt(~solid, upright.spacing[::-1]) / self.voxel_size
        self.voxels_from_skin = torch.from_numpy(np.where(solid, np.inf, from_skin)).half()
        rows, columns = np.nonzero(solid.any(axis=0) if solid.any() else body.any(axis=0))
        in_slice = (np.stack([columns, rows], axis=1) + 0.5) * upright.spacing[:2] - self.held_extent[:2] / 2
        # The body's lowest and highest R and A, in mm from the centre.
        self.outline = in_slice.min(axis=0), in_slice.max(axis=0) + upright.spacing[:2]


def _padded(voxels: np.ndarray, room: np.ndarray) -> np.ndarray:
    """With nothing around each slice, and the end slices repeated."""
    columns, rows, slices = room
    wider = np.pad(voxels, [(0, 0), (rows, rows), (columns, columns)])
    return np.pad(wider, [(slices, slices), (0, 0), (0, 0)], "edge")


def _fade_ends(body: torch.Tensor, solid: np.ndarray) -> None:
    """Into plain flesh. Drawn out as it is, an end slice makes streaks that no real X-ray has."""
    for end, step in ((0, 1), (-1, -1)):
        flesh = np.maximum(body[end].float().numpy(), -AIR * solid[end], dtype=np.float32)
        flesh = ndimage.gaussian_filter(flesh, 2)
        for depth in range(_END_SLICES - 1):
            body[end + step * depth].lerp_(torch.from_numpy(flesh).half(), 1 - depth / (_END_SLICES - 1))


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
        volume.voxels, old_from_new, output_shape=tuple(size[::-1]), order=1, mode="grid-constant", cval=AIR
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
