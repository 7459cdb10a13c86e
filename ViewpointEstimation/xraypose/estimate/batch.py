"""From files to written results, for the command line and for Slicer's batch script."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from xraypose.errors import InputError
from xraypose.estimate.job import Answer, CtError, Job
from xraypose.estimate.stamps import Stamper
from xraypose.estimate.workers import OneThread, Queue, Workers
from xraypose.io.files import FileError, PathLike, identity
from xraypose.io.radiograph_file import RadiographFile
from xraypose.io.result import Result
from xraypose.io.result_files import read_result
from xraypose.io.result_folder import ResultFolder, ResultPaths
from xraypose.io.result_names import frame_name, result_names
from xraypose.io.xray_search import xrays_among
from xraypose.threads import Progress, ignore_progress, run_with_progress

_REPORT_SECONDS = 0.04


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
    kept: bool = False
    """True if the result is from an earlier run."""


def estimate_files(
    ct_path: PathLike,
    xray_paths: Sequence[PathLike],
    out_dir: PathLike,
    geometry: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    on_image: Callable[[Outcome], object] | None = None,
    **job_fields: Any,
) -> list[Outcome]:
    """`run_jobs` for one CT and its X-rays, or folders of them. The keywords are further fields of `Job`."""
    outcomes = []

    def collect(outcome: Outcome) -> None:
        outcomes.append(outcome)
        if on_image:
            on_image(outcome)

    xrays = xrays_among([Path(path) for path in xray_paths], Path(ct_path))
    jobs = [Job(Path(ct_path), xray, geometry=geometry or {}, **job_fields) for xray in xrays]
    run_jobs(jobs, out_dir, progress, collect)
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
        for job in run.frame_by_frame(_named(jobs), lambda: report(0, "Looking at the files")):
            if redo or not run.keep_earlier(job):
                remaining.append(job)
        if remaining:
            with closing(start_workers(remaining)) as workers:
                run.work_through(remaining, workers, report)
    finally:
        run.folder.write_summary()
    report(1.0, "Done")
    return run.folder.page_path


def _named(jobs: Sequence[Job]) -> list[Job]:
    """Without repeats. An X-ray that is paired with several CTs gets theirs in front of its name."""
    unique: dict[object, Job] = {}
    for job in jobs:
        job = replace(job, geometry={key: value for key, value in job.geometry.items() if value is not None})
        unique.setdefault((identity(job.xray) or job.xray, repr(replace(job, xray=Path()))), job)
    cts_by_xray = defaultdict(set)
    for job in unique.values():
        cts_by_xray[job.xray].add(job.ct)
    names, ct_names = _names(cts_by_xray), _names(job.ct for job in jobs)
    return [
        replace(
            job, name=job.name or f"{ct_names[job.ct]}_" * (len(cts_by_xray[job.xray]) > 1) + names[job.xray]
        )
        for job in unique.values()
    ]


def _names(paths: Iterable[Path]) -> dict[Path, str]:
    distinct = list(dict.fromkeys(paths))
    return dict(zip(distinct, result_names(distinct), strict=True))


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
        inputs = {value for job in jobs for value in vars(job).values() if isinstance(value, Path)}
        self.folder = ResultFolder(out_dir, inputs)
        self._on_image = on_image
        self._stamper = Stamper(out_dir)
        self._ct_names = _names(job.ct for job in jobs)

    def frame_by_frame(self, jobs: list[Job], tick: Callable[[], object]) -> Iterator[Job]:
        for job in jobs:
            tick()
            try:
                count = RadiographFile(job.xray).frame_count
            except FileError as error:
                self.refuse(job.xray, job.frame, error, job.ct)
                continue
            for frame in range(count) if job.frame is None and count > 1 else [job.frame]:
                tick()
                yield replace(job, frame=frame, name=frame_name(job.name, frame))

    def keep_earlier(self, job: Job) -> bool:
        earlier = self.folder.finished(self._stamper.stamp(job))
        try:
            results = [read_result(files.json) for files in earlier]
        except InputError:
            return False
        for files, result in zip(earlier, results, strict=True):
            self.folder.keep(files)
            self._on_image(Outcome(job.xray, job.frame, result, files, kept=True))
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
            for name in set(workers.names()) - {name for name, _ in running.values()}:
                if queue:
                    job = queue.take(name)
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
            if len(self._ct_names) == 1:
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
        for name, xray, frame, result, overlay in answers:
            about: dict[str, Any] = {"image": xray.name, "frame": frame, "ct": self._ct_names[job.ct]}
            files = self.folder.write(name, result, overlay, stamp=stamp, **about)
            outcomes.append(Outcome(xray, frame, result, files))
        return outcomes
