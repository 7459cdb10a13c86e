"""Workers in other processes and on a Dask cluster. A new process loads this first, so it stays light."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Hashable, Sequence
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from xraypose.errors import InputError

if TYPE_CHECKING:
    from xraypose.estimate.cohort.workers import Workers
    from xraypose.estimate.job import Answer, Job

_ALL_CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# Starting a process and preparing its CT costs about as much as one image.
_FEWEST_JOBS_A_PROCESS = 2
_BASE_BYTES, _BYTES_A_VOXEL = 1_000_000_000, 8
_CLUSTER_SECONDS = 30


def start_workers(jobs: list["Job"], count: int | None = None, scheduler: str | None = None) -> "Workers":
    """By default a process for each core, as far as there are jobs and free memory for them."""
    from xraypose.estimate.cohort.workers import OneThread, chains

    if scheduler:
        return Cluster(scheduler)
    if count is None:
        count = min(_ALL_CORES, len(jobs) // _FEWEST_JOBS_A_PROCESS)
        count = min(count, _room_for(jobs)) if count > 1 else 1
    count = min(count, len(chains(jobs)))
    return Processes(count) if count > 1 else OneThread()


def _room_for(jobs: list["Job"]) -> int:
    """How many workers the free memory holds, if each has the largest CT."""
    import psutil

    from xraypose.io.ct import rough_voxel_count

    voxels = max(map(rough_voxel_count, {job.ct for job in jobs}))
    return int(psutil.virtual_memory().available // (_BASE_BYTES + _BYTES_A_VOXEL * voxels))


class Processes:
    """Each has a pool of its own, so that it keeps its CT and one crash costs one job."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._pools: dict[Hashable, ProcessPoolExecutor] = {}
        self._context = multiprocessing.get_context("spawn")
        self._lifeline, self._our_end = self._context.Pipe(duplex=False)

    def names(self) -> Sequence[Hashable]:
        return range(self._count)

    def submit(self, name: Hashable, job: "Job", run_id: str) -> Future[list["Answer"]]:
        from xraypose.estimate.cohort.solver import solve_on_worker

        with suppress(KeyError, BrokenExecutor):
            return self._pools[name].submit(solve_on_worker, job, run_id)
        threads = -(-_ALL_CORES // self._count)
        self._pools[name] = ProcessPoolExecutor(1, self._context, _prepare, (self._lifeline, threads))
        return self._pools[name].submit(solve_on_worker, job, run_id)

    def close(self) -> None:
        self._our_end.close()
        for pool in self._pools.values():
            pool.shutdown(cancel_futures=True)


def _prepare(lifeline: Any, threads: int) -> None:
    """The process ends when the other end of `lifeline` closes, even if its parent was killed."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")
    import xraypose.threads

    xraypose.threads.CORES = min(threads, xraypose.threads.CORES)


class Cluster:
    """Its workers need xraypose, and the input files at the same paths. Only this process writes."""

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("--scheduler needs Dask; install xraypose with its [cluster] extra") from None
        self._address = address
        try:
            self._client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"{address}: no Dask scheduler answers there") from error
        self._names: list[str] = []
        self._asked = -float("inf")

    def names(self) -> Sequence[Hashable]:
        """Workers may come and go."""
        if monotonic() - self._asked > 1:
            try:
                self._client.wait_for_workers(1, timeout=_CLUSTER_SECONDS)
                self._names, self._asked = list(self._client.nthreads()), monotonic()
            except Exception as error:  # Dask has several for a lost scheduler
                raise InputError(
                    f"{self._address}: the cluster has no workers, or no longer answers"
                ) from error
        return self._names

    def submit(self, name: Hashable, job: "Job", run_id: str) -> Future[list["Answer"]]:
        from xraypose.estimate.cohort.solver import solve_on_worker

        executor = self._client.get_executor(workers=[name], allow_other_workers=True, pure=False)
        return executor.submit(solve_on_worker, job.with_paths(Path.absolute), run_id)

    def close(self) -> None:
        self._client.close()
