"""Keeping the workers busy until every job is settled."""

from collections.abc import Hashable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from uuid import uuid4

from xraypose.estimate.cohort.ledger import Ledger
from xraypose.estimate.cohort.workers import OneThread, Queue, Workers
from xraypose.estimate.job import Answer, CtError, Job
from xraypose.io.files import FileError
from xraypose.threads import Progress

_REPORT_SECONDS = 0.04


def work_through(jobs: list[Job], workers: Workers, ledger: Ledger, report: Progress, *, alone: bool) -> None:
    """If the jobs' CT is `alone` in the call and cannot be used, that is raised, not recorded for each."""
    queue, run_id, done, furthest = Queue(jobs), uuid4().hex, 0, 0.0
    running: dict[Future[list[Answer]], tuple[Hashable, Job]] = {}

    def tick(*_: object) -> None:
        nonlocal furthest
        share, step = workers.progress if isinstance(workers, OneThread) and running else (0, "Estimating")
        furthest = max(furthest, (done + share) / len(jobs))
        report(furthest, step if len(jobs) == 1 else f"{done} of {len(jobs)} done")

    def finish(job: Job, future: Future[list[Answer]]) -> int:
        """The number of jobs that this one settles."""
        try:
            outcomes = ledger.record(job, _answers_of(job, future), tick)
        except FileError as error:
            if isinstance(error, CtError) and alone:
                raise
            lost = [job, *queue.take_group(job.group)] if isinstance(error, CtError) else [job]
            for each in lost:
                ledger.refuse(each.xray, each.frame, error, each.ct)
            return len(lost)
        for outcome in outcomes:
            ledger.on_image(outcome)
        return 1

    while queue or running:
        queue.keep_to(names := workers.names())
        for name in set(names) - {name for name, _ in running.values()}:
            if job := queue.take(name):
                running[workers.submit(name, job, run_id)] = name, job
        tick()
        for future in wait(running, _REPORT_SECONDS, FIRST_COMPLETED).done:
            _, job = running.pop(future)
            done += finish(job, future)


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
