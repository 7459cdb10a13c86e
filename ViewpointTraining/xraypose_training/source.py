"""The data source: batches of labelled images, cut from rendered views."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from xraypose_training.anatomy import Anatomy
from xraypose_training.augment import Augmenter
from xraypose_training.pool import POOL_BYTES, Pool, views_within
from xraypose_training.settings import Settings
from xraypose_training.views import MARGIN, endless_views

_FIRST_VIEWS = 192
_VALIDATION_VIEWS = 200
_STRANGER_SHARE = 1 / 16
_VIEWS_PER_OTHER_VIEW = 12


class Batch(NamedTuple):
    images: torch.Tensor
    """Float32 [n, 1, row, column], bone high."""
    quaternions: torch.Tensor
    """Camera from RAS, for the first images. Those after them show something else, and have no viewpoint."""
    categories: torch.Tensor | None = None
    """For photographs, the number of what each shows."""


class Source(Protocol):
    def refresh(self) -> bool:
        """Do a small piece of the slow work, such as rendering one more view. False if there is none."""

    def batch(self) -> Batch: ...


class RenderedSource:
    """Images cut from a `pool`, with a few from `others` and of made-up things for the model to turn down."""

    def __init__(self, pool: Pool, others: Pool | None, settings: Settings, rng: np.random.Generator) -> None:
        self._pool, self._others, self._settings, self._rng = pool, others, settings, rng
        if settings.on_grid:  # these views were rendered with their roll
            settings = replace(settings, views=replace(settings.views, roll=(0, 0)))
        self._augmenter = Augmenter(settings, rng, pool.device)

    def refresh(self) -> bool:
        added = self._pool.add(1)
        if added and self._others and self._pool.added % _VIEWS_PER_OTHER_VIEW == 0:
            self._others.add(1)
        return added

    def batch(self) -> Batch:
        size = self._settings.batch_size
        images, rotations = self._augmenter.cut(*self._pool.draw(size, self._rng))
        if self._settings.plain:
            return labelled(images, rotations)
        strangers = round(size * _STRANGER_SHARE)
        images[-strangers:] = self._augmenter.strangers(images[-strangers:])
        if self._others and (count := strangers // 2):
            images[-count:] = self._augmenter.cut(*self._others.draw(count, self._rng))[0]
        # Borders are given by place in the batch, and must not give the strangers away.
        turn = int(self._rng.integers(size))
        images = self._augmenter.process(images.roll(turn, 0)).roll(-turn, 0)
        return labelled(images, rotations[:-strangers])


def rendered_pool(
    anatomies: Sequence[Anatomy],
    settings: Settings,
    rng: np.random.Generator,
    device: torch.device,
    capacity: int,
    **options: int,
) -> Pool:
    """It is empty until views are added. The options are those of `endless_views`."""
    views = endless_views(anatomies, settings, rng, None if device.type == "cpu" else "torch", **options)
    return Pool(views, round(MARGIN * settings.input_size), capacity, device)


def endless_source(
    anatomies: Sequence[Anatomy],
    others: Sequence[Anatomy],
    settings: Settings,
    rng: np.random.Generator,
    device: torch.device,
) -> RenderedSource:
    """Its views are rendered as training goes."""
    capacity = max(_FIRST_VIEWS, views_within(POOL_BYTES, round(MARGIN * settings.input_size)))
    pool, other_pool = rendered_pool(anatomies, settings, rng, device, capacity), None
    pool.add(_FIRST_VIEWS)
    if others:
        any_part = replace(settings, variety=2, field=(0.35, 1.8))
        other_pool = rendered_pool(others, any_part, rng, device, capacity // 4)
        other_pool.add(_FIRST_VIEWS // 4)
    return RenderedSource(pool, other_pool, settings, rng)


def validation_batch(anatomies: Sequence[Anatomy], settings: Settings, device: torch.device) -> Batch:
    """Always the same views of these very bodies, unprocessed, at any rotation in the range."""
    rng, count = np.random.default_rng([settings.seed, _VALIDATION_VIEWS]), _VALIDATION_VIEWS
    settings = replace(settings, variety=0, standard_views=0, on_grid=False)
    pool = rendered_pool(anatomies, settings, rng, device, count, views_per_body=-(-count // len(anatomies)))
    pool.add(count)
    return labelled(*Augmenter(settings, rng, device, even=True).cut(*pool.draw(2 * count, rng)))


def labelled(images: torch.Tensor, rotations: np.ndarray) -> Batch:
    quaternions = Rotation.from_matrix(rotations).as_quat().astype(np.float32)
    return Batch(images[:, None], torch.from_numpy(quaternions).to(images.device))
