"""Runs an experiment as a user does, for the tests."""

import csv

from xraypose_training.cli import main


def experiment(name, folder, *options, plots=("arms", "curves")):
    """The figures of its table, by group and arm."""
    assert main([str(word) for word in ("experiment", name, *options, "--threads", 1, "--out", folder)]) == 0
    expected = {f"{name}.{end}" for end in ("csv", "repeats.csv", *(f"{plot}.png" for plot in plots))}
    assert {path.name for path in folder.iterdir()} == expected
    with (folder / f"{name}.csv").open(newline="") as file:
        rows = {(row.pop("group"), row.pop("arm")): row for row in csv.DictReader(file)}
    return {key: {name: float(cell) for name, cell in row.items() if cell} for key, row in rows.items()}
