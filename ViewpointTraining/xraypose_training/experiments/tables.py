"""An experiment's rows, over all of its repeats, as CSV files and as text."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from xraypose.io.tables import write_csv
from xraypose_training.experiments.lab import Row

_SPREAD_OF = ("median_degrees", "percent_within_30")
_SPOKEN = {
    "median_degrees": "median {:.1f} degrees",
    "percent_within_30": "{:.1f}% within 30",
    "thesis_percent_within_30": "thesis {:.1f}%",
    "rms_percent_of_peak": "error {:.2f}%",
    "milliseconds_a_view": "{:.2f} ms",
}


def summary_of(repeats: Sequence[Sequence[Row]]) -> list[Row]:
    """Each figure's mean over the repeats, and the range of the main ones."""
    summary = []
    for same in zip(*repeats, strict=True):
        columns = {name: [row.figures[name] for row in same] for name in same[0].figures}
        known = {name: np.array(values, float) for name, values in columns.items() if None not in values}
        figures = {name: float(known[name].mean()) if name in known else None for name in columns}
        for name in _SPREAD_OF:
            if name in known:
                figures |= {f"lowest_{name}": known[name].min(), f"highest_{name}": known[name].max()}
        errors = [row.errors for row in same if row.errors is not None]
        summary.append(same[0]._replace(figures=figures, errors=np.concatenate(errors) if errors else None))
    return summary


def save_tables(folder: Path, name: str, repeats: Sequence[Sequence[Row]], summary: Sequence[Row]) -> Path:
    each = [_cells(row, repeat=number) for number, rows in enumerate(repeats, 1) for row in rows]
    means = [_cells(row, repeats=len(repeats)) for row in summary]
    for path, rows in ((folder / f"{name}.repeats.csv", each), (folder / f"{name}.csv", means)):
        write_csv(path, list(dict.fromkeys(column for row in rows for column in row)), rows)
    return path


def _cells(row: Row, **more: int) -> dict[str, object]:
    figures = {name: None if value is None else _short(value) for name, value in row.figures.items()}
    return {"group": row.group, "arm": row.arm, **figures, **more}


def _short(value: float) -> float:
    return int(value) if value == int(value) else round(float(value), 3)


def in_words(summary: Sequence[Row]) -> Iterator[str]:
    width = max(len(row.arm) for row in summary)
    for group, rows in groupby(summary, lambda row: row.group):
        yield group
        for row in rows:
            parts = (
                form.format(v) for name, form in _SPOKEN.items() if (v := row.figures.get(name)) is not None
            )
            yield f"  {row.arm:<{width}}  {', '.join(parts)}"
