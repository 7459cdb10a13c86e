"""A whole training run, from its files to a model file."""

import shutil
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import asdict
from itertools import count
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from xraypose.io.files import FileError, check_not_input, make_folder, replacing
from xraypose.io.model_file import ModelDescription
from xraypose_training.checkpoint import Checkpoint
from xraypose_training.export import export
from xraypose_training.hardware import Hardware, hardware_for
from xraypose_training.job import Job, checkpoint_path
from xraypose_training.learner import Learner
from xraypose_training.loop import Loop, Report
from xraypose_training.material import CtMaterial, Material
from xraypose_training.photographs.material import PhotographMaterial
from xraypose_training.schedule import Schedule
from xraypose_training.settings import Settings

__all__ = ["Job", "fit"]

_SAMPLE_COLUMNS = 6


def fit(
    job: Job,
    settings: Settings,
    report: Report = lambda event: None,
    cancelled: Callable[[], bool] = lambda: False,
) -> bool:
    """Train and write the model. False if `cancelled` said so first; a checkpoint is then left to resume."""
    _check_destination(job)
    with hardware_for(job.device, job.threads) as hardware:
        try:
            return _fit(job, settings, hardware, report if hardware.leads else lambda event: None, cancelled)
        except CancelledError:
            return False


def _check_destination(job: Job) -> None:
    if job.out.suffix.lower() != ".onnx" or job.out.is_dir():
        raise FileError(job.out, "a model must be a file whose name ends in .onnx")
    make_folder(job.out.parent)
    check_not_input([job.samples] if job.samples else [], [*job.cts, *job.validation_cts, *job.other_cts])
    checkpoint = checkpoint_path(job.out)
    if checkpoint.exists() and not job.resume:
        raise FileError(checkpoint, "this holds an unfinished run; resume it, or delete it to start again")
    if job.resume and job.out.exists() and not checkpoint.exists():
        raise FileError(job.out, "this model is finished, so there is nothing to resume")


def _fit(
    job: Job, settings: Settings, hardware: Hardware, report: Report, cancelled: Callable[[], bool]
) -> bool:
    def status(text: str | None = None) -> None:
        if cancelled():
            raise CancelledError
        if text:
            report({"event": "status", "text": text})

    material: Material = (PhotographMaterial if job.categories else CtMaterial)(job, settings, status)
    # Made first, so that a wrong name or size is refused before any CT is read.
    learner = Learner(material.method(), settings, hardware)
    contents = material.read()
    checkpoint = Checkpoint(
        job.out, settings, contents.fingerprints, learner.network, learner.optimizers, job.note
    )
    schedule = checkpoint.load() if job.resume and checkpoint.path.exists() else Schedule()
    if hardware.agreed(schedule.step) != schedule.step:
        raise FileError(checkpoint.path, "to resume, every machine must see this same file")

    settings, rng = contents.settings, np.random.default_rng([settings.seed, hardware.rank, schedule.step])
    source, validation = material.images(rng, hardware.device)
    first_images = source.batch().images
    if job.samples and hardware.leads:
        _save_samples(first_images, job.samples)
    run = contents.counts | {"device": hardware.device.type, "processes": hardware.processes}
    report({"event": "start", "step": schedule.step, **run})
    loop = Loop(
        *(settings, hardware, learner, source, cancelled, report),
        *(validation, checkpoint, job.checkpoint_seconds),
    )
    loop.save(schedule)
    finished = loop.run(schedule)
    if finished and hardware.leads:
        measured = loop.validate(schedule)._asdict() | {"on_other_patients": contents.held_out}
        report({"event": "status", "text": "Writing the model"})
        spent = {"step": schedule.step, "seconds": schedule.seconds}
        spent["data_share"] = schedule.data_seconds / schedule.seconds
        training = run | spent | {"settings": asdict(settings), "fingerprints": contents.fingerprints[0]}
        description = ModelDescription(
            learner.method.readouts(),
            settings.input_size,
            settings.views.every_roll and not job.categories,
            settings.plain,
            {"note": checkpoint.note, "training": training, "accuracy": measured},
        )
        kept = _keep_a_copy(job.out)
        export(learner.network, description, job.out)
        checkpoint.path.unlink()
        report({"event": "done", **spent, **measured, "replaced": kept})
    return finished


def _keep_a_copy(model: Path) -> str | None:
    """Its name, if there was a file to copy. That may have taken days to train."""
    if not model.exists():
        return None
    names = (model.with_suffix(f".replaced-{number}.onnx") for number in count(1))
    copy = next(name for name in names if not name.exists())
    with replacing(copy) as scratch:
        shutil.copy2(model, scratch)
    return copy.name


def _save_samples(images: torch.Tensor, path: Path) -> None:
    tiles = images[: 2 * _SAMPLE_COLUMNS, 0].cpu().numpy()
    tiles = (tiles / np.maximum(tiles.max(axis=(1, 2), keepdims=True), 1e-6)).clip(0, 1)
    sheet = np.block([list(tiles[:_SAMPLE_COLUMNS]), list(tiles[_SAMPLE_COLUMNS:])])
    with replacing(path) as scratch:
        Image.fromarray((sheet * 255).astype(np.uint8)).save(scratch, "PNG")
