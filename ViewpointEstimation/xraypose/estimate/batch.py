"""From files to written results, for the command line and for Slicer's batch script."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from xraypose.estimate.cohort.dispatch import work_through
from xraypose.estimate.cohort.job_list import jobs_for, named
from xraypose.estimate.cohort.ledger import Ledger, Outcome
from xraypose.estimate.cohort.workers import OneThread, Workers
from xraypose.estimate.job import Job
from xraypose.io.files import FileError, PathLike
from xraypose.io.radiograph_file import RadiographFile
from xraypose.threads import Progress, ignore_progress


def estimate_files(
    ct_path: PathLike,
    xray_paths: Sequence[PathLike],
    out_dir: PathLike,
    geometry: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    on_image: Callable[[Outcome], object] | None = None,
    *,
    masks: Sequence[PathLike] = (),
    labels: Sequence[str | int] = (),
    cameras: Sequence[PathLike] = (),
    points: Sequence[Sequence[Sequence[float]]] = (),
    as_run: bool = False,
    **job_fields: Any,
) -> list[Outcome]:
    """`run_jobs` for one CT and its X-rays, or folders of them.

    `cameras` has a calibration for each X-ray, and `points` rows of (column, row, R, A, S) for each. `as_run`
    makes the files the frames of one run. The other keywords are fields of `Job`.
    """
    outcomes = []

    def collect(outcome: Outcome) -> None:
        outcomes.append(outcome)
        if on_image:
            on_image(outcome)

    common = Job(
        Path(ct_path),
        Path(),
        geometry=geometry or {},
        masks=tuple(map(Path, masks)),
        labels=tuple(map(str, labels)),
        cameras=tuple(map(Path, cameras)),
        **job_fields,
    )
    matched = [tuple(tuple(map(float, point)) for point in each) for each in points]
    run_jobs(jobs_for(common, list(map(Path, xray_paths)), matched, as_run), out_dir, progress, collect)
    return outcomes


def run_jobs(
    jobs: Sequence[Job],
    out_dir: PathLike,
    progress: Progress | None = None,
    on_image: Callable[[Outcome], object] | None = None,
    *,
    refused: Iterable[tuple[Path, FileError]] = (),
    redo: bool = False,
    start_workers: Callable[[list[Job]], Workers] = lambda _: OneThread(),
) -> Path:
    """Do the jobs, write their results and summary.csv into `out_dir`, and return the page of overlays.

    `on_image` hears of each outcome as it comes. A job that an earlier run finished, from the same files and
    options, is not done again unless `redo`. A bad file is an outcome with an error, as is each X-ray in
    `refused`; but a bad folder, or a bad CT when there is only one, raises `InputError`. After a cancel, the
    summary still lists what was finished. `start_workers` is given the jobs that remain.
    """
    report = progress or ignore_progress
    ledger = Ledger(jobs, Path(out_dir), on_image or (lambda _: None))
    try:
        for xray, error in refused:
            ledger.refuse(xray, None, error)
        remaining = []
        for job in _frame_by_frame(named(jobs), ledger, lambda: report(0, "Looking at the files")):
            if redo or not ledger.keep_earlier(job):
                remaining.append(job)
        if remaining:
            with closing(start_workers(remaining)) as workers:
                work_through(remaining, workers, ledger, report, alone=len({job.group for job in jobs}) == 1)
    finally:
        ledger.folder.write_summary()
    report(1.0, "Done")
    return ledger.folder.page_path


def _frame_by_frame(jobs: list[Job], ledger: Ledger, tick: Callable[[], object]) -> Iterator[Job]:
    for job in jobs:
        tick()
        try:
            count = _frame_count(job)
        except FileError as error:
            ledger.refuse(job.xray, job.frame, error, job.ct)
            continue
        is_split = job.frame is None and count > 1
        run = job.run or (job.name if is_split and job.track and not job.has_own_start else "")
        for frame in range(count) if is_split else [job.frame]:
            tick()
            yield replace(job, frame=frame, run=run)


def _frame_count(job: Job) -> int:
    first, *others = (RadiographFile(path).frame_count for path in job.xrays)
    for path, count in zip(job.other_xrays, others, strict=True):
        if count != first:
            raise FileError(path, f"this view has {count} frames, but the first has {first}")
    return first
