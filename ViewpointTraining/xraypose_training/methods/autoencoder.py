"""The viewpoint of the training image whose autoencoder code is nearest (thesis 4.3)."""

import numpy as np
import torch
from torch import nn

from xraypose.errors import InputError
from xraypose.io.model_file import Readout
from xraypose_training.methods.method import POINT_RADIUS, Method
from xraypose_training.networks import Network
from xraypose_training.settings import Settings
from xraypose_training.source import Batch, Source

_WIDTHS = (16, 32)
_HALVINGS = len(_WIDTHS)


class Autoencoder(Network):
    """Its backbone is the encoder and its head the decoder. The code is one map, a quarter of the side."""

    library: torch.Tensor
    """The codes of the images among which neighbours are sought."""

    def __init__(self, side: int, head: nn.Module, images: int) -> None:
        narrow, wide = _WIDTHS
        encoder = nn.Sequential(
            *(nn.Conv2d(1, narrow, 4, 2, 1), nn.ReLU(), nn.Conv2d(narrow, wide, 4, 2, 1), nn.ReLU()),
            nn.Conv2d(wide, 1, 3, 1, 1),
        )
        length = (side >> _HALVINGS) ** 2
        super().__init__(side, encoder, length + 1, head)
        self.register_buffer("library", torch.zeros(images, length))

    def encoded(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The images at zero mean and unit variance, and their codes."""
        shapes = self.normalisation(images)[:, :1]
        return shapes, self.backbone(shapes)

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        shapes, maps = self.encoded(images)
        errors = (self.head(maps) - shapes).square().mean(dim=(1, 2, 3))[:, None]
        codes = maps.flatten(1).detach()
        familiarity = self.familiarity(torch.cat([codes, (errors.detach() + 1e-6).log()], dim=1))[:, 0]
        if self.training:
            return errors, familiarity
        # Minus the squared distance, but for a term that is the same for every neighbour.
        nearness = 2 * codes @ self.library.T - self.library.square().sum(dim=1)
        return torch.cat([errors, nearness], dim=1), familiarity


class NearestNeighbour(Method):
    def __init__(self, settings: Settings) -> None:
        if settings.input_size % 2**_HALVINGS:
            raise InputError(f"an autoencoder's input size must be a multiple of {2**_HALVINGS}")
        self._quaternions = np.zeros((settings.classes, 4))

    def network(self, settings: Settings) -> Network:
        return Autoencoder(settings.input_size, self.head(1), len(self._quaternions))

    def head(self, features: int) -> nn.Module:
        narrow, wide = _WIDTHS
        return nn.Sequential(
            *(nn.Conv2d(features, wide, 3, 1, 1), nn.ReLU(), nn.ConvTranspose2d(wide, narrow, 4, 2, 1)),
            *(nn.ReLU(), nn.ConvTranspose2d(narrow, 1, 4, 2, 1)),
        )

    def loss(self, outputs: torch.Tensor, batch: Batch) -> torch.Tensor:
        return outputs[:, 0].mean()

    @torch.no_grad()
    def settle(self, network: Network, source: Source) -> None:
        filled = 0
        while wanted := len(self._quaternions) - filled:
            batch = source.batch()
            count = min(wanted, len(batch.quaternions))
            network.library[filled : filled + count] = network.encoded(batch.images[:count])[1].flatten(1)
            self._quaternions[filled : filled + count] = batch.quaternions[:count].cpu().numpy()
            filled += count

    def readouts(self) -> dict[str, Readout]:
        return {"": Readout("nearest neighbour", self._quaternions, POINT_RADIUS)}
