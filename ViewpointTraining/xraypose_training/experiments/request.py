"""What a user asks of an experiment."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

DEFAULT_MINUTES = 10.0


@dataclass(frozen=True)
class Request:
    name: str
    train: Sequence[Path]
    test: Sequence[Path]
    out: Path
    minutes: float | None = None
    """For everything. With neither this nor `steps`, it is `DEFAULT_MINUTES`."""
    steps: int | None = None
    """For each model. By default, as many as the minutes allow."""
    repeats: int = 1
    seed: int = 0
    network: str = "small"
    input_size: int = 32
    batch_size: int = 128
    device: str = "auto"
    threads: int | None = None
    categories: Sequence[str] = ()
    """For pascal3d; by default, all."""
    synthetic: Path | None = None
