"""Running the estimator's work, whose length is not known, with progress."""

from collections.abc import Callable

from xraypose.blas import one_blas_thread
from xraypose.threads import Progress, Value, run_with_progress


class Pacer:
    """Each tick covers a share of what is left."""

    def __init__(self, report: Progress) -> None:
        self.step = "Preparing"
        self._report, self._ticks = report, 0

    def __call__(self) -> None:
        self._ticks += 1
        self._report(self._ticks / (self._ticks + 100), self.step)


def paced(work: Callable[[Pacer], Value], progress: Progress | None) -> Value:
    with one_blas_thread():
        return run_with_progress(lambda report: work(Pacer(report)), progress)
