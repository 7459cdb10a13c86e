"""One backbone with a head for each category of object (thesis 7.3.2)."""

import torch
from torch import nn

from xraypose.estimate.classify.decoders import decoder_for
from xraypose.io.model_file import Readout
from xraypose_training.methods.method import Method
from xraypose_training.source import Batch


class _Heads(nn.ModuleList):
    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return torch.cat([head(features) for head in self], dim=1)


class PerCategory(Method):
    """An image teaches only the head of its own category."""

    def __init__(self, methods: dict[str, Method]) -> None:
        self._methods = methods
        self._widths = [decoder_for(readout).width for readout in self.readouts().values()]

    def head(self, features: int) -> nn.Module:
        return _Heads(method.head(features) for method in self._methods.values())

    def loss(self, outputs: torch.Tensor, batch: Batch) -> torch.Tensor:
        parts, total = outputs.split(self._widths, dim=1), outputs.new_zeros(())
        for category, (method, part) in enumerate(zip(self._methods.values(), parts, strict=True)):
            rows = torch.as_tensor(batch.categories == category)
            if rows.any():
                own = Batch(batch.images, batch.quaternions[rows])
                total = total + method.loss(part[rows], own) * rows.float().mean()
        return total

    def readouts(self) -> dict[str, Readout]:
        return {name: method.readouts()[""] for name, method in self._methods.items()}
