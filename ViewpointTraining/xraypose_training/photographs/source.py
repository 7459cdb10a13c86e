"""Batches of photographs, and the method that learns from them."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from xraypose.errors import InputError
from xraypose_training.methods import method_for
from xraypose_training.methods.categories import PerCategory
from xraypose_training.methods.method import Method
from xraypose_training.methods.quaternions import QuaternionClasses
from xraypose_training.photographs.jitter import jittered_poses, warped
from xraypose_training.photographs.pascal3d import Sighting, rotations_of, view_of
from xraypose_training.pool import Pool, Views
from xraypose_training.settings import Settings
from xraypose_training.source import Batch, labelled
from xraypose_training.views import shuffled_for_ever

_JITTERS, _MOST_POSES = 32, 200_000


def pool_of(
    sightings: list[Sighting], side: int, capacity: int, rng: np.random.Generator, device: torch.device
) -> Pool:
    """It is empty until pictures are added. If all of them fit, none is read twice."""
    fits = len(sightings) <= capacity
    views = (view_of(each, side) for each in (sightings if fits else shuffled_for_ever(sightings, rng)))
    return Pool(views, side, min(capacity, len(sightings)), device)


class PhotographSource:
    """`pools` holds the pools of each category: its photographs, and perhaps its synthetic pictures.

    Every category has an equal share of a batch, and so has every pool within it.
    """

    def __init__(self, pools: Sequence[Sequence[Pool]], settings: Settings, rng: np.random.Generator) -> None:
        self._pools = [(category, pool) for category, own in enumerate(pools) for pool in own]
        self._settings, self._rng = settings, rng

    def refresh(self) -> bool:
        return any(self._pools[index][1].add(1) for index in self._rng.permutation(len(self._pools)))

    def batch(self) -> Batch:
        turns = np.resize(self._rng.permutation(len(self._pools)), self._settings.batch_size)
        counts = np.bincount(turns, minlength=len(self._pools))
        drawn = [
            (category, pool.draw(n, self._rng))
            for (category, pool), n in zip(self._pools, counts, strict=True)
        ]
        return batch_of(drawn, self._rng if self._settings.jitter else None)


def batch_of(drawn: Sequence[tuple[int, Views]], jitter: np.random.Generator | None = None) -> Batch:
    """From the views of each category."""
    pictures = torch.cat([views[0] for _, views in drawn])
    rotations = np.concatenate([views[1] for _, views in drawn])
    if jitter:
        tangents = np.concatenate([views[2] for _, views in drawn])
        rotations, new_from_old = jittered_poses(rotations, tangents, jitter)
        pictures = warped(pictures, new_from_old)
    categories = [category for category, views in drawn for _ in views[1]]
    return labelled(pictures, rotations)._replace(categories=torch.tensor(categories, device=pictures.device))


def method_for_categories(sightings: dict[str, list[Sighting]], settings: Settings) -> Method:
    """Each category keeps only the classes in which one of its training images can fall."""
    if settings.method == "nearest-neighbour":
        raise InputError("nearest-neighbour has no head to give each category; choose another method")
    if settings.method != "quaternion-classes":
        return PerCategory({name: method_for(settings) for name in sightings})
    methods: dict[str, Method] = {}
    for name, own in sightings.items():
        rotations = rotations_of(own).as_matrix()
        if settings.jitter:
            rotations = np.tile(rotations, (int(np.clip(_MOST_POSES // len(own), 2, _JITTERS)), 1, 1))
            rotations, _ = jittered_poses(rotations, np.zeros(len(rotations)), np.random.default_rng(0))
        methods[name] = QuaternionClasses(settings, Rotation.from_matrix(rotations).as_quat())
    return PerCategory(methods)
