"""A method is the parts of training that know what a viewpoint is: labels, head, loss and decoder."""

from itertools import combinations_with_replacement
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn

from xraypose.estimate.classify.modes import strongest_modes
from xraypose_training.labels import class_rotations
from xraypose_training.settings import Settings

_WIDTH_PER_GAP = 0.45
_DEGREE = 8


class Method(Protocol):
    def head(self, features: int) -> nn.Module: ...

    def loss(self, outputs: torch.Tensor, quaternions: torch.Tensor) -> torch.Tensor: ...

    def decode(self, outputs: torch.Tensor) -> np.ndarray:
        """One quaternion for each row of the head's output."""

    def description(self) -> dict[str, Any]:
        """What the model file must say for the outputs to be decoded."""


class SmoothHead(nn.Module):
    """Logits that are a polynomial in the class's quaternion.

    Neighbouring classes then learn from each other's images, and more classes add no weights to learn.
    """

    basis: torch.Tensor

    def __init__(self, features: int, quaternions: np.ndarray) -> None:
        super().__init__()
        powers = combinations_with_replacement(range(4), _DEGREE)
        monomials = np.stack([quaternions[:, factors].prod(axis=1) for factors in powers], axis=1)
        basis = np.linalg.qr(monomials).Q.T * np.sqrt(len(quaternions) / monomials.shape[1])
        self.register_buffer("basis", torch.tensor(basis, dtype=torch.float32).contiguous())
        self.coefficients = nn.Linear(features, len(basis))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.coefficients(features) @ self.basis


def geometry_aware_loss(
    logits: torch.Tensor, quaternions: torch.Tensor, classes: torch.Tensor, width_degrees: float
) -> torch.Tensor:
    """Cross entropy against labels exp(-(1 - |q . q_k|) / sigma), scaled to sum to one (thesis eq. 6.23).

    1 - |q . q_k| is an eighth of the squared angle, so they are a Gaussian of this width.
    """
    sigma = np.radians(width_degrees) ** 2 / 4
    closeness = (quaternions / sigma @ classes.T).abs_()
    # The floors keep clear of denormal numbers, which are slow.
    labels = closeness.sub_(closeness.amax(dim=1, keepdim=True)).clamp_(min=-30).softmax(dim=1)
    return nn.functional.cross_entropy(logits, labels)


class QuaternionClassification:
    """The thesis's method: classes on a grid of quaternions, with geometry-aware soft labels."""

    def __init__(self, settings: Settings) -> None:
        rotations, self._gap = class_rotations(settings)
        self._quaternions = rotations.as_quat()
        self._classes = torch.tensor(self._quaternions, dtype=torch.float32)
        self._width = settings.label_width or _WIDTH_PER_GAP * self._gap
        self._radius = max(3.5 * self._width, 1.5 * self._gap)

    def head(self, features: int) -> nn.Module:
        return SmoothHead(features, self._quaternions)

    def loss(self, outputs: torch.Tensor, quaternions: torch.Tensor) -> torch.Tensor:
        self._classes = self._classes.to(outputs.device)
        return geometry_aware_loss(outputs, quaternions, self._classes, self._width)

    def decode(self, outputs: torch.Tensor) -> np.ndarray:
        rows = outputs.softmax(dim=1).cpu().numpy()
        return np.array([strongest_modes(self._quaternions, row, self._radius, 1)[0][0] for row in rows])

    def description(self) -> dict[str, Any]:
        return {"method": "quaternion classes", "classes": self._quaternions, "mode_radius": self._radius}
