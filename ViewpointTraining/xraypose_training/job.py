"""The files and the hardware of a training run. It imports no torch, so Slicer can read it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


def checkpoint_path(model_path: Path) -> Path:
    return model_path.with_suffix(".checkpoint.npz")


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
    categories: Sequence[str] = ()
    """With any, the one entry of `cts` is a PASCAL3D+ folder, and the model has a head for each."""
    synthetic: Path | None = None
    """A folder of rendered pictures to add to those photographs."""
