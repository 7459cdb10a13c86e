"""What a classifier found, and the same as JSON."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.geometry.rotations import CArmAngles, c_arm_from_rotation
from xraypose.io.result import Verdict
from xraypose.io.result_files import FORMAT


@dataclass(frozen=True, eq=False)
class Mode:
    """One distinct viewpoint."""

    rotation: np.ndarray
    """Camera from the patient's RAS: 3x3, determinant +1."""
    probability: float
    mirrored: bool
    """Whether the image was read as mirrored. The opposite view, read the other way, looks the same."""

    @property
    def quaternion(self) -> np.ndarray:
        return Rotation.from_matrix(self.rotation).as_quat(canonical=True)

    @property
    def c_arm_angles(self) -> CArmAngles:
        return c_arm_from_rotation(Rotation.from_matrix(self.rotation))


@dataclass(frozen=True, eq=False)
class Classification:
    """A viewpoint with no position, and how far to believe it."""

    modes: tuple[Mode, ...]
    """Best first; never empty."""
    probabilities: np.ndarray
    """One for every class; they add up to 1."""
    quaternions: np.ndarray
    """The classes (n, 4), camera from RAS."""
    verdict: Verdict
    reason: str
    confidence: float
    """The best mode's probability times `familiarity`; at most 0.5 if the model or the header rules out
    "reliable"."""
    familiarity: float
    """From 0 to 1: how much the image looks like the anatomy that the model was trained on."""
    inverted: bool
    """True if bone is low in the radiograph's pixels."""
    image_size: tuple[int, int]
    pixel_spacing: tuple[float, float]
    assumed: dict[str, Any]
    model: str
    """The start of its file's checksum."""

    @property
    def rotation(self) -> np.ndarray:
        return self.modes[0].rotation

    @property
    def quaternion(self) -> np.ndarray:
        return self.modes[0].quaternion

    @property
    def mirrored(self) -> bool:
        return self.modes[0].mirrored


def classification_to_json(classification: Classification) -> dict[str, Any]:
    best, *others = map(_mode_to_json, classification.modes)
    return {
        "format": FORMAT,
        "verdict": classification.verdict,
        "reason": classification.reason,
        "confidence": classification.confidence,
        "familiarity": classification.familiarity,
        **best,
        "image_size": list(classification.image_size),
        "pixel_spacing": list(classification.pixel_spacing),
        "inverted": classification.inverted,
        "assumed": {name: np.asarray(value).tolist() for name, value in classification.assumed.items()},
        "alternatives": others,
        "model": classification.model,
    }


def _mode_to_json(mode: Mode) -> dict[str, Any]:
    return {
        "probability": mode.probability,
        "rotation": mode.rotation.tolist(),
        "quaternion": mode.quaternion.tolist(),
        "mirrored": mode.mirrored,
        "c_arm_angles": mode.c_arm_angles._asdict(),
    }
