"""What became of each job: written to the results' folder, and told to the caller."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from xraypose.errors import InputError
from xraypose.estimate.cohort.job_list import names_of
from xraypose.estimate.cohort.stamps import Stamper
from xraypose.estimate.job import Answer, Job
from xraypose.io.files import FileError
from xraypose.io.result import Result
from xraypose.io.result_files import read_result
from xraypose.io.result_folder import ResultFolder, ResultPaths
from xraypose.io.result_names import frame_name
from xraypose.threads import Progress, run_with_progress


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


class Ledger:
    def __init__(self, jobs: Sequence[Job], out_dir: Path, on_image: Callable[[Outcome], object]) -> None:
        inputs = {path for job in jobs for path in job.paths}
        self.folder = ResultFolder(out_dir, inputs)
        self.on_image = on_image
        self._stamper = Stamper(out_dir)
        self._ct_names = names_of(job.ct for job in jobs)
        self._given_names = {job.name for job in jobs}

    def keep_earlier(self, job: Job) -> bool:
        name = frame_name(job.name, job.frame) if self._is_named(job) else None
        earlier = self.folder.finished(self._stamper.stamp(job), name)
        try:
            results = [read_result(files.json) for files, _ in earlier]
        except InputError:
            return False
        xrays = {self._stamper.image(xray, job.frame): xray for xray in job.xrays}
        for (files, stamp), result in zip(earlier, results, strict=True):
            self.folder.keep(files)
            self.on_image(Outcome(xrays.get(stamp.image, job.xray), job.frame, result, files, kept=True))
        return bool(earlier)

    def refuse(self, xray: Path, frame: int | None, error: FileError, ct: Path | None = None) -> None:
        is_own = Path(error.path).absolute() == xray.absolute()
        cause = error.cause if is_own else f"{Path(error.path).name}: {error.cause}"
        if os.path.isfile(xray):  # noqa: PTH113 (it never raises)
            self.folder.note_content(self._stamper.image(xray, None), lambda: self._stamper.content(xray))
        self.folder.note_refusal(xray.name, frame, self._ct_names.get(ct or Path()), cause)
        line = FileError(xray, error.cause if is_own else str(error))
        self.on_image(Outcome(xray, frame, error=f"{line}{'' if frame is None else f' (frame {frame})'}"))

    def record(self, job: Job, answers: list[Answer], tick: Progress) -> list[Outcome]:
        return run_with_progress(lambda _: self._write(job, answers), tick)

    def _write(self, job: Job, answers: list[Answer]) -> list[Outcome]:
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
                stamp=self._stamper.of_result(job, xray, is_lone=not suffix)._replace(results=len(answers)),
                more=more,
                name_is_given=self._is_named(job),
            )
            outcomes.append(Outcome(xray, job.frame, result, files))
        return outcomes

    def _is_named(self, job: Job) -> bool:
        """By the user. A name that xraypose chose depends on the other X-rays of the call."""
        return job.name in self._given_names and not job.other_xrays
