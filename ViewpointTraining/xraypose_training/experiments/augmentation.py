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

    one_ct = drrs.train(usual, one_ct=True)
    for name, plain, thesis in (
        ("regression", replace(usual, method="azimuth-regression"), (30.83, 37.22)),
        ("hard labels", replace(usual, labels="hard"), (56.11, 61.67)),
        ("geometry-aware", usual, (75.28, 87.22)),
    ):
        realistic, group = (
            replace(plain, renderer="cone", realistic=1),
            "Plain against realistic DRRs, one CT",
        )
        record(
            group,
            f"{name}, plain",
            one_ct if plain == usual else drrs.train(plain, one_ct=True),
            plain,
            thesis[0],
        )
        record(group, f"{name}, realistic", drrs.train(realistic, one_ct=True), realistic, thesis[1])

    for arm, settings, percent in (
        ("additive projection, shifts", replace(usual, renderer="additive"), 75.28),
        ("Fourier, shifts", usual, 75.0),
        ("and in-plane turns", replace(usual, views=replace(usual.views, roll=_IN_PLANE)), 75.83),
        (
            "and out-of-plane turns",
            replace(usual, views=replace(usual.views, secondary=_OUT_OF_PLANE)),
            81.94,
        ),
    ):
        model = one_ct if settings == usual else drrs.train(settings, one_ct=True)
        record("Turns, one CT", arm, model, usual, percent)

    all_cts = drrs.train(usual)
    record("Patients", "one CT", one_ct, usual, 75.0)
    record("Patients", "all CTs", all_cts, usual, 80.45)
    record("Patients", "all CTs, reshaped (--variety 1)", drrs.train(replace(usual, variety=1)), usual)
    for shift in _SHIFTS:
        model = all_cts if shift == _USUAL_SHIFT else drrs.train(replace(usual, shift=shift * THESIS_PIXEL))
        record("Shift range, all CTs", f"{shift / 4:g}% of the window", model, usual)
    half = replace(usual, field=(FIELD / 2, FIELD / 2))
    record("Window, all CTs", "whole", all_cts, usual)
    record("Window, all CTs", "half as wide", drrs.train(half), half)
