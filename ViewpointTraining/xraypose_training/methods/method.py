"""A method is the parts of training that know what a viewpoint is."""

from abc import ABC, abstractmethod

import torch
from torch import nn

from xraypose.io.model_file import Readout
from xraypose_training.networks import Network, backbone
from xraypose_training.settings import Settings
from xraypose_training.source import Batch, Source

POINT_RADIUS = 15.0
"""Degrees within which two answers count as one, for a method that gives no probabilities."""


class Method(ABC):
    def network(self, settings: Settings) -> Network:
        body, features = backbone(settings.network, settings.input_size)
        return Network(settings.input_size, body, features, self.head(features))

    @abstractmethod
    def head(self, features: int) -> nn.Module: ...

    @abstractmethod
    def loss(self, outputs: torch.Tensor, batch: Batch) -> torch.Tensor:
        """`outputs` has a row for each of the batch's quaternions."""

    def settle(self, network: Network, source: Source) -> None:  # noqa: B027 (most have nothing to do)
        """Make a network that has learnt some more ready to answer."""

    @abstractmethod
    def readouts(self) -> dict[str, Readout]:
        """What the model file must say for the outputs to be decoded, by category."""
