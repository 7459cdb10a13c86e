"""The one training loop. What it learns from and what it learns are a `Source` and a `Method`."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite
from time import perf_counter
from typing import Any

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from xraypose.errors import InputError
from xraypose_training.checkpoint import Checkpoint
from xraypose_training.hardware import Hardware
from xraypose_training.learner import Accuracy, Learner
from xraypose_training.schedule import Schedule
from xraypose_training.settings import Settings
from xraypose_training.source import Batch, Source

Report = Callable[[dict[str, Any]], object]
"""Hears of each event; docs/classifiers.md lists them."""

_REPORT_SECONDS = 0.5
_VALIDATION_STEPS = 50
_DATA_SHARE = 0.22


@dataclass
class Loop:
    settings: Settings
    hardware: Hardware
    learner: Learner
    source: Source
    cancelled: Callable[[], bool]
    report: Report = lambda event: None
    validation: Batch | None = None
    checkpoint: Checkpoint | None = None
    checkpoint_seconds: float = 30.0

    def run(self, schedule: Schedule) -> bool:
        """Train from `schedule`, which it moves on, to the end. After a cancel it saves and returns False."""
        shared = self.hardware.shared(self.learner.network)
        groups = [(group, group["lr"]) for each in self.learner.optimizers for group in each.param_groups]
        started = perf_counter() - schedule.seconds
        saved_at = reported_at = schedule.seconds
        losses = []
        while True:
            rate, done, cancelled = self.hardware.agreed(
                (schedule.rate(self.settings), schedule.done(self.settings), self.cancelled())
            )
            if done == 1 or cancelled:
                break
            for group, full_rate in groups:
                group["lr"] = rate * full_rate
            losses.append(self._learn(shared, self._batch(schedule)))
            schedule.step += 1
            schedule.seconds = perf_counter() - started
            if schedule.seconds - reported_at >= _REPORT_SECONDS:
                self._report_progress(schedule, sum(losses) / len(losses))
                reported_at, losses = schedule.seconds, []
            # Ever more rarely, as the curve flattens.
            due = schedule.step % (_VALIDATION_STEPS * (1 + schedule.step // 1000)) == 0
            if due and self.validation and self.hardware.leads:
                schedule.note_validation(self.validate(schedule).validation_loss)
            if schedule.seconds - saved_at >= self.checkpoint_seconds:
                self.save(schedule)
                saved_at = schedule.seconds
        self.save(schedule)
        return done == 1

    def save(self, schedule: Schedule) -> None:
        if self.checkpoint and self.hardware.leads:
            self.checkpoint.save(schedule)
            self.report({"event": "checkpoint", "step": schedule.step})

    def _batch(self, schedule: Schedule) -> Batch:
        start = perf_counter()
        if self.settings.minutes:
            # A run against the clock cannot repeat exactly in any case, so it renders what it can afford.
            while schedule.data_seconds + perf_counter() - start < _DATA_SHARE * schedule.seconds:
                if not self.source.refresh():
                    break
        else:
            batch_size, reuse = self.settings.batch_size, self.settings.reuse
            for _ in range(schedule.step * batch_size // reuse, (schedule.step + 1) * batch_size // reuse):
                self.source.refresh()
        batch = self.source.batch()
        schedule.data_seconds += perf_counter() - start
        return batch

    def _learn(self, network: torch.nn.Module, batch: Batch) -> float:
        outputs, familiarity = network(batch.images)
        known = len(batch.quaternions)
        loss = self.learner.method.loss(outputs[:known], batch)
        is_known = (torch.arange(len(familiarity), device=familiarity.device) < known).float()
        (loss + 2 * binary_cross_entropy_with_logits(familiarity, is_known)).backward()
        for optimizer in self.learner.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        if not isfinite(value := loss.item()):
            raise InputError(
                "the loss is no longer a number; delete the checkpoint, and start with a lower learning rate"
            )
        return value

    def validate(self, schedule: Schedule) -> Accuracy:
        assert self.validation
        self.learner.method.settle(self.learner.network, self.source)
        accuracy = self.learner.accuracy(self.validation)
        self.report(
            {"event": "validation", "step": schedule.step, "seconds": schedule.seconds, **accuracy._asdict()}
        )
        return accuracy

    def _report_progress(self, schedule: Schedule, loss: float) -> None:
        done = schedule.done(self.settings)
        self.report(
            {
                "event": "progress",
                "step": schedule.step,
                "seconds": schedule.seconds,
                "done": done,
                "seconds_left": schedule.seconds * (1 - done) / done if done else None,
                "loss": loss,
                "data_share": schedule.data_seconds / schedule.seconds,
            }
        )
