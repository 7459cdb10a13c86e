"""Keeping numpy's matrix products on one thread.

OpenBLAS's threads wait for each other by spinning. With the estimator's many small products they gain next to
nothing, and when another program holds a core they make it twenty times slower. threadpoolctl does this job,
but Slicer does not bundle it.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from threading import Lock

import numpy as np

_lock = Lock()
_counts_before: list[int] = []


@cache
def _openblas() -> ctypes.CDLL | None:
    """The copy that numpy's wheels bundle. Other builds of numpy are left alone."""
    package = Path(np.__file__).parent
    for folder in (package.with_name("numpy.libs"), package / ".dylibs"):
        for path in folder.glob("libscipy_openblas64_*"):
            return ctypes.CDLL(str(path))
    return None


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The setting is the whole process's, so the last caller to leave restores what the first one found."""
    library = _openblas()
    if library is None:
        yield
        return
    with _lock:
        _counts_before.append(library.scipy_openblas_get_num_threads64_())
        library.scipy_openblas_set_num_threads64_(1)
    try:
        yield
    finally:
        with _lock:
            library.scipy_openblas_set_num_threads64_(_counts_before.pop())
