"""Where jobs run, and which job goes where."""

from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Protocol

from xraypose.estimate.job import Answer, Job, Solver


class Workers(Protocol):
    """Each does one job at a time."""

    def names(self) -> Sequence[Hashable]:
        """Those that there are now. It raises `InputError` if there will be none."""

    def submit(self, name: Hashable, job: Job, run_id: str) -> Future[list[Answer]]: ...

    def close(self) -> None:
        """Stop whatever is still running."""


class OneThread:
    """A worker in this process. An estimate spreads over the cores by itself, if less well."""

    def __init__(self) -> None:
        self.progress = (0.0, "Starting")
        """Of the job in hand."""
        self._thread, self._solver, self._closed = ThreadPoolExecutor(1), Solver(), False

    def names(self) -> Sequence[Hashable]:
        return [0]

    def submit(self, name: Hashable, job: Job, run_id: str) -> Future[list[Answer]]:
        self.progress = (0.0, "Starting")
        return self._thread.submit(self._solver.solve, job, run_id, self._report)

    def close(self) -> None:
        self._closed = True
        self._thread.shutdown()

    def _report(self, done: float, step: str) -> None:
        if self._closed:
            raise CancelledError
        self.progress = (done, step)


class Queue:
    """Hands out jobs so that each CT is read as few times as it can be, and no worker is idle."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._groups: dict[object, deque[Job]] = {}
        self._group_by_worker: dict[Hashable, object] = {}
        for job in jobs:
            self._groups.setdefault(job.group, deque()).append(job)

    def __bool__(self) -> bool:
        return bool(self._groups)

    def take(self, worker: Hashable) -> Job:
        """One of the CT that the worker has; else of one that nobody has; else of the one with most left."""
        group = self._group_by_worker.get(worker)
        if group not in self._groups:
            held = set(self._group_by_worker.values())
            group = next((each for each in self._groups if each not in held), None)
            group = group or max(self._groups, key=lambda each: len(self._groups[each]))
        self._group_by_worker[worker] = group
        job = self._groups[group].popleft()
        if not self._groups[group]:
            del self._groups[group]
        return job

    def take_group(self, group: object) -> list[Job]:
        return list(self._groups.pop(group, ()))
