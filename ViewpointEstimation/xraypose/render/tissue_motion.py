"""Moving a CT's soft tissue, as breathing and posture do between the scan and the X-ray."""

import numpy as np
from scipy import ndimage

from xraypose.blas import one_blas_thread
from xraypose.geometry.volume import Volume
from xraypose.threads import map_on_cores

_BONE_HU = 200
_GRID_MM = 6.0
_SMOOTH_MM = 40.0
_TETHER_MM = 12.0


def with_tissue_motion(ct: Volume, millimetres: float, rng: np.random.Generator) -> Volume:
    """The CT bent by a smooth random field that dies away at bone.

    Tissue away from bone moves by up to `millimetres`, and about half of it by all of that.
    """
    step = np.maximum(1, np.round(_GRID_MM / ct.spacing[::-1])).astype(int)
    spacing = ct.spacing[::-1] * step
    bone = ndimage.maximum_filter(ct.voxels > _BONE_HU, step)[:: step[0], :: step[1], :: step[2]]
    field = ndimage.gaussian_filter(
        rng.normal(size=(3, *bone.shape)), (0, *(_SMOOTH_MM / spacing)), mode="wrap"
    )
    lengths = np.linalg.norm(field, axis=0)
    field *= millimetres / np.maximum(lengths, np.median(lengths))
    if bone.any():
        field *= 1 - np.exp(-ndimage.distance_transform_edt(~bone, spacing) / _TETHER_MM)
    field /= ct.spacing[::-1, None, None, None]

    along_k, along_j, along_i = map(_upsampling, field.shape[1:], ct.voxels.shape, step)
    moved = np.empty_like(ct.voxels)
    in_plane = np.indices(moved.shape[1:])

    def move(k: int) -> None:
        places = along_j @ np.tensordot(along_k[k], field, (0, 1)) @ along_i.T
        places[0] += k
        places[1:] += in_plane
        ndimage.map_coordinates(ct.voxels, places, moved[k], order=1, mode="nearest")

    with one_blas_thread():
        map_on_cores(move, range(len(moved)))
    return Volume(moved, ct.ras_from_ijk)


def _upsampling(old_count: int, new_count: int, step: int) -> np.ndarray:
    """The (new, old) matrix of linear interpolation from every `step`th voxel to them all."""
    places = np.minimum(np.arange(new_count) / step, old_count - 1)
    return np.maximum(1 - np.abs(places[:, None] - np.arange(old_count)), 0)
