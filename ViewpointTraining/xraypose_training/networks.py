"""Networks: a fixed normalisation, a backbone that finds features, and heads that read them."""

import torch
from torch import nn

from xraypose.errors import InputError
from xraypose_training.settings import SMALL_NETWORKS

_FEATURES = 384


def blur_matrix(side: int, sigma: float) -> torch.Tensor:
    """`matrix @ image @ matrix.T` is a Gaussian blur; for small images, the quickest there is."""
    line = torch.arange(side)
    distances = (line[:, None] - line).abs() / float(sigma)
    # Cutting the tails keeps clear of denormal numbers, which are slow.
    weights = torch.exp(-(distances**2) / 2) * (distances < 4)
    return weights / weights.sum(dim=1, keepdim=True)


class Normalisation(nn.Module):
    """From any brightness and contrast to two channels: the whole image's shape, and its local structure."""

    fine: torch.Tensor
    wide: torch.Tensor

    def __init__(self, side: int) -> None:
        super().__init__()
        self.register_buffer("fine", blur_matrix(side, side / 32))
        self.register_buffer("wide", blur_matrix(side, side / 24))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        shape = images - images.mean(dim=(2, 3), keepdim=True)
        shape = shape * shape.square().mean(dim=(2, 3), keepdim=True).clamp(min=1e-8).rsqrt()
        detail = shape - self.fine @ shape @ self.fine.T
        structure = detail * (self.wide @ detail.square() @ self.wide.T + 1e-3).rsqrt()
        return torch.stack([shape[:, 0], structure[:, 0]], dim=3).permute(0, 3, 1, 2)


def _convolution(inputs: int, outputs: int, size: int, stride: int) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Residual(nn.Sequential):
    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features + super().forward(features)


def _small_backbone(scales: tuple[tuple[int, int], ...], side: int) -> nn.Sequential:
    """It ends by flattening, not pooling: where things lie in the image is much of the answer."""
    layers: list[nn.Module] = []
    inputs = 2
    for outputs, residuals in scales:
        layers.append(_convolution(inputs, outputs, *((3, 2) if layers else (8, 4))))
        layers += [_Residual(_convolution(outputs, outputs, 3, 1)) for _ in range(residuals)]
        inputs = outputs
    with torch.no_grad():
        count = nn.Sequential(*layers).eval()(torch.zeros(1, 2, side, side)).numel()
    for inputs in (count, _FEATURES):
        layers += [
            nn.Flatten(),
            nn.Linear(inputs, _FEATURES, bias=False),
            nn.BatchNorm1d(_FEATURES),
            nn.ReLU(),
        ]
    return nn.Sequential(*layers).train()


def _pretrained_backbone(name: str, side: int) -> nn.Module:
    try:
        import timm
    except ImportError:
        raise InputError(
            f"{name!r} is not {' or '.join(SMALL_NETWORKS)}, and other networks need timm: "
            'install the extra "backbones"'
        ) from None
    if not timm.is_model(name):
        raise InputError(f"timm has no network called {name!r}")
    try:
        return timm.create_model(name, pretrained=True, num_classes=0, in_chans=2)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"the weights of {name} could not be fetched: {str(error).splitlines()[0]}"
        ) from error


def backbone(name: str, side: int) -> tuple[nn.Module, int]:
    """The network of that name for images of `side` pixels, and the number of features it gives."""
    if name in SMALL_NETWORKS:
        return _small_backbone(SMALL_NETWORKS[name], side), _FEATURES
    network = _pretrained_backbone(name, side)
    try:
        with torch.no_grad():
            features = network.eval()(torch.zeros(1, 2, side, side)).shape[1]
    except (RuntimeError, AssertionError) as error:
        usual = network.pretrained_cfg["input_size"][-1]
        raise InputError(f"{name} cannot take images of {side} pixels; its own size is {usual}") from error
    return network.train(), features


class Network(nn.Module):
    """From images [n, 1, row, column] to the head's output, and the logit of each being the right anatomy."""

    def __init__(self, side: int, backbone: nn.Module, features: int, head: nn.Module) -> None:
        super().__init__()
        self.normalisation, self.backbone, self.head = Normalisation(side), backbone, head
        self.familiarity = nn.Linear(features, 1)
        self.precision: torch.dtype | None = None
        """The backbone's, if less than float32. The heads' logits need all of theirs."""

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        images = self.normalisation(images)
        if self.precision:
            with torch.autocast(images.device.type, self.precision):
                features = self.backbone(images).float()
        else:
            features = self.backbone(images)
        return self.head(features), self.familiarity(features)[:, 0]
