"""Fits an experiment into its minutes, with the same number of steps for every model.

A short rehearsal times each piece of work. Each piece says how it grows with the steps.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import NamedTuple

from xraypose.errors import InputError

Amount = Callable[[int], int]
"""How much work a piece is, in any unit, if each model gets this many steps."""

REHEARSAL_STEPS = 5
_FEWEST_STEPS, _MOST_STEPS = 20, 10**7
_PLANNED_SHARE = 0.85
_WRITING_SECONDS, _WRITING_SHARE = 3.0, 0.03


class _Piece(NamedTuple):
    seconds: float
    """In the rehearsal."""
    amount: Amount
    trains: bool = False

    def seconds_for(self, steps: int) -> float:
        return self.seconds * self.amount(steps) / self.amount(REHEARSAL_STEPS)


class Timetable:
    """With no `minutes` it sets no limit."""

    def __init__(
        self, minutes: float | None, started: float, clock: Callable[[], float] = perf_counter
    ) -> None:
        self._minutes, self._clock = minutes, clock
        seconds = 60 * (minutes or float("inf"))
        self._end = started + seconds * (1 - _WRITING_SHARE) - _WRITING_SECONDS
        self._pieces: list[_Piece] = []
        self._timed_until = clock()
        self._shares: Iterator[float] | None = None

    def check(self) -> None:
        if self._clock() > self._end:
            raise InputError(f"{self._minutes:g} minutes are too few for this experiment on this machine")

    @contextmanager
    def piece(self, amount: Amount | None) -> Iterator[None]:
        """Times work that grows by `amount`, or with None, work that is kept and not done again."""
        self.check()
        start = self._clock()
        yield
        self._note(start, _Piece(self._clock() - start, amount) if amount else None)

    def note_training(self, seconds: float) -> None:
        """Call this as a model's training ends, with what its steps took once they had warmed up."""
        self._note(self._clock() - seconds, _Piece(seconds, lambda steps: steps, trains=True))

    def _note(self, start: float, piece: _Piece | None) -> None:
        untimed = _Piece(max(start - self._timed_until, 0), lambda steps: 1)
        self._pieces += [untimed, piece] if piece else [untimed]
        self._timed_until = self._clock()

    def plan(self, repeats: int, steps: int | None) -> int:
        """After the rehearsal: the steps for each model. They are at most `steps`."""
        self._note(self._clock(), None)
        pieces, affordable = self._pieces * repeats, _PLANNED_SHARE * (self._end - self._clock())

        def seconds_for(steps: int) -> float:
            return sum(piece.seconds_for(steps) for piece in pieces)

        planned = bisect_right(range(1, (steps or _MOST_STEPS) + 1), affordable, key=seconds_for)
        if planned < (fewest := min(_FEWEST_STEPS, steps or _FEWEST_STEPS)):
            needed = (self._minutes or 0) + 1.2 * (seconds_for(fewest) - affordable) / _PLANNED_SHARE / 60
            raise InputError(f"this experiment needs at least {needed + 0.05:.1f} minutes on this machine")
        costs = [piece.seconds_for(planned) for piece in pieces]
        self._shares = iter([costs[n] / sum(costs[n:]) for n, piece in enumerate(pieces) if piece.trains])
        return planned

    def minutes_for_next_model(self) -> float | None:
        """Its share of what is left. This cuts a model short only if the machine has slowed down."""
        self.check()
        return next(self._shares) * (self._end - self._clock()) / 60 if self._shares else None
