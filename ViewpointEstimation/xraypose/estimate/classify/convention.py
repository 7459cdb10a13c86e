"""Clinics store a frontal film as if facing the patient, so that it looks AP however it was taken."""

from dataclasses import replace

import numpy as np

from xraypose.geometry.metrics import geodesic_degrees
from xraypose.io.classification import Mode

# At these odds, only an answer that was not reliable gives way, and what replaces it is not reliable either.
_ODDS_OF_AP = 4.0
_NEAR_DEGREES = 30.0
_ABOUT_FACE = np.diag([-1.0, -1.0, 1.0])


def leaning_to_ap(modes: tuple[Mode, ...]) -> tuple[Mode, ...]:
    """The same modes, best first, unless the best is PA by little and the next is its AP."""
    if len(modes) < 2:
        return modes
    best, rival, *rest = modes
    from_behind = best.rotation[2, 1] > np.cos(np.radians(_NEAR_DEGREES))
    opposite = geodesic_degrees(best.rotation @ _ABOUT_FACE, rival.rotation) < _NEAR_DEGREES
    favoured = _ODDS_OF_AP * rival.probability
    if not (from_behind and opposite and favoured > best.probability):
        return modes
    scale = (best.probability + rival.probability) / (best.probability + favoured)
    pair = replace(rival, probability=favoured * scale), replace(best, probability=best.probability * scale)
    return tuple(sorted((*pair, *rest), key=lambda mode: -mode.probability))
