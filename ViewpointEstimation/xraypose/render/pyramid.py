"""A volume at ever coarser voxel sizes, each made when first needed."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import sparse

from xraypose.errors import InputError
from xraypose.geometry.volume import Volume
from xraypose.threads import map_on_cores

Density = Callable[[np.ndarray], np.ndarray]
"""Maps an array of voxel values to float32 amounts per millimetre."""

_FEWEST_VOXELS = 4
# A level with more voxels than this is not made just to serve as a parent.
_LARGEST_PARENT = 2**26
# Resampling by less than this blurs an axis and saves next to nothing.
_LEAST_SHRINK = 1.15
_MOST_SHRINK = 2**16


@lru_cache(maxsize=256)
def area_weights(old_count: int, new_count: int) -> sparse.csr_array:
    """The (new, old) matrix that averages a row of cells into another number of cells of the same extent."""
    edges = np.linspace(0, old_count, new_count + 1)[:, None]
    cells = edges[:-1].astype(int) + np.arange(-1, old_count // new_count + 3)
    offsets = np.stack([edges[:-1], edges[1:]]) - cells - 0.5
    if old_count % new_count == 0:
        covered = np.clip(offsets + 0.5, 0, 1)
    else:
        # Cells that are cut must slope, or a smooth gradient comes out rippled.
        offsets = np.clip(offsets, -1, 1)
        covered = 0.5 + offsets - offsets * np.abs(offsets) / 2
        covered[0, 0], covered[1, -1] = 0, 1
    weights = ((covered[1] - covered[0]) * new_count / old_count).astype(np.float32)
    kept = (weights != 0) & (cells >= 0) & (cells < old_count)
    starts = np.concatenate([[0], kept.sum(axis=1).cumsum()])
    return sparse.csr_array((weights[kept], cells[kept], starts), (new_count, old_count))


def _averaged(volume: Volume, size: np.ndarray, density: Density) -> Volume:
    """`density` of the volume on a grid of the same extent. Going slice by slice keeps it in the cache."""
    along_i, along_j, along_k = map(area_weights, volume.size, size)
    slices = np.empty((volume.size[2], size[1], size[0]), np.float32)
    shrinks_in_plane = slices.shape != volume.voxels.shape

    def fill(ks: np.ndarray) -> None:
        for k in ks:
            plane = density(volume.voxels[k])
            slices[k] = (along_i @ (along_j @ plane).T).T if shrinks_in_plane else plane

    map_on_cores(fill, np.array_split(np.arange(len(slices)), 8))
    if size[2] != len(slices):
        slices = (along_k @ slices.reshape(len(slices), -1)).reshape(size[::-1])
    scale = volume.size / size
    old_from_new = np.diag([*scale, 1.0])
    old_from_new[:3, 3] = (scale - 1) / 2
    return Volume(slices, volume.ras_from_ijk @ old_from_new)


class Pyramid:
    """Level 0 is `density` of the volume. Each further level has voxels sqrt(2) times as wide."""

    def __init__(self, volume: Volume, density: Density) -> None:
        self._volume, self._density = volume, density
        self._finest = float(volume.spacing.min())
        self._levels: dict[int, Volume] = {}

    def level_for(self, voxel_size: float) -> int:
        """The coarsest level whose voxels are no wider than `voxel_size` mm, or else level 0."""
        if not 0 <= voxel_size < np.inf:
            raise InputError(f"voxel_size must be 0 or a positive number, not {voxel_size}")
        return int(2 * np.log2(np.clip(voxel_size / self._finest, 1, _MOST_SHRINK)) + 1e-6)

    def voxel_size(self, level: int) -> float:
        """In mm. An axis on which the volume is already coarser keeps its spacing."""
        return self._finest * 2 ** (level / 2)

    def __getitem__(self, level: int) -> Volume:
        if level not in self._levels:
            # A fixed parent makes each level the same whatever was asked for before it.
            parent_level = level - 2 - level % 2
            sizes = self._volume.size * np.minimum(1, self._volume.spacing / self.voxel_size(parent_level))
            if np.prod(sizes) > _LARGEST_PARENT:
                parent_level = 0
            parent = self[parent_level] if parent_level > 0 else self._volume
            wanted = np.maximum(
                np.round(parent.size * parent.spacing / self.voxel_size(level)), _FEWEST_VOXELS
            )
            size = np.where(parent.size > _LEAST_SHRINK * wanted, wanted, parent.size).astype(int)
            self._levels[level] = _averaged(parent, size, np.asarray if parent_level > 0 else self._density)
        return self._levels[level]
