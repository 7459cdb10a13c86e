"""Holding numpy's BLAS to one thread, checked through threadpoolctl."""

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from xraypose.blas import one_blas_thread


def numpys_threads():
    counts = [pool["num_threads"] for pool in threadpool_info() if "libscipy_openblas64_" in pool["filepath"]]
    return counts[0] if counts else pytest.skip("this numpy does not bundle OpenBLAS")


def test_overlapping_callers_get_one_thread_and_leave_the_count_as_it_was():
    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2, "blas"):
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert numpys_threads() == 1
        second.__exit__(None, None, None)
        assert numpys_threads() == 2
