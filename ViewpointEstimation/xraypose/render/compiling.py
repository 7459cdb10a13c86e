"""How numba compiles our loops."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba

# A real call would count references to each array that it is given.
inlined = numba.njit(inline="always")


def compiled(function: Callable[..., Any]) -> Any:
    """Kept on disk, but renewed only when the function's own file changes. Indices are not checked."""
    njit = partial(numba.njit, function, nogil=True, fastmath=True, error_model="numpy")
    try:
        return njit(cache=True)
    except RuntimeError:  # neither the package nor the home folder can be written, as in many containers
        return njit()
