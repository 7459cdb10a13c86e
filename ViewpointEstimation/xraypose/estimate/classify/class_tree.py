"""Finding the class that a rotation falls in."""

import numpy as np
from scipy.spatial import KDTree


class ClassTree:
    """Of the classes' quaternions (n, 4). Keep it for more questions."""

    def __init__(self, classes: np.ndarray) -> None:
        # q and -q are one rotation.
        self._tree, self._count = KDTree(np.vstack([classes, -classes])), len(classes)

    def nearest(self, quaternions: np.ndarray) -> np.ndarray:
        """For each quaternion, the index of the class with the nearest rotation."""
        return self._tree.query(quaternions)[1] % self._count
