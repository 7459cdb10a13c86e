"""Chapters 4 and 5: the turn about the body's axis."""

from dataclasses import replace

from xraypose_training.experiments.drrs import Drrs
from xraypose_training.experiments.lab import Lab, Model
from xraypose_training.methods.angles import USUAL_SIGMA
from xraypose_training.settings import Settings

_SIGMAS = (1, 2, USUAL_SIGMA, 8, 16)
# The thesis's 100, 200, 300 and 400 pixels, of which it went on with 200.
_SIZES = (0.5, 1, 1.5, 2)
_NEIGHBOURS = 29_160


def autoencoder_settings(classifier: Settings, neighbours: int) -> Settings:
    return replace(classifier, method="nearest-neighbour", network="small", classes=neighbours)


def run(lab: Lab) -> None:
    drrs = Drrs(lab)
    usual = drrs.settings("azimuth-classes")
    test = drrs.test(usual)

    def trained(settings: Settings) -> Model:
        return geometry_aware if settings == usual else drrs.train(settings)

    geometry_aware = drrs.train(usual)
    neighbours = min(_NEIGHBOURS, lab.steps * usual.batch_size)
    for arm, settings, thesis in (
        ("regression", replace(usual, method="azimuth-regression"), (45.38, 30.83)),
        ("autoencoder and nearest neighbour", autoencoder_settings(usual, neighbours), (23.5, 57.78)),
        ("hard labels", replace(usual, labels="hard"), (19.0, 56.11)),
        ("soft labels", replace(usual, labels="soft"), (9.0, 76.39)),
        ("geometry-aware", usual, (8.0, 75.28)),
    ):
        drrs.record_azimuth("Method", arm, trained(settings), test, thesis)
    errors = drrs.azimuth_errors(geometry_aware, test, best_class=False)
    lab.record("Method", "geometry-aware, local mean", [errors], geometry_aware.cost)

    for sigma in _SIGMAS:
        settings = usual if sigma == USUAL_SIGMA else replace(usual, label_width=sigma)
        drrs.record_azimuth("Sigma", f"{sigma:g} degrees", trained(settings), test)
    for scale in _SIZES:
        settings = replace(usual, input_size=round(scale * usual.input_size))
        drrs.record_azimuth(
            "Input size", f"{settings.input_size} pixels", trained(settings), drrs.test(settings)
        )
