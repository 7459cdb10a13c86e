"""The slice-summing kernel in torch, for a GPU. It runs on the CPU where there is none."""

import numpy as np
import torch

from xraypose.render.kernel import Taps

# Slices are taken a few at a time so that the half-resampled copies fit any card.
_CHUNK_VALUES = 16_000_000


def gpu() -> torch.device | None:
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps") if torch.backends.mps.is_available() else None


class SliceKernel:
    def __init__(self, voxels: np.ndarray) -> None:
        self._device = gpu() or torch.device("cpu")
        self._voxels = self._tensor(voxels)

    def sum_slices(self, axis: int, first: int, rows: Taps, columns: Taps, slab_size: int) -> np.ndarray:
        (count, row_count), column_count = rows.index.shape, columns.index.shape[1]
        slices = self._voxels.movedim(axis, 0)[first : first + count]
        down = [self._tensor(array)[:, :, None] for array in rows]
        across = [self._tensor(array)[:, None, :] for array in columns]
        sums = torch.zeros((-(-count // slab_size), row_count, column_count), device=self._device)
        chunk_size = max(1, _CHUNK_VALUES // (row_count * max(column_count, slices.shape[2])))
        for slab, total in enumerate(sums):
            end = min(count, (slab + 1) * slab_size)
            for start in range(slab * slab_size, end, chunk_size):
                part = slice(start, min(start + chunk_size, end))
                lines = _interpolated(slices[part], 1, *(array[part] for array in down))
                total += _interpolated(lines, 2, *(array[part] for array in across)).sum(dim=0)
        return sums.cpu().numpy()

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(np.require(array, requirements=["C", "W"]), device=self._device)


def _interpolated(
    values: torch.Tensor, dim: int, index: torch.Tensor, low: torch.Tensor, high: torch.Tensor
) -> torch.Tensor:
    shape = list(values.shape)
    shape[dim] = index.shape[dim]
    below = index.long()
    return low * values.gather(dim, below.expand(shape)) + high * values.gather(
        dim, (below + 1).expand(shape)
    )
