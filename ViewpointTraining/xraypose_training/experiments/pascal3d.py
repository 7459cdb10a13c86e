"""Chapter 7: objects in photographs."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from xraypose_training.experiments.lab import Lab
from xraypose_training.learner import degrees_off
from xraypose_training.photographs.pascal3d import (
    SYNSETS,
    Sighting,
    categories_in,
    read_sightings,
    read_synthetic,
)
from xraypose_training.photographs.source import PhotographSource, batch_of, method_for_categories, pool_of
from xraypose_training.pool import Pool, views_within
from xraypose_training.settings import Settings

_BANK_BYTES = 4e9
_FEWEST_PICTURES = 50
_IMAGES_PER_PICTURE = 5
# The usual width, which follows the gap between classes, is under 2 degrees for this grid.
_LABEL_WIDTH = 6.0


class _Arm(NamedTuple):
    name: str
    synthetic: bool
    shared: bool
    """One backbone for all categories."""
    changes: dict
    thesis: tuple[float, ...] = ()
    """Medians from tables 7.3 and 7.5: for each of `SYNSETS`, and their mean."""


_ARMS = (
    _Arm("regression, with synthetic", True, False, {"method": "quaternion-regression"},
         (18.44, 24.13, 36.33, 7.88, 5.27, 8.72, 27.04, 19.55, 23.7, 18.71, 7.43, 16.23, 17.79)),
    _Arm("regression", False, False, {"method": "quaternion-regression"}),
    _Arm("classes, no jitter or flips", False, False, {"jitter": False}),
    _Arm("classes", False, False, {},
         (12.17, 18.52, 24.59, 9.63, 3.94, 5.93, 14.3, 7.69, 22.37, 23.14, 6.8, 16.18, 13.77)),
    _Arm("classes, with synthetic", True, False, {},
         (10.74, 14.45, 22.61, 8.7, 3.69, 5.93, 9.72, 7.74, 15.71, 9.92, 6.56, 13.83, 10.8)),
    _Arm("one model, classes", False, True, {},
         (15.66, 18.52, 33.58, 9.11, 4.28, 6.5, 21.61, 25.3, 19.29, 20.9, 7.02, 15.18, 16.41)),
    _Arm("one model, classes, with synthetic", True, True, {},
         (14.42, 16.49, 34.7, 9.96, 4.22, 6.67, 13.59, 14.11, 17.87, 11.61, 6.71, 15.12, 13.79)),
)  # fmt: skip


class _Pictures:
    """Of each category, by kind: "training", "synthetic" or "test"."""

    def __init__(self, lab: Lab) -> None:
        self._lab, self._root = lab, lab.request.train[0]
        self.categories = list(dict.fromkeys(lab.request.categories)) or categories_in(self._root)

    def sightings(self, category: str, kind: str) -> list[Sighting]:
        lab, folder = self._lab, self._lab.request.synthetic
        read: Callable[[], list[Sighting]]
        if kind == "synthetic" and folder:
            read = partial(read_synthetic, folder, category)
        else:
            read = partial(
                read_sightings, self._root, category, lambda: lab.status(None), test=kind == "test"
            )
        return lab.kept(("sightings", category, kind), read)

    def pool(self, category: str, kind: str) -> Pool:
        """Every test picture, and of the others as many as the steps and the memory can use."""
        lab, sightings, side = self._lab, self.sightings(category, kind), self._lab.request.input_size
        most = min(len(sightings), views_within(_BANK_BYTES / 2 / len(self.categories), side))

        def count(steps: int) -> int:
            wanted = max(steps * lab.request.batch_size // _IMAGES_PER_PICTURE, _FEWEST_PICTURES)
            return len(sightings) if kind == "test" else min(wanted, most)

        def read() -> Pool:
            lab.status(f"Reading {kind} pictures")
            rng, size = np.random.default_rng(lab.request.seed), count(lab.steps)
            return lab.filled(pool_of(sightings, side, size, rng, lab.hardware.device), size)

        return lab.kept(("pictures", category, kind), read, None if kind == "test" else count)


def run(lab: Lab) -> None:
    pictures = _Pictures(lab)
    views = Settings.widest_views("quaternion-classes", "deserno-rolls")
    usual = lab.settings(sampler="deserno-rolls", classes=20_000, views=views, label_width=_LABEL_WIDTH)
    for category in pictures.categories:  # a fault in any of them shows before the first model is trained
        pictures.pool(category, "test")
        pictures.sightings(category, "synthetic" if lab.request.synthetic else "training")
    for arm in _ARMS:
        if arm.synthetic and not lab.request.synthetic:
            continue
        sets = [pictures.categories] if arm.shared else [[name] for name in pictures.categories]
        results = [
            _trial(lab, pictures, names, replace(usual, **arm.changes), arm.synthetic) for names in sets
        ]
        errors = {name: each for found, _ in results for name, each in found.items()}
        costs = [cost for _, cost in results]
        total = {name: sum(cost[name] for cost in costs) for name in costs[0]}
        theses = dict(zip((*SYNSETS, ""), arm.thesis, strict=False))
        whole = theses.get("") if set(errors) == set(SYNSETS) else None
        lab.record("Mean over the categories", arm.name, list(errors.values()), total, (whole, None))
        for name, each in errors.items():
            lab.record(name, arm.name, [each], {}, (theses.get(name), None))
    groups = ["Mean over the categories", *pictures.categories]
    lab.rows.sort(key=lambda row: groups.index(row.group))


def _trial(
    lab: Lab, pictures: _Pictures, categories: list[str], settings: Settings, synthetic: bool
) -> tuple[dict[str, np.ndarray], dict[str, float]]:
    """One model, which gets the usual steps for each of its categories: its errors and its cost."""
    kinds = ("training", "synthetic") if synthetic else ("training",)
    pools = [[pictures.pool(name, kind) for kind in kinds] for name in categories]
    sightings = {
        name: [each for kind in kinds for each in pictures.sightings(name, kind)] for name in categories
    }
    method, source = method_for_categories(sightings, settings), PhotographSource(pools, settings, lab.rng())
    model = lab.train(
        settings, method, source, sum(pool.size for own in pools for pool in own), len(categories)
    )
    errors = {}
    for number, name in enumerate(categories):
        test = batch_of([(number, pictures.pool(name, "test").all())])
        errors[name] = degrees_off(model.learner.answers(model.learner.outputs(test.images), test), test)
    classes = sum(len(each.classes) for each in method.readouts().values() if each.classes is not None)
    return errors, model.cost | {"classes_kept": classes}
