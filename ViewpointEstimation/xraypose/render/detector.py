"""From the primary beam to what a flat panel records: scatter, exposure and noise."""

import numpy as np

from xraypose.blur import blur
from xraypose.render.simulator_settings import SimulatorSettings

_SCATTER_SIGMA_MM = 55.0
# Above this many photons a normal distribution stands in for Poisson's, at a fifth of the cost.
_MANY_PHOTONS = 100


def scattered(primary: np.ndarray, opening: np.ndarray, pixel_spacing: tuple[float, float]) -> np.ndarray:
    """The scatter from the transmission `primary`, to a factor.

    Each ray that the collimator lets by scatters in proportion to the matter it meets and the signal that
    survives, and spreads that widely, under the blades too.
    """
    # A wide blur is enlarged by cubics, which can dip below zero.
    return blur(opening * primary * -np.log(primary), _SCATTER_SIGMA_MM, pixel_spacing).clip(min=0)


def recorded(
    expected: np.ndarray,
    pixel_spacing: tuple[float, float],
    settings: SimulatorSettings,
    rng: np.random.Generator,
) -> np.ndarray:
    """One noisy reading of `expected` photons per pixel; float32."""
    photons = expected + np.sqrt(expected) * rng.standard_normal(expected.shape, np.float32)
    few = expected < _MANY_PHOTONS
    photons[few] = rng.poisson(expected[few])
    light = blur(photons, settings.detector_blur, pixel_spacing)
    return light + np.float32(settings.electronic_noise) * rng.standard_normal(expected.shape, np.float32)
