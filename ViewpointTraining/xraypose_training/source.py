"""The data source: batches of labelled images, from views that are rendered as training goes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from xraypose_training.anatomy import Anatomy
from xraypose_training.augment import Augmenter
from xraypose_training.settings import Settings
from xraypose_training.views import MARGIN, View, endless_views

# A network learns a small pool by heart.
_POOL_BYTES = 500e6
_FIRST_VIEWS = 192
_VALIDATION_VIEWS = 200
_STRANGER_SHARE = 1 / 16
_VIEWS_PER_OTHER_VIEW = 12


class Batch(NamedTuple):
    images: torch.Tensor
    """Float32 [n, 1, row, column], bone high."""
    quaternions: torch.Tensor
    """Camera from RAS, for the first images. Those after them show something else, and have no viewpoint."""


class Source(Protocol):
    def refresh(self) -> None:
        """Do a small piece of the slow work, such as rendering one more view."""

    def batch(self) -> Batch: ...


class _Pool:
    """The latest views. Rendering one costs as much as learning from several, so each is used many times."""

    def __init__(self, views: Iterator[View], side: int, capacity: int, device: torch.device) -> None:
        self._views = views
        self._pixels = torch.empty((capacity, side, side), dtype=torch.half, device=device)
        self._geometry = np.empty((capacity, 3, 3)), np.empty(capacity), np.empty(capacity)
        self.rendered = 0

    def add(self, count: int) -> None:
        for view in islice(self._views, count):
            slot = self.rendered % len(self._pixels)
            self._pixels[slot] = torch.from_numpy(view.pixels)
            rotations, tangents, shares = self._geometry
            rotations[slot], tangents[slot], shares[slot] = view.rotation, view.tangent, view.anatomy_share
            self.rendered += 1

    def draw(
        self, count: int, rng: np.random.Generator
    ) -> tuple[torch.Tensor, np.ndarray, np.ndarray, np.ndarray]:
        """Each field of `View`, for `count` of them."""
        slots = rng.integers(min(self.rendered, len(self._pixels)), size=count)
        pixels = self._pixels.index_select(0, torch.from_numpy(slots).to(self._pixels.device))
        rotations, tangents, anatomy_shares = (column[slots] for column in self._geometry)
        return pixels.float(), rotations, tangents, anatomy_shares


class RenderedSource:
    """Views of `anatomies`, with a few of `others` and of made-up things for the model to turn down."""

    def __init__(
        self,
        anatomies: Sequence[Anatomy],
        others: Sequence[Anatomy],
        settings: Settings,
        rng: np.random.Generator,
        device: torch.device,
    ) -> None:
        self._rng, self._batch_size = rng, settings.batch_size
        self._augmenter = Augmenter(settings, rng, device)
        side = round(MARGIN * settings.input_size)
        capacity = max(_FIRST_VIEWS, int(_POOL_BYTES / 2 / side**2))
        backend = _backend(device)
        self._pool = _Pool(endless_views(anatomies, settings, rng, backend), side, capacity, device)
        self._pool.add(_FIRST_VIEWS)
        self._others = None
        if others:
            any_part = replace(settings, variety=2, field=(0.35, 1.8))
            self._others = _Pool(endless_views(others, any_part, rng, backend), side, capacity // 4, device)
            self._others.add(_FIRST_VIEWS // 4)

    def refresh(self) -> None:
        self._pool.add(1)
        if self._others and self._pool.rendered % _VIEWS_PER_OTHER_VIEW == 0:
            self._others.add(1)

    def batch(self) -> Batch:
        images, rotations = self._augmenter.cut(*self._pool.draw(self._batch_size, self._rng))
        strangers = round(self._batch_size * _STRANGER_SHARE)
        images[-strangers:] = self._augmenter.strangers(images[-strangers:])
        if self._others and (count := strangers // 2):
            images[-count:] = self._augmenter.cut(*self._others.draw(count, self._rng))[0]
        # Borders are given by place in the batch, and must not give the strangers away.
        turn = int(self._rng.integers(self._batch_size))
        images = self._augmenter.process(images.roll(turn, 0)).roll(-turn, 0)
        return _labelled(images, rotations[:-strangers])


def validation_batch(anatomies: Sequence[Anatomy], settings: Settings, device: torch.device) -> Batch:
    """Always the same views of these very bodies, unprocessed."""
    rng = np.random.default_rng([settings.seed, _VALIDATION_VIEWS])
    settings = replace(settings, variety=0, standard_views=0)
    views = endless_views(anatomies, settings, rng, _backend(device), -(-_VALIDATION_VIEWS // len(anatomies)))
    pool = _Pool(views, round(MARGIN * settings.input_size), _VALIDATION_VIEWS, device)
    pool.add(_VALIDATION_VIEWS)
    images, rotations = Augmenter(settings, rng, device, even=True).cut(
        *pool.draw(2 * _VALIDATION_VIEWS, rng)
    )
    return _labelled(images, rotations)


def _labelled(images: torch.Tensor, rotations: np.ndarray) -> Batch:
    quaternions = Rotation.from_matrix(rotations).as_quat().astype(np.float32)
    return Batch(images[:, None], torch.from_numpy(quaternions).to(images.device))


def _backend(device: torch.device) -> str | None:
    return None if device.type == "cpu" else "torch"
