"""How well a network does on images that it does not learn from."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from xraypose_training.method import Method
from xraypose_training.networks import Network
from xraypose_training.source import Batch

_IMAGES_AT_ONCE = 128


class Accuracy(NamedTuple):
    """Of one pass over each whole image. Inference, with its many crops, does better."""

    validation_loss: float
    median_degrees: float
    """The full geodesic angle."""
    within_30_degrees: float


@torch.no_grad()
def validate(network: Network, method: Method, batch: Batch) -> Accuracy:
    network.eval()
    outputs = torch.cat([network(images)[0] for images in batch.images.split(_IMAGES_AT_ONCE)])
    network.train()
    answers, truths = Rotation.from_quat(method.decode(outputs)), Rotation.from_quat(batch.quaternions.cpu())
    errors = np.degrees((answers * truths.inv()).magnitude())
    loss = method.loss(outputs, batch.quaternions).item()
    return Accuracy(loss, float(np.median(errors)), float(np.mean(errors <= 30)))
