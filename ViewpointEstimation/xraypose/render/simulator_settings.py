"""How a simulated radiograph is exposed and shown."""

from dataclasses import dataclass, fields, replace

import numpy as np

from xraypose.errors import InputError
from xraypose.render.collimator import Collimator

_MOST_INSTRUMENTS = 1000


@dataclass(frozen=True)
class SimulatorSettings:
    """The defaults give a plain, well-exposed radiograph. Lengths are millimetres at the detector."""

    kvp: float = 90.0
    """Tube voltage, from 40 to 150."""
    aluminium: float = 3.0
    """Filtration, in mm."""
    copper: float = 0.0
    """Filtration, in mm."""
    scatter: float = 0.3
    """Scatter over primary behind a wide 20 cm slab of water: about 0.3 with a grid, and 3 without."""
    photons: float = 50_000.0
    """Detected per square millimetre behind the patient, as an automatic exposure control keeps it."""
    electronic_noise: float = 3.0
    """Its standard deviation, in photons per pixel."""
    detector_blur: float = 0.2
    """The standard deviation of the light's spread in the scintillator."""
    equalisation: float = 0.5
    """The share of coarse contrast that processing removes, from 0 to 1."""
    detail: float = 1.0
    """The gain added to structures the size of ribs and vessels."""
    edge_enhancement: float = 1.5
    """The gain added to the finest structures."""
    contrast: float = 3.0
    """The steepness of the S-shaped tone curve; 0 is a straight line."""
    brightness: float = 0.5
    """From 0 to 1. At 0.5 the tone curve is steepest at the anatomy's median."""
    collimator: Collimator | None = None
    black_border: bool = False
    """Whether the collimator's shadow, which is white, is blacked out."""
    wires: int = 0
    tools: int = 0
    markers: int = 0

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self) if field.name != "collimator"):
            value, limit = getattr(self, name), 1 if name in ("equalisation", "brightness") else 1e12
            if not 0 <= value <= limit:
                raise InputError(f"{name} must be from 0 to {limit:g}, not {value}")
        for name in ("wires", "tools", "markers"):
            if not isinstance(count := getattr(self, name), int | np.integer) or count > _MOST_INSTRUMENTS:
                raise InputError(f"{name} must be a whole number up to {_MOST_INSTRUMENTS}, not {count}")
        if self.photons == 0:
            raise InputError("photons must be more than 0")

    @classmethod
    def random(cls, rng: np.random.Generator, clutter: float = 0.5) -> "SimulatorSettings":
        """Anything from a fluoroscopy frame to a processed chest film.

        `clutter` is the chance of collimation and instruments.
        """
        settings = cls(
            kvp=rng.uniform(60, 125),
            aluminium=rng.uniform(2.5, 4.5),
            copper=float(rng.choice([0, 0, 0.1, 0.3])),
            scatter=_log_uniform(rng, 0.15, 2.0),
            photons=_log_uniform(rng, 1500, 100_000),
            electronic_noise=rng.uniform(1, 5),
            detector_blur=rng.uniform(0.1, 0.6),
            equalisation=rng.uniform(0.1, 0.7),
            detail=rng.uniform(0, 2),
            edge_enhancement=rng.uniform(0, 2.5),
            contrast=rng.uniform(1, 5),
            brightness=rng.uniform(0.35, 0.65),
        )
        if rng.random() >= clutter:
            return settings
        return replace(
            settings,
            collimator=Collimator.random(rng),
            black_border=rng.random() < 0.5,
            wires=int(rng.integers(1, 4)),
            tools=int(rng.integers(0, 3)),
            markers=int(rng.integers(0, 4)),
        )


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()
