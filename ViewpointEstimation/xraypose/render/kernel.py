"""What a back end must do: add up resampled slices, and warp images."""

from functools import cache
from importlib import import_module
from typing import NamedTuple, Protocol, cast

import numpy as np

from xraypose.errors import InputError
from xraypose.render.arrays import Array

BACKENDS = ("numba", "scipy", "torch")

SPARE_VALUES = 16


class Stack(NamedTuple):
    """A volume cut into slices. Column c of slice s is `columns[s * slice_step + c * column_step]`."""

    columns: Array
    """[column of any slice, row] in C order. For numba it must end with `SPARE_VALUES` that no slice uses."""
    slice_step: int
    column_step: int
    column_count: int


class Kernel(Protocol):
    """Voxels and images are in the back end's own arrays. The geometry may be in those or in numpy's."""

    WANTS_THREADS: bool
    """Whether the caller should share the work among the cores."""

    def place(self, values: np.ndarray) -> Array:
        """Float32 `values` in the back end's own kind of array, where it will work on them."""
        ...

    def sum_slices(self, stack: Stack, lines: Array, counts: np.ndarray, weights: Array) -> Array:
        """The sum of the slices along grids of rays, [view, channel, row, column].

        `weights` is [view, channel, slice]; a slice without weight in the first channel has none in any.
        `lines` and `counts` are those of `RayGrids`, with a fifth number for each line: the least width, in
        voxels, of the ramp from one voxel's value to the next. At 1 that is linear interpolation. Near 0 the
        voxels are boxes, and the ramp is the ray's own move within the slice.
        Each view's grid is padded, with any finite values, to at least the largest.
        """
        ...

    def warp(self, images: Array, old_from_new: Array, size: tuple[int, int]) -> Array:
        """Bilinear samples of `images` [view or 1, channel, row, column], as the same four axes.

        `old_from_new` is (n, 3, 4), from (column, row, 1, column * row) to a homogeneous (column, row).
        A sample is zero outside the image's pixels, and where its third coordinate is not positive.
        """
        ...


@cache
def default_backend() -> str:
    """An installed numba still refuses to load beside a numpy that is newer than it knows."""
    try:
        import_module("numba")
    except ImportError:
        return "scipy"
    return "numba"


@cache
def kernel_for(backend: str) -> Kernel:
    if backend not in BACKENDS:
        raise InputError(f"there is no back end called {backend!r}; choose from {', '.join(BACKENDS)}")
    return cast(Kernel, import_module(f"xraypose.render.kernel_{backend}"))
