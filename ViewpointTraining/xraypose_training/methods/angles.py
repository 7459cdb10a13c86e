"""Viewpoints as the C-arm's angles (thesis chapters 4 and 5, and 6.2). The azimuth is the primary angle."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import nn

from xraypose.estimate.classify.decoders import EULER_BINS
from xraypose.geometry.rotations import c_arm_angles, rotation_from_c_arm
from xraypose.io.model_file import Readout
from xraypose_training.methods.labels import class_loss
from xraypose_training.methods.method import POINT_RADIUS, Method
from xraypose_training.settings import Settings
from xraypose_training.source import Batch

USUAL_SIGMA = 4.0


def true_angles(batch: Batch) -> np.ndarray:
    return c_arm_angles(Rotation.from_quat(batch.quaternions.cpu().numpy()))


def degrees_apart(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The short way round."""
    return np.abs((first - second + 180) % 360 - 180)


class EulerClasses(Method):
    """A head of one-degree bins for each angle, and the sum of their losses."""

    bins: tuple[np.ndarray, ...] = EULER_BINS

    def __init__(self, settings: Settings) -> None:
        self._labels, self._sigma = settings.labels, settings.label_width or USUAL_SIGMA
        self._radius, self._best = max(3.5 * self._sigma, POINT_RADIUS), settings.decoder == "best"

    def head(self, features: int) -> nn.Module:
        return nn.Linear(features, sum(map(len, self.bins)))

    def loss(self, outputs: torch.Tensor, batch: Batch) -> torch.Tensor:
        heads, losses = outputs.split([len(bins) for bins in self.bins], dim=1), []
        for logits, bins, truths in zip(heads, self.bins, true_angles(batch).T, strict=False):
            distances = logits.new_tensor(degrees_apart(truths[:, None], bins) / self._sigma)
            losses.append(class_loss(self._labels, logits, distances))
        return torch.stack(losses).sum()

    def readouts(self) -> dict[str, Readout]:
        return {"": Readout("euler classes", None, self._radius, self._best)}


class AzimuthClasses(EulerClasses):
    """The first head alone. Small turns about the other axes do not change its label."""

    bins = EULER_BINS[:1]

    def readouts(self) -> dict[str, Readout]:
        classes = rotation_from_c_arm(np.pad(self.bins[0][:, None], ((0, 0), (0, 2)))).as_quat()
        return {"": Readout("azimuth classes", classes, self._radius, self._best)}


class AzimuthRegression(Method):
    def head(self, features: int) -> nn.Module:
        return nn.Linear(features, 1)

    def loss(self, outputs: torch.Tensor, batch: Batch) -> torch.Tensor:
        """Equation 4.4."""
        return 1 - (outputs[:, 0] - outputs.new_tensor(np.radians(true_angles(batch)[:, 0]))).cos().mean()

    def readouts(self) -> dict[str, Readout]:
        return {"": Readout("azimuth regression", None, POINT_RADIUS)}
