"""What a run learns from: here, CTs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch

from xraypose.errors import InputError
from xraypose_training.anatomy import Anatomy
from xraypose_training.job import Job
from xraypose_training.methods import method_for
from xraypose_training.methods.method import Method
from xraypose_training.patients import Scan, read_scan, split_by_patient
from xraypose_training.settings import Settings
from xraypose_training.source import Batch, Source, endless_source, validation_batch

Status = Callable[[str | None], None]
"""Hears what is being done, or None for more of the same. It cancels by raising."""


class Contents(NamedTuple):
    settings: Settings
    """With what depends on the data filled in."""
    fingerprints: list[list[str]]
    """Of what is learnt from, then of the rest."""
    counts: dict[str, Any]
    held_out: bool
    """Whether validation is on other people or objects than training."""


class Material(Protocol):
    """Its methods are called in this order."""

    def method(self) -> Method: ...

    def read(self) -> Contents: ...

    def images(self, rng: np.random.Generator, device: torch.device) -> tuple[Source, Batch]:
        """To learn from, and to validate on."""


def read_scans(paths: Sequence[Path], kind: str, input_size: int, status: Status) -> list[Scan]:
    scans = []
    for number, path in enumerate(paths, 1):
        status(f"Reading {kind} {number} of {len(paths)}")
        scans.append(read_scan(path, input_size, lambda *_: status(None)))
    return scans


class CtMaterial:
    def __init__(self, job: Job, settings: Settings, status: Status) -> None:
        if not job.cts:
            raise InputError("there is no CT to train on")
        if job.synthetic:
            raise InputError("synthetic pictures are added to photographs; name the categories")
        if job.other_cts and settings.plain:
            raise InputError("with plain images a model turns nothing down, so it has no use for other CTs")
        self._job, self._settings, self._status = job, settings, status
        self._anatomies: list[list[Anatomy]] = []

    def method(self) -> Method:
        return method_for(self._settings)

    def read(self) -> Contents:
        job, settings = self._job, self._settings
        kinds = (job.cts, "CT"), (job.validation_cts, "validation CT"), (job.other_cts, "other CT")
        scans, named, others = (read_scans(*kind, settings.input_size, self._status) for kind in kinds)
        training, held_out = split_by_patient(scans, named, settings.validation_share, settings.seed)
        if {scan.fingerprint for scan in others} & {scan.fingerprint for scan in (*scans, *named)}:
            raise InputError("a CT to learn from or to validate on is also among the other CTs")
        if settings.variety is None:
            self._settings = replace(settings, variety=float(len(training) > 1))
        self._anatomies = [[scan.anatomy for scan in group] for group in (training, held_out, others)]
        fingerprints = [[scan.fingerprint for scan in group] for group in (training, held_out, others)]
        counts = {"training_cts": len(training), "validation_cts": len(held_out)}
        return Contents(self._settings, fingerprints, counts, bool(held_out))

    def images(self, rng: np.random.Generator, device: torch.device) -> tuple[Source, Batch]:
        self._status("Rendering the first views")
        training, held_out, others = self._anatomies
        source = endless_source(training, others, self._settings, rng, device)
        return source, validation_batch(held_out or training, self._settings, device)
