"""The kernel in torch, for a GPU or for gradients. It runs on the CPU where there is no GPU."""

from functools import partial

import numpy as np
import torch
from torch.nn import functional

from xraypose.geometry.volume import Volume
from xraypose.render import sparse_sums
from xraypose.render.arrays import Array, counting, like

WANTS_THREADS = False
# Two arrays of this size are alive at once, which any card can hold.
_CHUNK_VALUES = 2**26


def gpu() -> torch.device | None:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps") if torch.backends.mps.is_available() else None


def place(values: np.ndarray) -> torch.Tensor:
    return torch.as_tensor(np.require(values, requirements=["C", "W"]), device=gpu() or "cpu")


def _product(table: torch.Tensor, indices: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return functional.embedding_bag(indices, table.contiguous(), mode="sum", per_sample_weights=weights)


sum_slices = partial(sparse_sums.sum_slices, _product, _CHUNK_VALUES)


def warp(images: torch.Tensor, old_from_new: Array, size: tuple[int, int]) -> torch.Tensor:
    per_column, per_row, constant, per_both = like(old_from_new, images).permute(2, 0, 1)[:, :, None, None]
    columns, rows = counting(0, size[0], images)[:, None], counting(0, size[1], images)[:, None, None]
    points = (per_column + per_both * rows) * columns + (per_row * rows + constant)
    ahead = points[..., 2:] > 0
    # From -1 to 1 between the image's outer edges.
    places = points[..., :2] / points[..., 2:].where(ahead, 1)
    places = (2 * places + 1) / like([images.shape[3], images.shape[2]], images) - 1
    inside = (ahead & (places >= -1) & (places < 1)).all(dim=3)
    images = images.expand(len(places), -1, -1, -1)
    return functional.grid_sample(images, places.clip(-1, 1), "bilinear", "border", False) * inside[:, None]


def resampled(volume: Volume, ras_from_ijk: np.ndarray, size: np.ndarray) -> Volume:
    """`Volume.resampled`, for voxels that are a tensor."""

    def ijk_from_unit(counts: np.ndarray) -> np.ndarray:
        return np.vstack([np.column_stack([np.diag(counts / 2), (counts - 1) / 2]), [0, 0, 0, 1]])

    voxels: torch.Tensor = volume.voxels[None, None]
    old_from_new = np.linalg.solve(
        volume.ras_from_ijk @ ijk_from_unit(volume.size), ras_from_ijk @ ijk_from_unit(size)
    )
    grid = functional.affine_grid(like(old_from_new[None, :3], voxels), [1, 1, *size[::-1].tolist()], False)
    return Volume(functional.grid_sample(voxels, grid, align_corners=False)[0, 0], ras_from_ijk)
