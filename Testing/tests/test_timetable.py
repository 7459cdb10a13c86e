"""Fitting an experiment into its minutes, on a made-up clock."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xraypose import InputError
from xraypose_training.experiments.timetable import REHEARSAL_STEPS, Timetable


class Machine:
    """Its experiment renders views, then trains three models whose steps cost 1, 4 and 2 hundredths."""

    def __init__(self, minutes):
        self.now, self.slowness = 0.0, 1.0
        self.timetable = Timetable(minutes, 0.0, lambda: self.now)
        with self.timetable.piece(None):
            self.now += 5

    def experiment(self, steps):
        with self.timetable.piece(lambda steps: min(10 * steps, 2000)):
            self.now += min(10 * steps, 2000) * 1e-3 * self.slowness
        taken = []
        for cost in (0.01, 0.04, 0.02):
            self.now += 0.2 * self.slowness
            seconds = 60 * (self.timetable.minutes_for_next_model() or 1e9)
            taken.append(min(steps, int(seconds / cost / self.slowness)))
            self.now += taken[-1] * cost * self.slowness
            self.timetable.note_training(taken[-1] * cost * self.slowness)
        return taken


@given(st.floats(1, 600), st.integers(1, 4), st.sampled_from([1, 1.1, 3]))
def test_the_minutes_are_kept_and_used_and_every_model_gets_the_same_steps(minutes, repeats, slowness):
    machine = Machine(minutes)
    machine.experiment(REHEARSAL_STEPS)
    steps, machine.slowness = machine.timetable.plan(repeats, None), slowness
    taken = [count for _ in range(repeats) for count in machine.experiment(steps)]
    assert 0.75 * 60 * minutes < machine.now < 60 * minutes
    assert (set(taken) == {steps}) == (slowness < 3)
    assert min(taken) > steps / 20


def test_too_few_minutes_are_refused_with_a_number_that_is_enough():
    machine = Machine(0.2)
    machine.experiment(REHEARSAL_STEPS)
    with pytest.raises(InputError, match="needs at least") as refusal:
        machine.timetable.plan(5, None)
    machine = Machine(float(str(refusal.value).split()[5]))
    machine.experiment(REHEARSAL_STEPS)
    assert machine.timetable.plan(5, None) >= 20
    assert machine.timetable.plan(1, 7) == 7
