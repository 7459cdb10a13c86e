"""One job: these files in, these results out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from xraypose.io.files import FileError
from xraypose.io.result import Result

MatchedPoints = tuple[tuple[float, ...], ...]
"""For each point: its column and row on the X-ray, then its R, A and S in the CT."""


@dataclass(frozen=True)
class Job:
    """Every field but the names counts in deciding whether a result from an earlier run still holds."""

    ct: Path
    xray: Path
    frame: int | None = None
    """None for all of a file's frames, which `run_jobs` makes a job each."""
    geometry: Mapping[str, Any] = field(default_factory=dict)
    """Fields of `Radiograph` (sdd, pixel_spacing, ...) that replace what the file says."""
    start: Path | None = None
    """A camera file. The pose is refined from it rather than searched for."""
    model: Path | None = None
    """A classifier, whose answers the search tries first."""
    series: int | None = None
    voxel_size: tuple[float, float, float] | None = None
    masks: tuple[Path, ...] = ()
    """Masks or label maps. Each bone in them is registered by itself."""
    labels: tuple[str, ...] = ()
    """The bones to take from `masks`, by name or number; by default all."""
    points: MatchedPoints = ()
    """The pose is refined from these rather than searched for."""
    other_xrays: tuple[Path, ...] = ()
    """Taken at the same moment as `xray`, and solved together with it."""
    cameras: tuple[Path, ...] = ()
    """The calibration of each of `xrays`."""
    track: bool = True
    """Whether the frames of one file are a run."""
    run: str = ""
    """Jobs with the same name here are the frames of one run. Each starts from the pose of the one before."""
    name: str = ""
    """Of its results; by default, from the X-ray's."""
    other_names: tuple[str, ...] = ()
    """The same for `other_xrays`."""

    @property
    def xrays(self) -> tuple[Path, ...]:
        return self.xray, *self.other_xrays

    @property
    def group(self) -> tuple[object, ...]:
        """Equal for jobs that one `Subject` serves."""
        return self.ct, self.series, self.voxel_size, self.masks, self.labels

    @property
    def has_own_start(self) -> bool:
        """Whether something other than the frame before tells where to begin."""
        return bool(self.start or self.points or self.model)

    @property
    def paths(self) -> list[Path]:
        """Of all its input files."""
        return [*self.xrays, *self.masks, *self.cameras, *filter(None, (self.ct, self.start, self.model))]

    def with_paths(self, change: Callable[[Path], Any]) -> "Job":
        def changed(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(changed, value))
            return change(value) if isinstance(value, Path) else value

        return replace(self, **{name: changed(value) for name, value in vars(self).items()})


class Answer(NamedTuple):
    view: int
    """Its X-ray's place in the job's `xrays`."""
    suffix: str
    """What its bone adds to the X-ray's name."""
    result: Result
    overlay: bytes
    """A PNG file, so that a hundred bones' pictures take little memory."""
    about: dict[str, Any]
    """Further keys for its JSON."""


class CtError(FileError):
    """It holds for every job of the group."""
