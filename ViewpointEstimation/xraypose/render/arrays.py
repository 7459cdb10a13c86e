"""The few steps in which numpy arrays and torch tensors differ, so that one piece of code can serve both."""

import sys
from typing import Any

import numpy as np

Array = Any
"""A numpy array or a torch tensor."""


def library_of(array: Array) -> Any:
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def like(values: Array, model: Array) -> Array:
    """`values` with the library, type and device of `model`. A tensor keeps its gradient."""
    if isinstance(model, np.ndarray):
        return np.asarray(values, model.dtype)
    # torch takes neither read-only arrays nor reversed ones.
    values = values.copy() if isinstance(values, np.ndarray) else values
    return library_of(model).as_tensor(values, dtype=model.dtype, device=model.device)


def zeros(shape: tuple[int, ...], model: Array) -> Array:
    return library_of(model).zeros(shape, dtype=model.dtype, device=model.device)


def counting(start: int, stop: int, model: Array) -> Array:
    return library_of(model).arange(start, stop, dtype=model.dtype, device=model.device)


def as_int32(array: Array) -> Array:
    return array.astype(np.int32) if isinstance(array, np.ndarray) else array.int()


def as_numpy(array: Array) -> np.ndarray:
    """The values alone, for choices that have no gradient."""
    return array if isinstance(array, np.ndarray) else array.numpy(force=True)
