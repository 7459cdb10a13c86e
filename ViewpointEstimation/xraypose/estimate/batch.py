"""From files to written results, for the command line and for Slicer's batch script."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from xraypose.errors import InputError
from xraypose.estimate.estimator import Estimator
from xraypose.io.ct import read_ct
from xraypose.io.files import FileError, PathLike, blaming, identity
from xraypose.io.overlay import draw_overlay, panel_camera
from xraypose.io.radiograph import Radiograph
from xraypose.io.radiograph_file import RadiographFile
from xraypose.io.result import Result
from xraypose.io.result_folder import ResultFolder, ResultPaths
from xraypose.io.result_names import frame_name, result_names
from xraypose.threads import Progress, ignore_progress, run_with_progress

# Reading the CT takes about this share of the time that one image does.
_READING_SHARE = 0.15


@dataclass(frozen=True)
class Outcome:
    """What became of one image, or of one frame: a result and its files, or else an error."""

    path: Path
    frame: int | None = None
    """None unless the file has several."""
    result: Result | None = None
    files: ResultPaths | None = None
    error: str | None = None
    """One line that names the file and the cause."""


def estimate_files(
    ct_path: PathLike,
    xray_paths: Sequence[PathLike],
    out_dir: PathLike,
    geometry: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    on_image: Callable[[Outcome], object] | None = None,
    *,
    series: int | None = None,
) -> list[Outcome]:
    """Estimate every frame of every X-ray, and write the results and summary.csv into `out_dir`.

    `geometry` holds fields of `Radiograph` (sdd, pixel_spacing, ...) that replace what the files say; None
    leaves one alone. `on_image` hears of each outcome as it comes. A bad X-ray is an outcome with an error,
    but a bad CT or folder raises `InputError`. After a cancel, the summary still lists what was finished.
    """
    report = progress or ignore_progress
    paths = list({identity(path) or path: Path(path) for path in xray_paths}.values())
    folder = ResultFolder(out_dir, [ct_path, *paths])
    reading = _READING_SHARE / (_READING_SHARE + len(paths))
    ct = read_ct(ct_path, _part(report, 0, reading), series=series)
    with blaming(ct_path):
        estimator = Estimator(ct)
    outcomes = []
    try:
        for index, (path, name) in enumerate(zip(paths, result_names(paths), strict=True)):
            share = (1 - reading) / len(paths)
            file_progress = _part(report, reading + index * share, share)
            for outcome in _estimate_frames(estimator, path, name, folder, geometry or {}, file_progress):
                outcomes.append(outcome)
                if on_image:
                    on_image(outcome)
    finally:
        folder.write_summary()
    report(1.0, "Done")
    return outcomes


def write_result(
    folder: ResultFolder,
    name: str,
    estimator: Estimator,
    radiograph: Radiograph,
    result: Result,
    *,
    image: str,
    frame: int | None = None,
) -> ResultPaths:
    """Draw the overlay and write it with the JSON and the .tfm."""
    drr = estimator.renderer.render(panel_camera(result.camera))
    overlay = draw_overlay(radiograph, drr, result)
    return folder.write(frame_name(name, frame), result, overlay, image=image, frame=frame)


def _part(progress: Progress, start: float, share: float) -> Progress:
    return lambda done, step: progress(start + done * share, step) if done < 1 else None


def _estimate_frames(
    estimator: Estimator,
    path: Path,
    name: str,
    folder: ResultFolder,
    geometry: Mapping[str, Any],
    progress: Progress,
) -> Iterator[Outcome]:
    def solve(frame: int | None, report: Progress) -> Outcome:
        report(0, "Reading the X-ray")
        with blaming(path):
            radiograph = file.radiograph(frame or 0).with_geometry(**geometry)
            result = estimator.estimate(radiograph, _part(report, 0, 0.95))
        report(0.95, "Writing the result")
        files = write_result(folder, name, estimator, radiograph, result, image=path.name, frame=frame)
        return Outcome(path, frame, result, files)

    try:
        file = RadiographFile(path)
    except InputError as error:
        yield Outcome(path, error=str(error))
        return
    count = file.frame_count
    for index in range(count):
        frame = index if count > 1 else None
        try:
            yield run_with_progress(partial(solve, frame), _part(progress, index / count, 1 / count))
        except FileError as error:
            yield Outcome(path, frame, error=f"{error}{'' if frame is None else f' (frame {frame})'}")
