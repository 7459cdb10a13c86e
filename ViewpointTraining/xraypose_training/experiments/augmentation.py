"""Sections 5.5 to 5.7.2: what the images that an azimuth is learnt from should be like."""

from dataclasses import replace

import numpy as np

from xraypose_training.experiments.drrs import FIELD, THESIS_PIXEL, Drrs
from xraypose_training.experiments.lab import Lab, Model
from xraypose_training.settings import Settings, ViewRange

_IN_PLANE, _OUT_OF_PLANE = (-10.0, 10.0), (-5.0, 5.0)
_SHIFTS = (0, 5, 10, 20, 25)
_USUAL_SHIFT = 20


def run(lab: Lab) -> None:
    drrs = Drrs(lab)
    usual = drrs.settings("azimuth-classes")

    def record(group: str, arm: str, model: Model, like: Settings, thesis: float | None = None) -> None:
        """The thesis tests on upright, centred images. The second test is of what augmenting is meant for."""
        turned = replace(like, views=ViewRange(secondary=_OUT_OF_PLANE, roll=_IN_PLANE))
        disturbed = drrs.azimuth_errors(model, drrs.test(turned, 2 * _USUAL_SHIFT * THESIS_PIXEL))
        more = {
            "disturbed_median_degrees": np.median(disturbed),
            "disturbed_percent_within_30": 100 * np.mean(disturbed <= 30),
        }
        lab.record(
            group, arm, [drrs.azimuth_errors(model, drrs.test(like))], model.cost, (None, thesis), **more
        )

    baseline = drrs.train(usual)

    def compare(
        group: str, arm: str, settings: Settings, like: Settings, thesis: float | None = None
    ) -> None:
        record(group, arm, baseline if settings == usual else drrs.train(settings), like, thesis)

    for name, plain, theses in (
        ("regression", replace(usual, method="azimuth-regression"), (30.83, 37.22)),
        ("hard labels", replace(usual, labels="hard"), (56.11, 61.67)),
        ("geometry-aware", usual, (75.28, 87.22)),
    ):
        realistic = replace(plain, renderer="cone", realistic=1)
        compare("DRRs", f"{name}, plain", plain, plain, theses[0])
        compare("DRRs", f"{name}, realistic", realistic, realistic, theses[1])

    rolled, tilted = replace(usual.views, roll=_IN_PLANE), replace(usual.views, secondary=_OUT_OF_PLANE)
    compare("Turns", "none, additive projection", replace(usual, renderer="additive"), usual, 75.28)
    compare("Turns", "none", usual, usual, 75.0)
    compare("Turns", "in plane", replace(usual, views=rolled), usual, 75.83)
    compare("Turns", "out of plane", replace(usual, views=tilted), usual, 81.94)

    record("Patients", "one CT", drrs.train(usual, one_ct=True), usual, 75.0)
    compare("Patients", "all CTs", usual, usual, 80.45)
    compare("Patients", "all CTs, reshaped", replace(usual, variety=1), usual)
    for shift in _SHIFTS:
        compare(
            "Shift range", f"{shift / 4:g}% of the window", replace(usual, shift=shift * THESIS_PIXEL), usual
        )
    half = replace(usual, field=(FIELD / 2, FIELD / 2))
    compare("Window", "whole", usual, usual)
    compare("Window", "half as wide", half, half)
