"""What an experiment works with: it trains models by the one loop, and keeps their scores."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from time import perf_counter, process_time
from typing import Any, NamedTuple, TypeVar

import numpy as np

from xraypose_training.experiments.request import Request
from xraypose_training.experiments.timetable import Amount, Timetable
from xraypose_training.hardware import Hardware
from xraypose_training.learner import Learner
from xraypose_training.loop import Loop
from xraypose_training.methods.method import Method
from xraypose_training.pool import Pool
from xraypose_training.schedule import Schedule
from xraypose_training.settings import LIMITS, Settings
from xraypose_training.source import Source

Value = TypeVar("Value")
Thesis = tuple[float | None, float | None]
"""Its median error in degrees and its percentage within 30 degrees, where its text gives them."""

_VIEWS_AT_ONCE = 20


class Model(NamedTuple):
    learner: Learner
    cost: dict[str, float]
    """Columns of the table."""


class Row(NamedTuple):
    group: str
    arm: str
    figures: dict[str, float | None]
    errors: np.ndarray | None = None
    """Degrees, for the plot."""


@dataclass
class Lab:
    """One repeat of an experiment, or its rehearsal."""

    request: Request
    hardware: Hardware
    timetable: Timetable
    steps: int
    repeat: int
    status: Callable[[str | None], None]
    """It raises once the time is up."""
    shelf: dict[Hashable, Any]
    """What the repeats share."""
    rows: list[Row] = field(default_factory=list)
    plots: dict[str, Callable[[], Any]] = field(default_factory=dict)
    """By name, what draws each of the experiment's own figures."""
    _own_shelf: dict[Hashable, Any] = field(default_factory=dict)

    def settings(self, **choices: Any) -> Settings:
        """The thesis's classifiers have a dense last layer, and answer with their best class."""
        asked = {name: getattr(self.request, name) for name in ("network", "input_size", "batch_size")}
        usual: dict[str, Any] = {"plain": True, "head": "dense", "decoder": "best"}
        return Settings(seed=self.request.seed + self.repeat, **asked | usual | choices)

    def rng(self, purpose: int = 0) -> np.random.Generator:
        """The same stream for every model of a repeat, so that they see the same images where they can."""
        return np.random.default_rng([self.request.seed + self.repeat, purpose])

    def kept(
        self, key: Hashable, make: Callable[[], Value], amount: Amount | None = None, *, shared: bool = True
    ) -> Value:
        """Made once for all repeats if `shared`, else once for each. Its size may be an `amount`."""
        shelf, key = self.shelf if shared else self._own_shelf, (key, amount and amount(self.steps))
        if key not in shelf:
            with self.timetable.piece(amount):
                shelf[key] = make()
        return shelf[key]

    def filled(self, pool: Pool, count: int) -> Pool:
        while pool.added < count and pool.add(min(_VIEWS_AT_ONCE, count - pool.added)):
            self.status(None)
        pool.close()
        return pool

    def train(self, settings: Settings, method: Method, source: Source, views: int, times: int = 1) -> Model:
        """For `times` the usual steps. `views` is the number of distinct pictures behind the source."""
        self.status(f"Training {settings.method}")
        learner, schedule, ticks = Learner(method, settings, self.hardware), Schedule(), []

        def tick() -> bool:
            ticks.append(perf_counter())
            self.status(None)
            return False

        minutes = self.timetable.minutes_for_next_model()
        minutes = None if minutes is None else float(np.clip(minutes, *LIMITS["minutes"]))
        start = process_time()
        Loop(
            replace(settings, steps=times * self.steps, minutes=minutes), self.hardware, learner, source, tick
        ).run(schedule)
        cpu_seconds = process_time() - start
        self.timetable.note_training(
            schedule.step * float(np.mean(np.diff(ticks)[-max(schedule.step - 2, 1) :]))
        )
        method.settle(learner.network, source)
        cost = {"steps": schedule.step, "images": schedule.step * settings.batch_size, "views": views}
        return Model(learner, {**cost, "cpu_seconds": cpu_seconds})

    def record(
        self,
        group: str,
        arm: str,
        errors: Sequence[np.ndarray],
        cost: dict[str, float],
        thesis: Thesis = (None, None),
        **more: float,
    ) -> None:
        """With several arrays of errors, such as one for each category, the figures are means over them."""
        figures = {
            "median_degrees": float(np.mean([np.median(each) for each in errors])),
            "percent_within_30": float(np.mean([100 * np.mean(each <= 30) for each in errors])),
            "percent_over_150": float(np.mean([100 * np.mean(each > 150) for each in errors])),
            "thesis_median_degrees": thesis[0],
            "thesis_percent_within_30": thesis[1],
        }
        joined = np.concatenate(errors)
        self.rows.append(Row(group, arm, {**figures, **more, "test_images": len(joined), **cost}, joined))
