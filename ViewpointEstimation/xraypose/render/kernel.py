"""What a back end must do: add up resampled slices, and warp images."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple, Protocol, cast

import numpy as np

from xraypose.errors import InputError

BACKENDS = ("numba", "scipy", "torch")


class Stack(NamedTuple):
    """A volume cut into slices. Column c of slice s is `columns[s * slice_step + c * column_step]`."""

    columns: np.ndarray
    """Float32 [column of any slice, row], in C order."""
    slice_step: int
    column_step: int
    column_count: int


class Kernel(Protocol):
    def sum_slices(
        self, stack: Stack, lines: np.ndarray, counts: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """The weighted sum of the slices along grids of rays; float32 [view, channel, row, column].

        `lines` and `counts` are those of `RayGrids`, and `weights` is [view, channel, slice]. Each view's
        grid is padded, with any finite values, to at least the largest.
        """
        ...

    def warp(self, images: np.ndarray, old_from_new: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        """Bilinear samples of `images` [view or 1, channel, row, column], as the same four axes.

        `old_from_new` is (n, 3, 4), from (column, row, 1, column * row) to a homogeneous (column, row).
        A sample is zero outside the image's pixels, and where its third coordinate is not positive.
        """
        ...


def default_backend() -> str:
    return "numba" if find_spec("numba") else "scipy"


@cache
def kernel_for(backend: str) -> Kernel:
    if backend not in BACKENDS:
        raise InputError(f"there is no back end called {backend!r}; choose from {', '.join(BACKENDS)}")
    return cast(Kernel, import_module(f"xraypose.render.kernel_{backend}"))
