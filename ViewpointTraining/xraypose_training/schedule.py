"""How far training has got, when it ends, and the learning rate on the way."""

from dataclasses import dataclass

from xraypose_training.settings import Settings

_WARM_UP_STEPS = 25
_COOLING_SHARE = 0.75
_LEAST_GAIN = 0.005
_LEAST_PATIENCE_STEPS = 400
_PATIENCE_SHARE = 0.25


@dataclass
class Schedule:
    """With a budget, the rate falls to zero as it runs out.

    Without one, it holds until the validation loss stalls, and then falls over half as many steps again.
    """

    step: int = 0
    seconds: float = 0.0
    data_seconds: float = 0.0
    best_loss: float = 1e30
    best_step: int = 0
    stalled_at: int | None = None

    def done(self, settings: Settings) -> float | None:
        """From 0 to 1, or None while the end is not known."""
        shares = [
            spent / budget
            for spent, budget in ((self.seconds / 60, settings.minutes), (self.step, settings.steps))
            if budget
        ]
        if not shares and self.stalled_at:
            shares = [self.step / (1.5 * self.stalled_at)]
        return min(max(shares), 1.0) if shares else None

    def rate(self, settings: Settings) -> float:
        """The share of the full learning rate."""
        cooling = _COOLING_SHARE if settings.minutes or settings.steps else 1 / 3
        return min(1, (self.step + 1) / _WARM_UP_STEPS) * min(1, (1 - (self.done(settings) or 0)) / cooling)

    def note_validation(self, loss: float) -> None:
        if loss < self.best_loss * (1 - _LEAST_GAIN):
            self.best_loss, self.best_step = loss, self.step
        elif self.step - self.best_step >= max(_LEAST_PATIENCE_STEPS, _PATIENCE_SHARE * self.step):
            self.stalled_at = self.stalled_at or self.step
