"""The processing that turns a detector's reading into the picture a clinic shows."""

import numpy as np

from xraypose.blur import blur
from xraypose.render.simulator_settings import SimulatorSettings

_EDGE_MM, _DETAIL_MM, _COARSE_MM = 1.2, 6.0, 30.0
_WINDOW_SHARES = (0.05, 0.995)
_WINDOW_MARGIN = 0.15
# In units of log signal. It keeps an empty field from being stretched into pure noise.
_NARROWEST_WINDOW = 0.5


def displayed(
    photons: np.ndarray,
    anatomy: np.ndarray,
    pixel_spacing: tuple[float, float],
    settings: SimulatorSettings,
) -> np.ndarray:
    """Float32 from 0 to 1, bone high. The window is set on the pixels where `anatomy` is true."""
    image = -np.log(np.maximum(photons, 1))
    # Held near the anatomy's range, bare beam and blades cast no wide halo.
    tame = image.clip(*_window(image, anatomy))
    image += np.float32(settings.edge_enhancement) * (tame - blur(tame, _EDGE_MM, pixel_spacing))
    image += np.float32(settings.detail) * (tame - blur(tame, _DETAIL_MM, pixel_spacing))
    image -= np.float32(settings.equalisation) * blur(tame, _COARSE_MM, pixel_spacing)
    low, high = _window(image, anatomy)
    image = ((image - low) / (high - low)).clip(0, 1)
    if settings.contrast < 0.01:
        return image
    steepness = np.float32(settings.contrast)
    middle = np.float32(_quantiles(image, anatomy, (0.5,))[0] + 0.5 - settings.brightness)
    black, white = np.tanh(steepness / 2 * (np.array([0, 1], np.float32) - middle))
    return ((np.tanh(steepness / 2 * (image - middle)) - black) / (white - black)).clip(0, 1)


def _quantiles(image: np.ndarray, anatomy: np.ndarray, shares: tuple[float, ...]) -> list[float]:
    """Of a sample of the anatomy. Sorting it is several times as quick as `np.quantile`."""
    values = image[anatomy]
    values = np.sort(values[:: 1 + len(values) // 10_000])
    return np.interp(np.multiply(shares, len(values) - 1), np.arange(len(values)), values).tolist()


def _window(image: np.ndarray, anatomy: np.ndarray) -> tuple[float, float]:
    low, high = _quantiles(image, anatomy, _WINDOW_SHARES)
    margin = max(_WINDOW_MARGIN * (high - low), (_NARROWEST_WINDOW - (high - low)) / 2)
    return low - margin, high + margin
