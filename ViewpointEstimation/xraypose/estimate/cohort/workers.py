"""Where jobs run, and which job goes where."""

from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Protocol

from xraypose.estimate.cohort.solver import Solver
from xraypose.estimate.job import Answer, Job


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


def chains(jobs: Iterable[Job]) -> list[deque[Job]]:
    """The frames of each run, which one worker must do in order; and every other job by itself."""
    found: dict[object, deque[Job]] = {}
    for index, job in enumerate(jobs):
        found.setdefault((job.group, job.run) if job.run else index, deque()).append(job)
    return list(found.values())


class Queue:
    """Hands out jobs so that each CT is read as few times as it can be, and no worker is idle."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self._groups: dict[object, deque[deque[Job]]] = {}
        self._group_by_worker: dict[Hashable, object] = {}
        self._chain_by_worker: dict[Hashable, deque[Job]] = {}
        for chain in chains(jobs):
            self._groups.setdefault(chain[0].group, deque()).append(chain)

    def __bool__(self) -> bool:
        return bool(self._groups) or any(self._chain_by_worker.values())

    def take(self, worker: Hashable) -> Job | None:
        """The next frame of the worker's run, or else a new job. None if only others' runs are left."""
        if not self._chain_by_worker.get(worker):
            if not self._groups:
                return None
            self._chain_by_worker[worker] = self._take_chain(worker)
        return self._chain_by_worker[worker].popleft()

    def take_group(self, group: object) -> list[Job]:
        held = [chain for chain in self._chain_by_worker.values() if chain and chain[0].group == group]
        jobs = [job for chain in (*held, *self._groups.pop(group, ())) for job in chain]
        for chain in held:
            chain.clear()
        return jobs

    def keep_to(self, workers: Iterable[Hashable]) -> None:
        """The run of a worker that has left is free for another."""
        for worker in self._chain_by_worker.keys() - set(workers):
            if chain := self._chain_by_worker.pop(worker):
                self._groups.setdefault(chain[0].group, deque()).appendleft(chain)

    def _take_chain(self, worker: Hashable) -> deque[Job]:
        """One of the CT that the worker has; else of one that nobody has; else of the one with most left."""
        group = self._group_by_worker.get(worker)
        if group not in self._groups:
            held = set(self._group_by_worker.values())
            group = next((each for each in self._groups if each not in held), None)
            group = group or max(self._groups, key=lambda each: len(self._groups[each]))
        self._group_by_worker[worker] = group
        chain = self._groups[group].popleft()
        if not self._groups[group]:
            del self._groups[group]
        return chain
