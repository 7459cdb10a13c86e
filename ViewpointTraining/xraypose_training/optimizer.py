"""Muon (Jordan et al., 2024) for the hidden layers of a new network, and AdamW for the rest."""

from collections.abc import Iterable

import torch

from xraypose_training.networks import Network
from xraypose_training.settings import SMALL_NETWORKS, Settings

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
_MOMENTUM = 0.9
_SMALL_RATE, _PRETRAINED_RATE = 6e-3, 5e-4


class Muon(torch.optim.Optimizer):
    """Steps along the orthogonalised momentum. torch's own Muon takes no convolutions."""

    def __init__(self, weights: Iterable[torch.Tensor], rate: float, precision: torch.dtype) -> None:
        super().__init__(weights, {"lr": rate, "weight_decay": 0.1})
        self._precision = precision

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            for weight in group["params"]:
                if not self.state[weight]:
                    self.state[weight]["momentum"] = torch.zeros_like(weight)
                momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
                # With the inputs last, flattening a channels-last weight copies nothing.
                ahead = weight.grad.lerp(momentum, _MOMENTUM).movedim(1, -1)
                direction = _orthogonalised(ahead.flatten(1).to(self._precision))
                # This scale makes a step as long as AdamW's, so one learning rate serves both.
                length = 0.2 * group["lr"] * max(direction.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(direction.reshape(ahead.shape).movedim(-1, 1), alpha=length)


def _orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


def optimizers_for(network: Network, settings: Settings) -> list[torch.optim.Optimizer]:
    if settings.network not in SMALL_NETWORKS:
        rate = settings.learning_rate or _PRETRAINED_RATE
        heads = [*network.head.parameters(), *network.familiarity.parameters()]
        groups = [{"params": network.backbone.parameters()}, {"params": heads, "lr": 10 * rate}]
        return [torch.optim.AdamW(groups, rate)]
    rate = settings.learning_rate or _SMALL_RATE
    hidden = {weight: None for weight in network.backbone.parameters() if weight.ndim > 1}
    rest = [weight for weight in network.parameters() if weight not in hidden]
    precision = torch.bfloat16 if network.precision == torch.bfloat16 else torch.float32
    return [
        Muon(list(hidden), rate, precision),
        torch.optim.AdamW(rest, 2 * rate, (0.9, 0.98), weight_decay=0),
    ]
