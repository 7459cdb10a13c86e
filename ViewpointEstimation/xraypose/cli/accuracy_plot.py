"""The plot of accuracy against threshold."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from xraypose.estimate.evaluation import Score
from xraypose.io.files import replacing


def save_accuracy_plot(scores: Sequence[Score], path: Path) -> None:
    errors = {
        "Angle (degrees)": [each.angle for each in scores],
        "Error on the detector (mm)": [each.projected_error for each in scores],
        "Error in 3D (mm)": [each.spatial_error for each in scores],
    }
    thresholds = np.geomspace(0.01, 200, 1000)
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    figure.suptitle(f"Accuracy on {len(scores)} simulated X-rays")
    panels = figure.subplots(1, len(errors), sharey=True)
    for panel, (label, values) in zip(panels, errors.items(), strict=True):
        panel.semilogx(thresholds, 100 * np.less_equal.outer(values, thresholds).mean(axis=0))
        panel.set(
            xlabel=label, xlim=thresholds[[0, -1]], ylim=(0, 102), title=f"median {np.median(values):.2f}"
        )
        panel.xaxis.set_major_formatter("{x:g}")
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("Cases within the threshold (%)")
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=120)
