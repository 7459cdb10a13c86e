"""What a back end must do: resample a run of slices along two axes, and add them up."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple, Protocol

import numpy as np

from xraypose.errors import InputError

BACKENDS = ("numba", "scipy", "torch")


class Taps(NamedTuple):
    """Linear interpolation along one axis of each slice: `low * v[index] + high * v[index + 1]`.

    Each array is [slice, sample]. The index is int32 and always valid; the weights are float32, and zero
    for a sample outside the volume.
    """

    index: np.ndarray  # type: ignore[assignment]
    low: np.ndarray
    high: np.ndarray


class Kernel(Protocol):
    """Holds one volume, [k, j, i] float32 in C order, to be cut across its first or its second axis."""

    def __init__(self, voxels: np.ndarray) -> None: ...

    def sum_slices(self, axis: int, first: int, rows: Taps, columns: Taps, slab_size: int) -> np.ndarray:
        """The sum of each `slab_size` resampled slices from `first` on; float32 [slab, row, column]."""
        ...


def default_backend() -> str:
    return "numba" if find_spec("numba") else "scipy"


@cache
def kernel_type(backend: str) -> type[Kernel]:
    if backend not in BACKENDS:
        raise InputError(f"there is no back end called {backend!r}; choose from {', '.join(BACKENDS)}")
    return import_module(f"xraypose.render.kernel_{backend}").SliceKernel
