"""The kernel in torch, for a GPU. It runs on the CPU where there is none."""

import numpy as np
import torch

from xraypose.render.kernel import Stack
from xraypose.render.kernel_scipy import _taps, warp

__all__ = ["gpu", "sum_slices", "warp"]


def gpu() -> torch.device | None:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps") if torch.backends.mps.is_available() else None


def sum_slices(stack: Stack, lines: np.ndarray, counts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    def tensor(array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, device=gpu())

    slices, (rows, columns), voxels = np.arange(weights.shape[2]), counts.max(axis=0), tensor(stack.columns)
    index, low, high = _taps(
        lines[:, 1], slices[:, None].astype("f"), np.arange(columns, dtype="f"), stack.column_count
    )
    before = tensor(index * stack.column_step + slices[:, None] * stack.slice_step)
    across = (
        tensor(low)[..., None] * voxels[before] + tensor(high)[..., None] * voxels[before + stack.column_step]
    )
    index, low, high = (
        tensor(a)[:, :, None]
        for a in _taps(lines[:, 0], slices[:, None].astype("f"), np.arange(rows, dtype="f"), voxels.shape[1])
    )
    down = low * across.take_along_dim(index.long(), 3) + high * across.take_along_dim(index.long() + 1, 3)
    return torch.einsum("vks,vscr->vkrc", tensor(weights), down).contiguous().cpu().numpy()
