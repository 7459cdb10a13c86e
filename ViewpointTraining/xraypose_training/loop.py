"""The one training loop. What it learns from and what it learns are a `Source` and a `Method`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import isfinite
from time import perf_counter
from typing import Any

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from xraypose.errors import InputError
from xraypose_training.checkpoint import Checkpoint
from xraypose_training.hardware import Hardware
from xraypose_training.method import Method
from xraypose_training.networks import Network
from xraypose_training.schedule import Schedule
from xraypose_training.settings import Settings
from xraypose_training.source import Batch, Source
from xraypose_training.validation import Accuracy, validate

Report = Callable[[dict[str, Any]], object]
"""Hears of each event; docs/classifiers.md lists them."""

_REPORT_SECONDS = 0.5
_VALIDATION_STEPS = 50
_DATA_SHARE = 0.22


@dataclass
class Loop:
    settings: Settings
    hardware: Hardware
    method: Method
    network: Network
    optimizers: Sequence[torch.optim.Optimizer]
    source: Source
    validation: Batch
    checkpoint: Checkpoint
    checkpoint_seconds: float
    report: Report
    cancelled: Callable[[], bool]

    def run(self, schedule: Schedule) -> Accuracy | None:
        """Train from `schedule`, which it moves on, to the end. After a cancel it saves and returns None."""
        shared = self.hardware.shared(self.network)
        groups = [(group, group["lr"]) for each in self.optimizers for group in each.param_groups]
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
            if self.hardware.leads and schedule.step % (_VALIDATION_STEPS * (1 + schedule.step // 1000)) == 0:
                schedule.note_validation(self._validate(schedule).validation_loss)
            if schedule.seconds - saved_at >= self.checkpoint_seconds:
                self.save(schedule)
                saved_at = schedule.seconds
        self.save(schedule)
        return self._validate(schedule) if done == 1 else None

    def save(self, schedule: Schedule) -> None:
        if self.hardware.leads:
            self.checkpoint.save(schedule)
            self.report({"event": "checkpoint", "step": schedule.step})

    def _batch(self, schedule: Schedule) -> Batch:
        start = perf_counter()
        if self.settings.minutes:
            # A run against the clock cannot repeat exactly in any case, so it renders what it can afford.
            while schedule.data_seconds + perf_counter() - start < _DATA_SHARE * schedule.seconds:
                self.source.refresh()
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
        loss = self.method.loss(outputs[:known], batch.quaternions)
        is_known = (torch.arange(len(familiarity), device=familiarity.device) < known).float()
        (loss + 2 * binary_cross_entropy_with_logits(familiarity, is_known)).backward()
        for optimizer in self.optimizers:
            optimizer.step()
            optimizer.zero_grad()
        if not isfinite(value := loss.item()):
            raise InputError("the loss is no longer a number; start again with a lower learning rate")
        return value

    def _validate(self, schedule: Schedule) -> Accuracy:
        accuracy = validate(self.network, self.method, self.validation)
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
