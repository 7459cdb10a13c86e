"""The loss of every classifier: cross entropy against labels that are spread round the truth."""

import torch
from torch import nn

_SOFT_WEIGHTS = (0.2, *[0.1] * 8)


def class_loss(kind: str, logits: torch.Tensor, distances: torch.Tensor) -> torch.Tensor:
    """`distances`, from the truth to each class and in units of sigma, are overwritten."""
    if kind == "hard":
        return nn.functional.cross_entropy(logits, distances.argmin(dim=1))
    if kind == "soft":  # thesis 5.1.1
        nearest = distances.topk(min(len(_SOFT_WEIGHTS), distances.shape[1]), largest=False).indices
        weights = logits.new_tensor(_SOFT_WEIGHTS[: nearest.shape[1]])
        return -(logits.log_softmax(dim=1).gather(1, nearest) @ weights).mean()
    # Equations 5.2 and 6.23, scaled to sum to one. The floor keeps clear of denormal numbers, which are slow.
    labels = distances.sub_(distances.amin(dim=1, keepdim=True)).clamp_(max=30).neg_().softmax(dim=1)
    return nn.functional.cross_entropy(logits, labels)
