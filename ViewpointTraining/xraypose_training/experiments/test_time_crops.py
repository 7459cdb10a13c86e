"""Section 5.7.3: one answer from 81 shifted crops of a test image."""

from functools import partial

import numpy as np
import torch
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation
from torch.nn import functional

from xraypose.estimate.classify.decoders import NeighbourDecoder, decoder_for
from xraypose.estimate.classify.modes import strongest_modes
from xraypose.estimate.classify.pooling import WINDOW_SHIFTS, pooled
from xraypose.geometry.rotations import c_arm_angles
from xraypose_training.experiments.azimuth import autoencoder_settings
from xraypose_training.experiments.drrs import Drrs, azimuths_off, test_count
from xraypose_training.experiments.lab import Lab
from xraypose_training.settings import LIMITS
from xraypose_training.views import MARGIN

_THESIS = {"centre": 80.45, "entropy": 83.68, "average": 67.33, "autoencoder": 77.64, "vote": None}
# As shares of the window: how far the anatomy may be from its middle.
_OFFSETS = {"Centred images": 0.0, "Images up to 15% off centre": 0.15}
_MAPS = 3


def run(lab: Lab) -> None:
    drrs = Drrs(lab)
    settings = drrs.settings("azimuth-classes")
    classifier = drrs.train(settings)
    autoencoder = drrs.train(autoencoder_settings(settings, int(LIMITS["classes"][0])))
    decoder = decoder_for(classifier.learner.method.readouts()[""])
    views, rotations, *_ = drrs.test_views(settings).all()
    truths = c_arm_angles(Rotation.from_matrix(rotations))[:, 0]
    # Parallel rays look the same way through every crop.
    unturned = Rotation.identity(len(WINDOW_SHIFTS)).as_quat()
    maps = {}
    for group, most in _OFFSETS.items():
        offsets = np.random.default_rng(lab.request.seed).uniform(-most, most, (len(views), 2))
        answers: dict[str, list[np.ndarray]] = {pooling: [] for pooling in _THESIS}
        entropies = []
        with lab.timetable.piece(test_count):
            for view, offset in zip(views, offsets, strict=True):
                lab.status(group)
                crops = _crops(view, offset + WINDOW_SHIFTS, settings.input_size)
                outputs, coded = (
                    each.learner.outputs(crops).cpu().numpy() for each in (classifier, autoencoder)
                )
                entropies.append(decoder.entropies(outputs).reshape(9, 9))
                for pooling, found in answers.items():
                    votes = pooled(
                        pooling, decoder, outputs, unturned, NeighbourDecoder.reconstruction_errors(coded)
                    )
                    found.append(strongest_modes(*votes, decoder.readout.mode_radius, 1)[0][0])
        for pooling, thesis in _THESIS.items():
            errors = azimuths_off(np.array(answers[pooling]), truths)
            lab.record(group, pooling, [errors], classifier.cost, (None, None if most else thesis))
        maps[group] = np.array(entropies)
    lab.plots["entropy"] = partial(_entropy_maps, maps)


def _crops(view: torch.Tensor, shifts: np.ndarray, side: int) -> torch.Tensor:
    placing = (
        np.concatenate([np.tile(np.eye(2), (len(shifts), 1, 1)), 2 * shifts[..., None]], axis=2) / MARGIN
    )
    grid = functional.affine_grid(view.new_tensor(placing), [len(shifts), 1, side, side], align_corners=False)
    return functional.grid_sample(view.expand(len(shifts), 1, -1, -1), grid, align_corners=False)


def _entropy_maps(maps: dict[str, np.ndarray]) -> Figure:
    figure = Figure(figsize=(3.6 * (_MAPS + 1), 3.2 * len(maps)), layout="constrained")
    edge = 100 * WINDOW_SHIFTS.max() * 9 / 8
    for part, (group, entropies) in zip(
        figure.subfigures(len(maps), squeeze=False).flat, maps.items(), strict=True
    ):
        part.suptitle(f"{group}: entropy of each crop, by its shift in % of the window; x marks the least")
        shown = {f"image {n + 1}": entropies[n] for n in range(_MAPS)} | {"mean": entropies.mean(axis=0)}
        for panel, (title, values) in zip(part.subplots(1, len(shown)), shown.items(), strict=True):
            part.colorbar(panel.imshow(values, extent=(-edge, edge, edge, -edge)), ax=panel)
            panel.plot(*100 * WINDOW_SHIFTS[values.argmin()], "wx")
            panel.set_title(title)
    return figure
