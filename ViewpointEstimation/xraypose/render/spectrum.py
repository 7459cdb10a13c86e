"""An X-ray tube's spectrum, and how much of it a detector records behind layers of material."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from xraypose.errors import InputError

LOWEST_KVP, HIGHEST_KVP = 40, 150
_KVP_STEP = 5
_SCINTILLATOR_MM = 0.6
# Enough for the logarithm of the signal to be within 1 % of the whole table's, and several times quicker.
_BANDS = 10


@cache
def _table() -> np.ndarray:
    """By energy: each material's attenuation per mm, and each voltage's unfiltered photons."""
    return np.genfromtxt(Path(__file__).parents[1] / "data/physics.csv", delimiter=",", names=True)


def attenuation_at(material: str, kev: float) -> float:
    """Per millimetre, at one energy."""
    table = _table()
    return float(np.exp(np.interp(np.log(kev), np.log(table["kev"]), np.log(table[material]))))


def tube_spectrum(kvp: float, aluminium: float, copper: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """Energies in keV and the share of photons at each, from a tungsten anode behind filters (mm)."""
    if not LOWEST_KVP <= kvp <= HIGHEST_KVP:
        raise InputError(f"kvp must be from {LOWEST_KVP} to {HIGHEST_KVP}, not {kvp}")
    table = _table()
    below = int(min(kvp, HIGHEST_KVP - 1) // _KVP_STEP) * _KVP_STEP
    past = (kvp - below) / _KVP_STEP
    photons = (1 - past) * table[f"kvp{below}"] + past * table[f"kvp{below + _KVP_STEP}"]
    photons *= np.exp(-aluminium * table["aluminium"] - copper * table["copper"])
    return table["kev"].copy(), photons / photons.sum()


class Beam:
    """A tube's spectrum as an energy-integrating caesium iodide detector weighs it."""

    def __init__(self, kvp: float, aluminium: float, copper: float = 0.0) -> None:
        kev, photons = tube_spectrum(kvp, aluminium, copper)
        signal = photons * kev * -np.expm1(-_SCINTILLATOR_MM * _table()["caesium_iodide"])
        bands = np.array_split(np.flatnonzero(signal > 1e-4 * signal.max()), _BANDS)
        self._signal = np.zeros((_BANDS, len(kev)))
        for row, band in zip(self._signal, bands, strict=True):
            row[band] = signal[band]
        self._signal = self._signal[self._signal.any(axis=1)] / self._signal.sum()

    def transmission(self, millimetres: Mapping[str, ArrayLike]) -> np.ndarray:
        """The signal behind the named materials, as a share of the bare beam's; float32."""
        lengths = np.array(np.broadcast_arrays(*millimetres.values()), np.float32)
        weights = self._signal.sum(axis=1)
        mu = self._signal @ np.column_stack([_table()[name] for name in millimetres]) / weights[:, None]
        total = np.zeros(lengths.shape[1:], np.float32)
        for weight, band_mu in zip(weights.astype(np.float32), mu.astype(np.float32), strict=True):
            # The floor keeps clear of denormal numbers, which are slow.
            total += weight * np.exp(np.maximum(np.einsum("m,m...->...", -band_mu, lengths), -60))
        return total
