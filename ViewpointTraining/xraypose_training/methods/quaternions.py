"""Viewpoints as quaternions (thesis 6.3 and 6.4)."""

from itertools import combinations_with_replacement

import numpy as np
import torch
from torch import nn

from xraypose.estimate.classify.class_tree import ClassTree
from xraypose.io.model_file import Readout
from xraypose_training.grids import class_rotations
from xraypose_training.methods.labels import class_loss
from xraypose_training.methods.method import POINT_RADIUS, Method
from xraypose_training.settings import Settings
from xraypose_training.source import Batch

_WIDTH_PER_GAP = 0.45
_DEGREE = 8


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


class QuaternionClasses(Method):
    """Classes on a grid. Given the quaternions that `occur`, those that are nearest to none are dropped."""

    def __init__(self, settings: Settings, occur: np.ndarray | None = None) -> None:
        rotations, gap = class_rotations(settings)
        self._settings, self.classes = settings, rotations.as_quat()
        if occur is not None:
            self.classes = self.classes[np.unique(ClassTree(self.classes).nearest(occur))]
        self._tensor = torch.tensor(self.classes, dtype=torch.float32)
        width = settings.label_width or _WIDTH_PER_GAP * gap
        # 1 - |q . q_k| is an eighth of the squared angle, so the labels are a Gaussian of this width.
        self._sigma = float(np.radians(width) ** 2 / 4)
        self._radius = max(3.5 * width, 1.5 * gap)

    def head(self, features: int) -> nn.Module:
        if self._settings.head == "dense":
            return nn.Linear(features, len(self.classes))
        return SmoothHead(features, self.classes)

    def loss(self, outputs: torch.Tensor, batch: Batch) -> torch.Tensor:
        self._tensor = self._tensor.to(outputs.device)
        # The 1 of 1 - |q . q_k| is the same for every class, and so changes no label.
        distances = (batch.quaternions / self._sigma @ self._tensor.T).abs_().neg_()
        return class_loss(self._settings.labels, outputs, distances)

    def readouts(self) -> dict[str, Readout]:
        return {
            "": Readout("quaternion classes", self.classes, self._radius, self._settings.decoder == "best")
        }


class QuaternionRegression(Method):
    def head(self, features: int) -> nn.Module:
        return nn.Linear(features, 4)

    def loss(self, outputs: torch.Tensor, batch: Batch) -> torch.Tensor:
        """Equation 6.22."""
        return 1 - (nn.functional.normalize(outputs) * batch.quaternions).sum(dim=1).square().mean()

    def readouts(self) -> dict[str, Readout]:
        return {"": Readout("quaternion regression", None, POINT_RADIUS)}
