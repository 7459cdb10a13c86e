"""From Hounsfield units to attenuation."""

import numpy as np

MU_WATER = 0.0192
"""Per millimetre, near 70 keV."""


def attenuation(hu: np.ndarray) -> np.ndarray:
    """mu_water (1 + HU / 1000) per mm, as float32. Padding below air, and NaN, count as air."""
    mu = hu.astype(np.float32)
    mu += 1000
    mu *= np.float32(MU_WATER / 1000)
    return np.fmax(mu, 0, out=mu)
