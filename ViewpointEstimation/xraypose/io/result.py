"""What the estimator found."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from xraypose.geometry.camera import Camera

Verdict = Literal["reliable", "ambiguous", "failed"]


@dataclass(frozen=True)
class Alternative:
    """Another distinct pose that was considered."""

    camera: Camera
    score: float


@dataclass(frozen=True)
class Uncertainty:
    """Error bars that hold nearly all errors, given that the pose is the right one and the body rigid.

    They are about and along the camera's x, y and z, for the middle of the anatomy in view.
    """

    degrees: tuple[float, ...]
    millimetres: tuple[float, ...]


@dataclass(frozen=True)
class Result:
    """A pose, and how far to believe it."""

    camera: Camera
    verdict: Verdict
    reason: str
    confidence: float
    """0 to 1."""
    score: float
    """The correlation of fine structure between the X-ray and the CT at this pose; at most 1."""
    inverted: bool
    """True if bone is low in the radiograph's pixels."""
    alternatives: tuple[Alternative, ...]
    """Best first."""
    assumed: dict[str, Any]
    """Every value that was guessed or estimated rather than read or given, by name."""
    estimated: tuple[str, ...] = ()
    """The names in `assumed` whose values were fitted to the image with the pose."""
    uncertainty: Uncertainty | None = None

    @property
    def rotation(self) -> np.ndarray:
        return self.camera.rotation

    @property
    def quaternion(self) -> np.ndarray:
        return self.camera.quaternion

    @property
    def source(self) -> np.ndarray:
        return self.camera.source

    @property
    def projection(self) -> np.ndarray:
        return self.camera.projection

    @property
    def mirrored(self) -> bool:
        return self.camera.mirrored
