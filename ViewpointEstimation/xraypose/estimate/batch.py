"""From files to written results, for the command line and for Slicer's batch script."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from xraypose.errors import InputError
from xraypose.estimate.cohort.job_list import jobs_for, named, names_of
from xraypose.estimate.cohort.stamps import Stamper
from xraypose.estimate.cohort.workers import OneThread, Queue, Workers
from xraypose.estimate.job import Answer, CtError, Job
from xraypose.io.files import FileError, PathLike
from xraypose.io.radiograph_file import RadiographFile
from xraypose.io.result import Result
from xraypose.io.result_files import read_result
from xraypose.io.result_folder import ResultFolder, ResultPaths
from xraypose.io.result_names import frame_name
from xraypose.threads import Progress, ignore_progress, run_with_progress

_REPORT_SECONDS = 0.04


@dataclass(frozen=True)
class Outcome:
    """What became of one image, frame or bone: a result and its files, or else an error."""

    path: Path
    frame: int | None = None
    """None unless the file has several."""
    result: Result | None = None
    files: ResultPaths | None = None
    error: str | None = None
    """One line that names the file and the cause."""
    kept: bool = False
    """True if the result is from an earlier run."""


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
    run = _Run(jobs, Path(out_dir), on_image or (lambda _: None))
    try:
        for xray, error in refused:
            run.refuse(xray, None, error)
        remaining = []
        for job in run.frame_by_frame(named(jobs), lambda: report(0, "Looking at the files")):
            if redo or not run.keep_earlier(job):
                remaining.append(job)
        if remaining:
            with closing(start_workers(remaining)) as workers:
                run.work_through(remaining, workers, report)
    finally:
        run.folder.write_summary()
    report(1.0, "Done")
    return run.folder.page_path


def _frame_count(job: Job) -> int:
    first, *others = (RadiographFile(path).frame_count for path in job.xrays)
    for path, count in zip(job.other_xrays, others, strict=True):
        if count != first:
            raise FileError(path, f"this view has {count} frames, but the first has {first}")
    return first


def _answers_of(job: Job, future: Future[list[Answer]]) -> list[Answer]:
    """Whatever goes wrong with one job, the rest of a cohort must go on."""
    try:
        return future.result()
    except FileError:
        raise
    except (MemoryError, BrokenExecutor) as error:
        raise FileError(job.xray, "its worker ran out of memory or was stopped; try fewer workers") from error
    except Exception as error:
        raise FileError(job.xray, f"the estimate failed unexpectedly: {error!r:.200}") from error


class _Run:
    def __init__(self, jobs: Sequence[Job], out_dir: Path, on_image: Callable[[Outcome], object]) -> None:
        inputs = {path for job in jobs for path in job.paths}
        self.folder = ResultFolder(out_dir, inputs)
        self._on_image = on_image
        self._stamper = Stamper(out_dir)
        self._ct_names = names_of(job.ct for job in jobs)
        self._has_one_subject = len({job.group for job in jobs}) == 1

    def frame_by_frame(self, jobs: list[Job], tick: Callable[[], object]) -> Iterator[Job]:
        for job in jobs:
            tick()
            try:
                count = _frame_count(job)
            except FileError as error:
                self.refuse(job.xray, job.frame, error, job.ct)
                continue
            is_split = job.frame is None and count > 1
            run = job.run or (job.name if is_split and job.track and not job.has_own_start else "")
            for frame in range(count) if is_split else [job.frame]:
                tick()
                yield replace(job, frame=frame, run=run)

    def keep_earlier(self, job: Job) -> bool:
        earlier = self.folder.finished(self._stamper.stamp(job))
        try:
            results = [read_result(files.json) for files, _ in earlier]
        except InputError:
            return False
        xrays = {self._stamper.image(xray, job.frame): xray for xray in job.xrays}
        for (files, stamp), result in zip(earlier, results, strict=True):
            self.folder.keep(files)
            self._on_image(Outcome(xrays.get(stamp.image, job.xray), job.frame, result, files, kept=True))
        return bool(earlier)

    def refuse(self, xray: Path, frame: int | None, error: FileError, ct: Path | None = None) -> None:
        is_own = Path(error.path).absolute() == xray.absolute()
        cause = error.cause if is_own else f"{Path(error.path).name}: {error.cause}"
        self.folder.note_refusal(xray.name, frame, self._ct_names.get(ct or Path()), cause)
        line = FileError(xray, error.cause if is_own else str(error))
        self._on_image(Outcome(xray, frame, error=f"{line}{'' if frame is None else f' (frame {frame})'}"))

    def work_through(self, jobs: list[Job], workers: Workers, report: Progress) -> None:
        queue, run_id, done, furthest = Queue(jobs), uuid4().hex, 0, 0.0
        running: dict[Future[list[Answer]], tuple[Hashable, Job]] = {}

        def tick(*_: object) -> None:
            nonlocal furthest
            share, step = (
                workers.progress if isinstance(workers, OneThread) and running else (0, "Estimating")
            )
            furthest = max(furthest, (done + share) / len(jobs))
            report(furthest, step if len(jobs) == 1 else f"{done} of {len(jobs)} done")

        while queue or running:
            queue.keep_to(names := workers.names())
            for name in set(names) - {name for name, _ in running.values()}:
                if job := queue.take(name):
                    running[workers.submit(name, job, run_id)] = name, job
            tick()
            for future in wait(running, _REPORT_SECONDS, FIRST_COMPLETED).done:
                _, job = running.pop(future)
                done += self._finish(job, future, queue, tick)

    def _finish(self, job: Job, future: Future[list[Answer]], queue: Queue, tick: Progress) -> int:
        """The number of jobs that this one settles."""
        try:
            answers = _answers_of(job, future)
            outcomes = run_with_progress(lambda _: self._write(job, answers), tick)
        except CtError as error:
            if self._has_one_subject:
                raise
            lost = [job, *queue.take_group(job.group)]
            for each in lost:
                self.refuse(each.xray, each.frame, error, each.ct)
            return len(lost)
        except FileError as error:
            self.refuse(job.xray, job.frame, error, job.ct)
        else:
            for outcome in outcomes:
                self._on_image(outcome)
        return 1

    def _write(self, job: Job, answers: list[Answer]) -> list[Outcome]:
        stamp = self._stamper.stamp(job)._replace(results=len(answers))
        outcomes = []
        for view, suffix, result, overlay, more in answers:
            xray, name = job.xrays[view], (job.name, *job.other_names)[view]
            files = self.folder.write(
                frame_name(name, job.frame) + suffix,
                result,
                overlay,
                image=xray.name,
                frame=job.frame,
                ct=self._ct_names[job.ct],
                stamp=stamp._replace(image=self._stamper.image(xray, job.frame)),
                more=more,
            )
            outcomes.append(Outcome(xray, job.frame, result, files))
        return outcomes
