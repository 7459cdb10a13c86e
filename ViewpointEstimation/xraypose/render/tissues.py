"""Splits Hounsfield units into soft tissue and bone; the rest of a voxel is air.

The two shares add up to the voxel's own attenuation at the CT's energy, so the split only decides how that
attenuation changes with energy.
"""

import numpy as np

from xraypose.render.spectrum import attenuation_at

CT_KEV = 70.0
# Below this there is only noise and streaks, which would otherwise add up to a haze around the body.
_AIR_HU = -950


def _hounsfield(material: str) -> float:
    return 1000 * (attenuation_at(material, CT_KEV) / attenuation_at("water", CT_KEV) - 1)


_SOFT_HU, _BONE_HU = _hounsfield("soft_tissue"), _hounsfield("bone")


def bone_share(hu: np.ndarray) -> np.ndarray:
    """Millimetres of cortical bone per millimetre; above 1 in metal."""
    hu = hu.astype(np.float32)
    return np.fmax(np.minimum((hu - _SOFT_HU) / (_BONE_HU - _SOFT_HU), (hu + 1000) / (_BONE_HU + 1000)), 0)


def soft_tissue_share(hu: np.ndarray) -> np.ndarray:
    """Millimetres of soft tissue per millimetre."""
    hu = hu.astype(np.float32)
    share = np.minimum((hu + 1000) / (_SOFT_HU + 1000), (_BONE_HU - hu) / (_BONE_HU - _SOFT_HU))
    return np.fmax(share, 0) * (hu > _AIR_HU)
