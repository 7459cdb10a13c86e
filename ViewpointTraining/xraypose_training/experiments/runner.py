"""Runs an experiment: its rehearsal, its repeats, and the writing of what they found."""

from collections.abc import Callable, Hashable
from importlib import import_module
from pathlib import Path
from time import perf_counter
from typing import Any

from xraypose.errors import InputError
from xraypose.io.files import check_folder, make_folder
from xraypose.threads import Progress, ignore_progress
from xraypose_training.experiments import EXPERIMENTS
from xraypose_training.experiments.lab import Lab, Row
from xraypose_training.experiments.plots import save_plots
from xraypose_training.experiments.request import DEFAULT_MINUTES, Request
from xraypose_training.experiments.tables import in_words, save_tables, summary_of
from xraypose_training.experiments.timetable import REHEARSAL_STEPS, Timetable
from xraypose_training.hardware import hardware_for


def run_experiment(
    request: Request,
    progress: Progress = ignore_progress,
    say: Callable[[str], object] = lambda line: None,
    started: float | None = None,
) -> Path:
    """Returns the main table. The minutes count from `started`, a value of `perf_counter`.

    The files are written after each repeat, so a run that is stopped keeps those that it finished.
    """
    if request.name not in EXPERIMENTS:
        raise InputError(
            f"there is no experiment called {request.name!r}; choose from {', '.join(EXPERIMENTS)}"
        )
    check_folder(request.out)
    experiment = import_module(f"{__package__}.{request.name.replace('-', '_')}")
    minutes = request.minutes or (None if request.steps else DEFAULT_MINUTES)
    timetable, shelf = Timetable(minutes, started or perf_counter()), dict[Hashable, Any]()
    with hardware_for(request.device, request.threads) as hardware:
        if hardware.processes > 1:
            raise InputError("an experiment runs in one process; start it without torchrun")

        def conduct(steps: int, repeat: int, rows_expected: int) -> Lab:
            def status(text: str | None) -> None:
                timetable.check()
                if text:
                    progress((repeat + min(len(lab.rows) / rows_expected, 1)) / request.repeats, text)

            lab = Lab(request, hardware, timetable, steps, repeat, status, shelf)
            experiment.run(lab)
            return lab

        steps, rows_expected = request.steps or 0, 50
        if minutes:
            rows_expected = len(conduct(REHEARSAL_STEPS, 0, 10**6).rows)
            steps = timetable.plan(request.repeats, request.steps)
            say(f"{minutes:g} minutes allow {steps} steps")
        repeats: list[list[Row]] = []
        for repeat in range(request.repeats):
            lab = conduct(steps, repeat, rows_expected)
            repeats.append(lab.rows)
            make_folder(request.out)
            summary = summary_of(repeats)
            table = save_tables(request.out, request.name, repeats, summary)
            save_plots(request.out, request.name, summary, lab.plots)
            rows_expected = len(lab.rows)
    for line in in_words(summary):
        say(line)
    if any((row.figures.get("steps") or steps) < steps for rows in repeats for row in rows):
        say("The machine slowed down, so some models got fewer steps than others; the table says which")
    return table
