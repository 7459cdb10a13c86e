"""One job: these files in, these results out. It writes nothing, so it can run on any worker."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from xraypose.errors import InputError
from xraypose.estimate.classifier import Classifier
from xraypose.estimate.estimator import Estimator
from xraypose.geometry.camera import Camera
from xraypose.io.camera_files import read_camera
from xraypose.io.ct import read_ct
from xraypose.io.files import FileError, blaming
from xraypose.io.overlay import draw_overlay, panel_camera
from xraypose.io.radiograph import Radiograph
from xraypose.io.radiograph_file import read_radiograph
from xraypose.io.result import Result
from xraypose.threads import Progress, ignore_progress

# Reading the CT takes about this share of the time that its first image does.
_READING_SHARE = 0.15


@dataclass(frozen=True)
class Job:
    """Every field but `name` counts in deciding whether a result from an earlier run still holds."""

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
    name: str = ""
    """Of its results; by default, from the X-ray's."""

    @property
    def group(self) -> tuple[object, ...]:
        """Equal for jobs that one `Estimator` serves."""
        return self.ct, self.series, self.voxel_size


class Answer(NamedTuple):
    name: str
    xray: Path
    frame: int | None
    result: Result
    overlay: Image.Image


class CtError(FileError):
    """It holds for every job of the group."""


class Solver:
    """Does one job at a time, and keeps the last CT for the next."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._loaded: dict[object, Estimator] = {}

    def solve(self, job: Job, run_id: str, report: Progress = ignore_progress) -> list[Answer]:
        """A worker may outlive a run and its files, so a CT is kept only while `run_id` is the same."""
        with self._lock:
            key = (run_id, job.group)
            if key not in self._loaded:
                self._loaded.clear()
                self._loaded[key] = _estimator(job, _part(report, 0, _READING_SHARE))
            with blaming(job.xray):
                return _answers(job, self._loaded[key], _part(report, _READING_SHARE, 1))


_solver_of_this_process = Solver()


def solve_on_worker(job: Job, run_id: str) -> list[Answer]:
    return _solver_of_this_process.solve(job, run_id)


def overlay_of(estimator: Estimator, radiograph: Radiograph, result: Result) -> Image.Image:
    return draw_overlay(radiograph, estimator.renderer.render(panel_camera(result.camera)), result)


def _part(progress: Progress, start: float, stop: float) -> Progress:
    return lambda done, step: progress(start + done * (stop - start), step) if done < 1 else None


def _estimator(job: Job, report: Progress) -> Estimator:
    try:
        with blaming(job.ct):
            return Estimator(read_ct(job.ct, report, series=job.series, voxel_size=job.voxel_size))
    except FileError as error:
        raise CtError(error.path, error.cause) from error


def _answers(job: Job, estimator: Estimator, report: Progress) -> list[Answer]:
    report(0, "Reading the X-ray")
    radiograph = read_radiograph(job.xray, job.frame).with_geometry(**job.geometry)
    if job.start is None:
        hints = Classifier(job.model).hints(radiograph) if job.model else []
        result = estimator.estimate(radiograph, _part(report, 0, 0.95), hints=hints)
    else:
        start = read_camera(job.start, detector=radiograph.unposed_camera(), ct=estimator.ct)
        with blaming(job.start):
            radiograph = _completed_by(radiograph, start)
        result = estimator.refine(radiograph, start, _part(report, 0, 0.95))
    report(0.95, "Drawing the overlay")
    return [Answer(job.name, job.xray, job.frame, result, overlay_of(estimator, radiograph, result))]


def _completed_by(radiograph: Radiograph, start: Camera) -> Radiograph:
    """The geometry that neither the header nor the user gave comes from the starting camera."""
    if start.image_size != radiograph.image_size:
        sizes = ("x".join(map(str, each.image_size)) for each in (start, radiograph))
        raise InputError("this camera has {} pixels, but the X-ray {}".format(*sizes))
    unknown = radiograph.assumed
    if np.allclose(np.abs(start.intrinsics), np.abs(radiograph.unposed_camera().intrinsics), atol=1e-3):
        return radiograph  # the file had no detector of its own, so what was assumed still is
    focal_lengths = np.abs(np.diag(start.intrinsics)[:2])
    sdd = radiograph.sdd or start.sdd
    if "sdd" in unknown and "pixel_spacing" not in unknown:
        sdd = float(np.mean(focal_lengths * np.array(radiograph.pixel_spacing)))
    offered = {
        "sdd": sdd,
        "pixel_spacing": tuple((sdd / focal_lengths).tolist()),
        "principal_point": start.principal_point,
    }
    return radiograph.with_geometry(**{name: value for name, value in offered.items() if name in unknown})
