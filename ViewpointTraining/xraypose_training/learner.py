"""A method's network with its optimizers, and how well it does."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from xraypose.estimate.classify.decoders import decoder_for
from xraypose_training.hardware import Hardware
from xraypose_training.methods.method import Method
from xraypose_training.optimizer import optimizers_for
from xraypose_training.settings import Settings
from xraypose_training.source import Batch

_IMAGES_AT_ONCE = 128


class Accuracy(NamedTuple):
    """Of one pass over each whole image. Inference, with its many crops, does better."""

    validation_loss: float
    median_degrees: float
    """The full geodesic angle."""
    within_30_degrees: float


class Learner:
    def __init__(self, method: Method, settings: Settings, hardware: Hardware) -> None:
        torch.manual_seed(settings.seed)
        self.method, self.network = method, method.network(settings)
        self.network.to(hardware.device, memory_format=torch.channels_last)
        self.network.precision = hardware.precision
        self.optimizers = optimizers_for(self.network, settings)

    @torch.no_grad()
    def outputs(self, images: torch.Tensor) -> torch.Tensor:
        self.network.eval()
        outputs = torch.cat([self.network(some)[0] for some in images.split(_IMAGES_AT_ONCE)])
        self.network.train()
        return outputs

    def answers(self, outputs: torch.Tensor, batch: Batch, best_class: bool | None = None) -> np.ndarray:
        """A quaternion for each image, read as `classify` reads it, unless `best_class` says otherwise."""
        answers, start = np.empty((len(outputs), 4)), 0
        for category, readout in enumerate(self.method.readouts().values()):
            decoder = decoder_for(readout if best_class is None else replace(readout, best_class=best_class))
            rows = slice(None) if batch.categories is None else (batch.categories == category).cpu().numpy()
            if len(part := outputs.cpu().numpy()[rows, start : start + decoder.width]):
                answers[rows] = decoder.answers(part)[0]
            start += decoder.width
        return answers

    def accuracy(self, batch: Batch) -> Accuracy:
        outputs = self.outputs(batch.images)
        errors = degrees_off(self.answers(outputs, batch), batch)
        loss = self.method.loss(outputs, batch).item()
        return Accuracy(loss, float(np.median(errors)), float(np.mean(errors <= 30)))


def degrees_off(answers: np.ndarray, batch: Batch) -> np.ndarray:
    truths = Rotation.from_quat(batch.quaternions.cpu().numpy())
    return np.degrees((Rotation.from_quat(answers) * truths.inv()).magnitude())
