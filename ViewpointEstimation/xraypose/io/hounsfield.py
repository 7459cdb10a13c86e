"""From stored values to Hounsfield units."""

import numpy as np

AIR_HU = -1000


def rescaled(stored: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    """`stored * slope + intercept`: int16 if that holds it exactly, and otherwise float32."""
    if (slope, intercept) == (1, 0):
        return stored
    ends = np.array([stored.min(), stored.max()], float) * slope + intercept
    whole = stored.dtype.kind in "iu" and slope % 1 == intercept % 1 == 0
    exact = whole and np.abs([*ends, slope, intercept]).max() < 2**15
    values: np.ndarray = stored.astype(np.int16 if exact else np.float32)  # what wraps round wraps back
    values *= values.dtype.type(slope)
    values += values.dtype.type(intercept)
    return values
