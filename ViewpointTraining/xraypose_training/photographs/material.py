"""What `fit` learns from when it is given a PASCAL3D+ folder."""

import hashlib
from dataclasses import replace

import numpy as np
import torch

from xraypose.errors import InputError
from xraypose_training.job import Job
from xraypose_training.material import Contents, Status
from xraypose_training.methods.method import Method
from xraypose_training.photographs.pascal3d import Sighting, read_sightings, read_synthetic
from xraypose_training.photographs.source import PhotographSource, batch_of, method_for_categories, pool_of
from xraypose_training.pool import POOL_BYTES, Pool, views_within
from xraypose_training.settings import Settings
from xraypose_training.source import Batch, Source

_FEWEST_IN_A_POOL = 200
_VALIDATION_OBJECTS = 600


class PhotographMaterial:
    """Whole pictures of the training set are held out for validation. The test set is never read."""

    def __init__(self, job: Job, settings: Settings, status: Status) -> None:
        if len(job.cts) != 1 or job.validation_cts or job.other_cts:
            raise InputError("with categories, give one PASCAL3D+ folder and no CT")
        self._settings, self._status = replace(settings, plain=True), status
        self._training: dict[str, list[list[Sighting]]] = {}
        self._held_out: list[list[Sighting]] = []
        for category in dict.fromkeys(job.categories):
            status(f"Reading the annotations of {category!r}")
            sightings = read_sightings(job.cts[0], category, lambda: status(None), test=False)
            # A picture may be under several categories, so its name alone decides its side.
            held_out = {each for each in sightings if self._lot(each) < settings.validation_share}
            if len(held_out) == len(sightings):
                raise InputError(f"there are too few pictures of {category!r} to hold some out")
            self._training[category] = [[each for each in sightings if each not in held_out]]
            self._held_out.append([each for each in sightings if each in held_out])
            if job.synthetic:
                self._training[category].append(read_synthetic(job.synthetic, category))

    def _lot(self, sighting: Sighting) -> float:
        return int(_digest((self._settings.seed, sighting.path.stem)), 16) / 16**16

    def method(self) -> Method:
        joined = {
            name: [each for group in groups for each in group] for name, groups in self._training.items()
        }
        return method_for_categories(joined, self._settings)

    def read(self) -> Contents:
        training = [group for groups in self._training.values() for group in groups]
        fingerprints = [[_digest([each.angles for each in group]) for group in training]]
        counts = {
            "training_objects": sum(map(len, training)),
            "validation_objects": sum(map(len, self._held_out)),
        }
        return Contents(self._settings, fingerprints, counts, any(self._held_out))

    def images(self, rng: np.random.Generator, device: torch.device) -> tuple[Source, Batch]:
        side, categories = self._settings.input_size, len(self._training)
        capacity = max(_FEWEST_IN_A_POOL, views_within(POOL_BYTES, side) // categories)

        def filled(sightings: list[Sighting], capacity: int, rng: np.random.Generator) -> Pool:
            pool = pool_of(sightings, side, capacity, rng, device)
            while pool.added < capacity and pool.add(1):
                self._status(None)
            return pool

        self._status("Reading the first pictures")
        pools = [[filled(group, capacity, rng) for group in groups] for groups in self._training.values()]
        validated = (
            self._held_out if any(self._held_out) else [groups[0] for groups in self._training.values()]
        )
        same = np.random.default_rng(self._settings.seed)
        drawn = [
            (category, filled(sightings, -(-_VALIDATION_OBJECTS // categories), same).all())
            for category, sightings in enumerate(validated)
        ]
        return PhotographSource(pools, self._settings, rng), batch_of(drawn)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
