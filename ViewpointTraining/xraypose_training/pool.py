"""Views kept on the training device."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import torch

from xraypose_training.views import View

# A network learns a small pool by heart.
POOL_BYTES = 500e6

Views = tuple[torch.Tensor, np.ndarray, np.ndarray, np.ndarray]
"""Each field of `View`, for several."""


def views_within(size_in_bytes: float, side: int) -> int:
    return int(size_in_bytes / 2 / side**2)


class Pool:
    """The latest views. Making one costs as much as learning from several, so each is used many times."""

    def __init__(self, views: Iterator[View], side: int, capacity: int, device: torch.device) -> None:
        self._views, self.device, self.added = views, device, 0
        self._pixels = torch.empty((capacity, side, side), dtype=torch.half, device=device)
        self._geometry = np.empty((capacity, 3, 3)), np.empty(capacity), np.empty(capacity)

    @property
    def size(self) -> int:
        return min(self.added, len(self._pixels))

    def add(self, count: int) -> bool:
        """False if the views ran out."""
        wanted = self.added + count
        for view in islice(self._views, count):
            slot = self.added % len(self._pixels)
            self._pixels[slot] = torch.from_numpy(view.pixels)
            rotations, tangents, shares = self._geometry
            rotations[slot], tangents[slot], shares[slot] = view.rotation, view.tangent, view.anatomy_share
            self.added += 1
        return self.added == wanted

    def close(self) -> None:
        """Keep the present views for good."""
        self._views = iter(())

    def draw(self, count: int, rng: np.random.Generator) -> Views:
        return self._at(rng.integers(self.size, size=count))

    def all(self) -> Views:
        return self._at(np.arange(self.size))

    def _at(self, slots: np.ndarray) -> Views:
        pixels = self._pixels.index_select(0, torch.from_numpy(slots).to(self.device))
        rotations, tangents, anatomy_shares = (column[slots] for column in self._geometry)
        return pixels.float(), rotations, tangents, anatomy_shares
