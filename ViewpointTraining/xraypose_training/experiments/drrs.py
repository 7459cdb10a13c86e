"""The DRRs of an experiment on CTs. Models whose views are made alike share them."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.geometry.rotations import c_arm_angles
from xraypose_training.anatomy import Anatomy
from xraypose_training.augment import Augmenter
from xraypose_training.experiments.lab import Lab, Model, Thesis
from xraypose_training.experiments.timetable import Amount
from xraypose_training.learner import degrees_off
from xraypose_training.material import read_scans
from xraypose_training.methods import method_for
from xraypose_training.methods.angles import degrees_apart, true_angles
from xraypose_training.patients import split_by_patient
from xraypose_training.pool import Pool, views_within
from xraypose_training.settings import Settings
from xraypose_training.source import Batch, RenderedSource, labelled, rendered_pool
from xraypose_training.views import MARGIN

FIELD = 1.2
THESIS_PIXEL = FIELD / 400
"""One pixel of the thesis's window of 400, as a share of the anatomy's size."""

_BANK_BYTES = 500e6
_FEWEST_VIEWS = 100
_IMAGES_PER_VIEW = 5
_VIEWS_PER_CT = 720
_MOST_TEST_VIEWS = 900


def test_count(steps: int) -> int:
    return int(np.clip(3 * steps, 60, _MOST_TEST_VIEWS))


class Drrs:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab

    def settings(self, method: str, **choices: Any) -> Settings:
        """The thesis's images: plain parallel projections, shifted by up to 20 of its pixels."""
        views = Settings.widest_views(method, choices.get("sampler", Settings.sampler))
        usual = {"renderer": "fourier", "realistic": 0, "variety": 0, "field": (FIELD, FIELD), "views": views}
        return self.lab.settings(method=method, **usual | {"shift": 20 * THESIS_PIXEL} | choices)

    def anatomies(self, input_size: int) -> tuple[list[Anatomy], list[Anatomy]]:
        """To learn from, and to test on. No patient is in both."""

        def read() -> tuple[list[Anatomy], list[Anatomy]]:
            kinds = (self.lab.request.train, "CT"), (self.lab.request.test, "test CT")
            scans, named = (read_scans(*kind, input_size, self.lab.status) for kind in kinds)
            training, test = split_by_patient(scans, named, 0, 0)
            return [scan.anatomy for scan in training], [scan.anatomy for scan in test]

        return self.lab.kept(("CTs", input_size), read)

    def train(self, settings: Settings, *, one_ct: bool = False) -> Model:
        """With `one_ct`, each repeat takes another of the training CTs."""
        lab, anatomies = self.lab, self.anatomies(settings.input_size)[0]
        chosen = lab.repeat % len(anatomies) if one_ct else None
        anatomies = anatomies if chosen is None else [anatomies[chosen]]
        enough = len(anatomies) * (settings.classes if settings.on_grid else _VIEWS_PER_CT)
        most = min(enough, views_within(_BANK_BYTES, round(MARGIN * settings.input_size)))

        def count(steps: int) -> int:
            return min(max(steps * settings.batch_size // _IMAGES_PER_VIEW, _FEWEST_VIEWS), most)

        bank = self._bank(("training", chosen), anatomies, settings, count)
        return lab.train(
            settings, method_for(settings), RenderedSource(bank, None, settings, lab.rng()), bank.size
        )

    def test_views(self, settings: Settings) -> Pool:
        """Of the test CTs as they are, at any rotation in the range."""
        settings = replace(settings, variety=0, on_grid=False)
        return self._bank(("test", None), self.anatomies(settings.input_size)[1], settings, test_count)

    def _bank(
        self, kind: tuple[str, int | None], anatomies: list[Anatomy], settings: Settings, count: Amount
    ) -> Pool:
        lab, views, size = self.lab, settings.views, count(self.lab.steps)
        grid = settings.on_grid and (settings.sampler, settings.classes, views.roll)
        look = settings.renderer, settings.realistic, settings.variety, settings.field, settings.input_size

        def render() -> Pool:
            lab.status("Rendering views")
            rng = np.random.default_rng([lab.request.seed, kind[0] == "test"])
            return lab.filled(rendered_pool(anatomies, settings, rng, lab.hardware.device, size), size)

        # Each repeat draws another random grid.
        shared = kind[1] is None and not (grid and settings.sampler == "marsaglia")
        return lab.kept((kind, look, views.primary, views.secondary, grid), render, count, shared=shared)

    def test(self, settings: Settings, shift: float = 0) -> Batch:
        """The same images for every model and repeat. As in the thesis, they are centred, unless shifted."""
        settings, rng = (
            replace(settings, shift=shift, plain=True),
            np.random.default_rng(self.lab.request.seed),
        )
        views = self.test_views(settings).all()
        return labelled(*Augmenter(settings, rng, self.lab.hardware.device).cut(*views))

    def errors(self, model: Model, test: Batch, best_class: bool | None = None) -> np.ndarray:
        return degrees_off(self._answers(model, test, best_class), test)

    def azimuth_errors(self, model: Model, test: Batch, best_class: bool | None = None) -> np.ndarray:
        return azimuths_off(self._answers(model, test, best_class), true_angles(test)[:, 0])

    def record_azimuth(
        self, group: str, arm: str, model: Model, test: Batch, thesis: Thesis = (None, None)
    ) -> None:
        self.lab.record(group, arm, [self.azimuth_errors(model, test)], model.cost, thesis)

    def _answers(self, model: Model, test: Batch, best_class: bool | None) -> np.ndarray:
        with self.lab.timetable.piece(test_count):
            return model.learner.answers(model.learner.outputs(test.images), test, best_class)


def azimuths_off(quaternions: np.ndarray, true_azimuths: np.ndarray) -> np.ndarray:
    return degrees_apart(c_arm_angles(Rotation.from_quat(quaternions))[:, 0], true_azimuths)
