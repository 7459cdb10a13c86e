"""What a scanner adds to a body: a table under it, and the edge of the reconstruction around it.

Both are the same in every slice. Points are in the slice, from the body's middle, in half-widths of the body.
"""

import numpy as np


def made_up_table(right: np.ndarray, above: np.ndarray, voxel: float, rng: np.random.Generator) -> np.ndarray:
    """HU above air, at points that are `above` the body's back: a hollow shell, dished or flat."""
    right = right + rng.normal(0, 0.05)
    half_width, thickness = rng.uniform(1.05, 1.5), rng.uniform(0.08, 0.35)
    dish = rng.uniform(0.08, 0.25) * (rng.random() < 0.7)
    below_top = dish * right**2 - rng.uniform(0, 0.15) - above
    keel = thickness * (1 - rng.uniform(0, 0.9) * np.abs(right / half_width) ** rng.uniform(2, 5))
    depth = np.minimum(np.minimum(below_top, keel - below_top), half_width - np.abs(right)) / voxel
    table = rng.uniform(200, 900) * (1 - np.abs(depth)).clip(0) + rng.uniform(0, 110) * depth.clip(0, 1)
    if rng.random() < 0.3:  # a board, as in radiotherapy
        board = np.minimum(rng.uniform(0.01, 0.06) - np.abs(above), rng.uniform(0.5, 1.3) - np.abs(right))
        table = np.maximum(table, rng.uniform(150, 1000) * (board / voxel + 0.5).clip(0, 1))
    return table


def reconstructed(right: np.ndarray, front: np.ndarray, voxel: float, rng: np.random.Generator) -> np.ndarray:
    """1 inside a circle, or at times a square, that may cut off the table and the shoulders; 0 outside."""
    right, front = right + rng.normal(0, 0.05), front + rng.normal(0.03, 0.08)
    distance = np.hypot(right, front) if rng.random() < 0.7 else np.maximum(np.abs(right), np.abs(front))
    return ((rng.uniform(0.9, 1.6) - distance) / voxel + 0.5).clip(0, 1)
