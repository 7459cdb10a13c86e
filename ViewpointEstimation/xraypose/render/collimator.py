"""The blades or iris that limit the beam."""

from dataclasses import dataclass

import numpy as np

from xraypose.errors import InputError


@dataclass(frozen=True)
class Collimator:
    """An opening as it falls on the detector. Pairs are (across, down), as shares of the image's sides."""

    size: tuple[float, float] = (0.85, 0.85)
    """A round opening's diameter is the shorter of the two."""
    offset: tuple[float, float] = (0.0, 0.0)
    """From the middle of the image."""
    turn: float = 0.0
    """Degrees, clockwise on the screen."""
    round: bool = False
    penumbra: float = 3.0
    """The width of the edge, in mm."""

    def __post_init__(self) -> None:
        numbers = np.array([*self.size, self.penumbra, *self.offset, self.turn])
        if not (np.isfinite(numbers).all() and numbers[:3].min() > 0):
            raise InputError(
                f"a collimator needs finite numbers, and a positive size and penumbra, not {self}"
            )

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Collimator":
        is_round = rng.random() < 0.3
        across, down = rng.uniform(0.9 if is_round else 0.72, 1.02, 2).tolist()
        right, lower = rng.uniform(-0.04, 0.04, 2).tolist()
        turn = rng.uniform(-25, 25) if rng.random() < 0.4 else 0.0
        return cls((across, down), (right, lower), turn, is_round, rng.uniform(1, 6))

    def opening(self, image_size: tuple[int, int], pixel_spacing: tuple[float, float]) -> np.ndarray:
        """The share of the beam that reaches each pixel; float32 [row, column]."""
        x, y = (
            (np.arange(count, dtype=np.float32) - (count - 1) / 2 - offset * count) * spacing
            for count, spacing, offset in zip(image_size, pixel_spacing, self.offset, strict=True)
        )
        y = y[:, None]
        half_width, half_height = (np.multiply(image_size, pixel_spacing) * self.size / 2).tolist()
        if self.round:
            inside = min(half_width, half_height) - np.sqrt(x**2 + y**2)
        else:
            cos, sin = float(np.cos(np.radians(self.turn))), float(np.sin(np.radians(self.turn)))
            inside = np.minimum(
                half_width - np.abs(cos * x + sin * y), half_height - np.abs(cos * y - sin * x)
            )
        return np.clip(0.5 + inside / max(self.penumbra, *pixel_spacing), 0, 1)
