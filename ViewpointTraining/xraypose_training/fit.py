"""A whole training run, from CT files to a model file."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from xraypose.errors import InputError
from xraypose.io.files import FileError, make_folder, replacing
from xraypose_training.checkpoint import Checkpoint, checkpoint_path
from xraypose_training.export import export
from xraypose_training.hardware import Hardware, hardware_for
from xraypose_training.loop import Loop, Report
from xraypose_training.method import QuaternionClassification
from xraypose_training.networks import Network, backbone
from xraypose_training.optimizer import optimizers_for
from xraypose_training.patients import Scan, read_scan, split_by_patient
from xraypose_training.schedule import Schedule
from xraypose_training.settings import Settings
from xraypose_training.source import RenderedSource, validation_batch

_SAMPLE_COLUMNS = 6


@dataclass(frozen=True)
class Job:
    """What to train on, where, and what to write."""

    cts: Sequence[Path]
    out: Path
    validation_cts: Sequence[Path] = ()
    other_cts: Sequence[Path] = ()
    """Other anatomy, which the model learns to turn down."""
    resume: bool = False
    note: str = ""
    """Kept in the model: the place for the data's credit."""
    samples: Path | None = None
    """Where to write a PNG of some training images."""
    checkpoint_seconds: float = 30.0
    device: str = "auto"
    threads: int | None = None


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
    checkpoint = checkpoint_path(job.out)
    if checkpoint.exists() and not job.resume:
        raise FileError(checkpoint, "this holds an unfinished run; resume it, or delete it to start again")
    if job.resume and job.out.exists() and not checkpoint.exists():
        raise FileError(job.out, "this model is finished, so there is nothing to resume")


def _fit(
    job: Job, settings: Settings, hardware: Hardware, report: Report, cancelled: Callable[[], bool]
) -> bool:
    def stop_if_cancelled(*_: object) -> None:
        if cancelled():
            raise CancelledError

    def status(text: str) -> None:
        stop_if_cancelled()
        report({"event": "status", "text": text})

    def read(paths: Sequence[Path], kind: str) -> list[Scan]:
        scans = []
        for number, path in enumerate(paths, 1):
            status(f"Reading {kind} {number} of {len(paths)}")
            scans.append(read_scan(path, settings.input_size, stop_if_cancelled))
        return scans

    if not job.cts:
        raise InputError("there is no CT to train on")
    # Made first, so that a wrong name or size is refused before any CT is read.
    torch.manual_seed(settings.seed)
    method = QuaternionClassification(settings)
    body, features = backbone(settings.network, settings.input_size)
    network = Network(settings.input_size, body, features, method.head(features))
    network.to(hardware.device, memory_format=torch.channels_last)
    network.precision = hardware.precision
    optimizers = optimizers_for(network, settings)

    scans, named = read(job.cts, "CT"), read(job.validation_cts, "validation CT")
    training, held_out = split_by_patient(scans, named, settings.validation_share, settings.seed)
    others = read(job.other_cts, "other CT")
    fingerprints = [[scan.fingerprint for scan in group] for group in (training, held_out, others)]
    checkpoint = Checkpoint(job.out, settings, fingerprints, network, optimizers)
    schedule = checkpoint.load() if job.resume and checkpoint.path.exists() else Schedule()
    if hardware.agreed(schedule.step) != schedule.step:
        raise FileError(checkpoint.path, "to resume, every machine must see this same file")
    if settings.variety is None:
        settings = replace(settings, variety=float(len(training) > 1))

    status("Rendering the first views")
    rng = np.random.default_rng([settings.seed, hardware.rank, schedule.step])
    anatomies, other_anatomies, validated = (
        [scan.anatomy for scan in group] for group in (training, others, held_out or training)
    )
    source = RenderedSource(anatomies, other_anatomies, settings, rng, hardware.device)
    validation = validation_batch(validated, settings, hardware.device)
    first_images = source.batch().images
    if job.samples and hardware.leads:
        _save_samples(first_images, job.samples)
    run = {
        "training_cts": len(training),
        "validation_cts": len(held_out),
        "device": hardware.device.type,
        "processes": hardware.processes,
    }
    report({"event": "start", "step": schedule.step, **run})
    loop = Loop(
        *(settings, hardware, method, network, optimizers, source, validation),
        *(checkpoint, job.checkpoint_seconds, report, cancelled),
    )
    loop.save(schedule)
    accuracy = loop.run(schedule)
    if accuracy and hardware.leads:
        report({"event": "status", "text": "Writing the model"})
        measured = accuracy._asdict() | {"on_other_patients": bool(held_out)}
        spent = {"step": schedule.step, "seconds": schedule.seconds}
        spent["data_share"] = schedule.data_seconds / schedule.seconds
        description = method.description() | {
            "input_size": settings.input_size,
            "every_roll": settings.views.every_roll,
            "note": job.note,
            "training": run | spent | {"settings": asdict(settings), "fingerprints": fingerprints[0]},
            "accuracy": measured,
        }
        export(network, description, job.out)
        checkpoint.path.unlink()
        report({"event": "done", **spent, **measured})
    return accuracy is not None


def _save_samples(images: torch.Tensor, path: Path) -> None:
    tiles = images[: 2 * _SAMPLE_COLUMNS, 0].cpu().numpy()
    tiles = (tiles / np.maximum(tiles.max(axis=(1, 2), keepdims=True), 1e-6)).clip(0, 1)
    sheet = np.block([list(tiles[:_SAMPLE_COLUMNS]), list(tiles[_SAMPLE_COLUMNS:])])
    with replacing(path) as scratch:
        Image.fromarray((sheet * 255).astype(np.uint8)).save(scratch, "PNG")
