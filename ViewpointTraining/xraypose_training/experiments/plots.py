"""The plots that every experiment with models has."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

from xraypose.io.files import replacing
from xraypose_training.experiments.lab import Row

Groups = dict[str, list[Row]]

_PANELS = {"median_degrees": "Median error (degrees)", "percent_within_30": "Within 30 degrees (%)"}
_COLUMNS = 3


def save_plots(
    folder: Path, name: str, summary: Sequence[Row], own: Mapping[str, Callable[[], Figure]]
) -> None:
    groups: Groups = {}
    for row in summary:
        if row.errors is not None:
            groups.setdefault(row.group, []).append(row)
    plots = dict(own)
    if groups:
        plots |= {"arms": partial(_arms, groups), "curves": partial(_curves, groups)}
    # A category's name is the user's text, and no formula.
    with rc_context({"text.parse_math": False}):
        for kind, draw in plots.items():
            with replacing(folder / f"{name}.{kind}.png") as scratch:
                draw().savefig(scratch, dpi=100, bbox_inches="tight")


def _arms(groups: Groups) -> Figure:
    """Ours, with the range over the repeats, beside the thesis's."""
    lines: list[str | Row] = []
    for group, rows in groups.items():
        lines += [group, *rows]
    figure = Figure(figsize=(9, 1 + 0.24 * len(lines)))
    panels = figure.subplots(1, 2, gridspec_kw={"wspace": 0.08})
    for panel, (name, label) in zip(panels, _PANELS.items(), strict=True):
        columns = (name, f"lowest_{name}", f"highest_{name}", f"thesis_{name}")
        values = [
            [None if isinstance(line, str) else line.figures[each] for line in lines] for each in columns
        ]
        (ours, lowest, highest, thesis), places = np.array(values, float), np.arange(len(lines))
        panel.hlines(places, lowest, highest)
        panel.plot(ours, places, "o", label="ours, and its range")
        panel.plot(thesis, places, "x", label="the thesis, on other data")
        panel.set(xlabel=label, xlim=(0, None), ylim=(len(lines) - 0.5, -0.5), yticks=[])
        panel.grid(alpha=0.3)
    panels[0].set_yticks(places, [line if isinstance(line, str) else line.arm for line in lines])
    for line, text in zip(lines, panels[0].get_yticklabels(), strict=True):
        text.set_fontweight("bold" if isinstance(line, str) else "normal")
    panels[0].legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
    return figure


def _curves(groups: Groups) -> Figure:
    """Accuracy against its threshold."""
    columns = min(len(groups), _COLUMNS)
    rows, thresholds = -(-len(groups) // columns), np.linspace(0, 60, 121)
    figure = Figure(figsize=(5.5 * columns, 4.5 * rows))
    for number, (group, arms) in enumerate(groups.items(), 1):
        panel = figure.add_subplot(rows, columns, number)
        for arm in arms:
            shares = np.less_equal.outer(np.asarray(arm.errors), thresholds).mean(axis=0)
            panel.plot(thresholds, 100 * shares, label=arm.arm)
        panel.set(
            title=group, xlabel="Threshold (degrees)", ylabel="Within it (%)", xlim=(0, 60), ylim=(0, 100)
        )
        panel.legend(fontsize="x-small", loc="lower right")
        panel.grid(alpha=0.3)
    figure.subplots_adjust(hspace=0.3)
    return figure
