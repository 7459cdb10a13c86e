"""Sharing array work among the cores, and reporting on long work from the caller's thread."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from functools import cache
from threading import Event, current_thread
from typing import TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")

Progress = Callable[[float, str], object]
"""Called with the share done (0 to 1) and the step in hand. It cancels the work by raising."""

# Past eight threads, memory bandwidth and the interpreter lock leave nothing to gain.
CORES = min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
_REPORT_SECONDS = 0.04
_THREAD_NAME = "xraypose-core"


def ignore_progress(done: float, step: str) -> None:
    """A progress callback for callers who have none."""


def part_of(progress: Progress, start: float, stop: float, label: str = "") -> Progress:
    """For the part of some work that runs from the share `start` to `stop`. `label` goes before its steps."""

    def report(done: float, step: str) -> None:
        # The part's own "Done" is not the whole's.
        if done < 1:
            progress(start + done * (stop - start), f"{label}: {step}" if label else step)

    return report


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool for each process: a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(CORES, thread_name_prefix=_THREAD_NAME)


def free_cores() -> int:
    """How many cores `map_on_cores` would use from here. Work that is already shared out keeps to its own."""
    return 1 if current_thread().name.startswith(_THREAD_NAME) else CORES


def map_on_cores(function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """`function` of each item, in order. It should release the interpreter lock, and may call this again."""
    items = list(items)
    if len(items) == 1 or free_cores() == 1:
        return [function(item) for item in items]
    return list(_pool(os.getpid()).map(function, items))


def run_with_progress(work: Callable[[Progress], Value], progress: Progress | None) -> Value:
    """Run `work(report)`, calling `progress` on this thread many times a second however rarely it reports.

    If `progress` raises, the work stops at its next report and the exception is passed on.
    """
    if progress is None:
        return work(ignore_progress)
    latest = (0.0, "Starting")
    cancelled = Event()

    def report(done: float, step: str) -> None:
        nonlocal latest
        if cancelled.is_set():
            raise CancelledError
        latest = (max(done, latest[0]), step)

    progress(*latest)
    with ThreadPoolExecutor(1) as worker:
        future = worker.submit(work, report)
        try:
            while wait([future], _REPORT_SECONDS).not_done:
                progress(*latest)
        finally:
            cancelled.set()
    value = future.result()
    progress(1.0, "Done")
    return value
