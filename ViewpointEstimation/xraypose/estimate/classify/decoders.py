"""From a network's outputs to rotations, for each method. Training measures itself with these too."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import softmax

from xraypose.estimate.classify.modes import strongest_modes
from xraypose.geometry.rotations import rotation_from_c_arm
from xraypose.geometry.samplers import even_rotations
from xraypose.io.model_file import Readout

EULER_BINS = (np.arange(360.0), np.arange(180) - 89.5, np.arange(360.0))
"""The middles of the bins of the primary, secondary and roll angles, in the order of the outputs."""

_LEAST_VOTE = 3e-3
_SHOWN_CLASSES = 4608


class Votes(NamedTuple):
    """Rotations that images speak for. The weights of one image add up to at most 1."""

    rows: np.ndarray
    quaternions: np.ndarray
    weights: np.ndarray


class Decoder(ABC):
    """Outputs have a row for each image."""

    def __init__(self, readout: Readout) -> None:
        self.readout = readout
        self.assumed = {"secondary_angle": 0.0, "roll_angle": 0.0} if "azimuth" in readout.method else {}

    @cached_property
    def classes(self) -> np.ndarray:
        """The quaternions on which probabilities are shown."""
        return (
            even_rotations(_SHOWN_CLASSES).as_quat() if self.readout.classes is None else self.readout.classes
        )

    @property
    @abstractmethod
    def width(self) -> int:
        """The length of a row."""

    @abstractmethod
    def answers(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A quaternion for each row, and the probability near it, which is 1 if the method gives none."""

    def votes(self, outputs: np.ndarray) -> Votes:
        return Votes(np.arange(len(outputs)), *self.answers(outputs))

    def entropies(self, outputs: np.ndarray) -> np.ndarray:
        return np.zeros(len(outputs))


class ClassDecoder(Decoder):
    """A logit for each class."""

    @property
    def width(self) -> int:
        return len(self.classes)

    def answers(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities, radius = _probabilities(outputs), self.readout.mode_radius
        if self.readout.best_class:
            best = self.classes[outputs.argmax(axis=1)]
            near = np.abs(best @ self.classes.T) > np.cos(np.radians(min(1.5 * radius, 180)) / 2)
            return best, probabilities.sum(axis=1, where=near)
        modes = [strongest_modes(self.classes, row, radius, 1)[0] for row in probabilities]
        return np.array([quaternion for quaternion, _ in modes]), np.array([weight for _, weight in modes])

    def votes(self, outputs: np.ndarray) -> Votes:
        if self.readout.best_class:
            return super().votes(outputs)
        probabilities = _probabilities(outputs)
        rows, labels = np.nonzero(probabilities > _LEAST_VOTE * probabilities.max(axis=1, keepdims=True))
        return Votes(rows, self.classes[labels], probabilities[rows, labels])

    def entropies(self, outputs: np.ndarray) -> np.ndarray:
        return _entropies(outputs)


class EulerDecoder(Decoder):
    """A logit for each of `EULER_BINS`."""

    width = sum(map(len, EULER_BINS))

    def answers(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        angles, weights = self.angles(outputs)
        return rotation_from_c_arm(angles).as_quat(), weights.prod(axis=1)

    def angles(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's three angles, and the probability near each."""
        angles, weights = [], []
        for bins, logits in zip(EULER_BINS, self._heads(outputs), strict=True):
            best = bins[logits.argmax(axis=1)]
            offsets = (bins - best[:, None] + 180) % 360 - 180
            near = _probabilities(logits) * (np.abs(offsets) <= self.readout.mode_radius)
            weights.append(near.sum(axis=1))
            angles.append(
                best if self.readout.best_class else best + (near * offsets).sum(axis=1) / weights[-1]
            )
        return np.transpose(angles), np.transpose(weights)

    def entropies(self, outputs: np.ndarray) -> np.ndarray:
        return np.sum([_entropies(logits) for logits in self._heads(outputs)], axis=0)

    def _heads(self, outputs: np.ndarray) -> list[np.ndarray]:
        return np.split(outputs, np.cumsum([len(bins) for bins in EULER_BINS[:-1]]), axis=1)


class QuaternionDecoder(Decoder):
    """A quaternion of any length."""

    width = 4

    def answers(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return Rotation.from_quat(outputs).as_quat(), np.ones(len(outputs))


class AzimuthDecoder(Decoder):
    """The primary angle, in radians."""

    width = 1

    def answers(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        angles = np.pad(np.degrees(outputs), ((0, 0), (0, 2)))
        return rotation_from_c_arm(angles).as_quat(), np.ones(len(outputs))


class NeighbourDecoder(Decoder):
    """An autoencoder's mean squared error, then how near its code is to that of each training image."""

    @property
    def width(self) -> int:
        return 1 + len(self.classes)

    def answers(self, outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.classes[outputs[:, 1:].argmax(axis=1)], np.ones(len(outputs))

    @staticmethod
    def reconstruction_errors(outputs: np.ndarray) -> np.ndarray:
        return outputs[:, 0]


_DECODERS: dict[str, type[Decoder]] = {
    "quaternion classes": ClassDecoder,
    "azimuth classes": ClassDecoder,
    "euler classes": EulerDecoder,
    "quaternion regression": QuaternionDecoder,
    "azimuth regression": AzimuthDecoder,
    "nearest neighbour": NeighbourDecoder,
}


def decoder_for(readout: Readout) -> Decoder:
    return _DECODERS[readout.method](readout)


def _probabilities(logits: np.ndarray) -> np.ndarray:
    return softmax(np.maximum(logits - logits.max(axis=1, keepdims=True), -40), axis=1)


def _entropies(logits: np.ndarray) -> np.ndarray:
    probabilities = _probabilities(logits)
    return -(probabilities * np.log(probabilities)).sum(axis=1)
