"""From probabilities on rotations to distinct modes, each found more finely than the grid."""

import numpy as np

OPPOSITE = np.diag([-1.0, 1.0, -1.0])
"""`OPPOSITE @ rotation` looks from the other side. Mirrored, its image differs only by perspective."""

_NEGLIGIBLE = 1e-4
_PEAKS_TRIED = 48
_LEAST_PROBABILITY = 0.005


def strongest_modes(
    quaternions: np.ndarray, weights: np.ndarray, radius: float, most: int
) -> list[tuple[np.ndarray, float]]:
    """Up to `most` (quaternion, weight), best first: the weighted means of balls of `radius` degrees.

    A mode's weight is that within one and a half radii, and no weight counts twice.
    """
    kept = weights > _NEGLIGIBLE * weights.max()
    quaternions, weights = quaternions[kept], weights[kept]
    near, claimed = np.cos(np.radians(np.minimum([radius, 1.5 * radius], 180)) / 2)
    modes: list[tuple[np.ndarray, float]] = []
    while len(modes) < most and len(weights) and (not modes or weights.sum() > _LEAST_PROBABILITY):
        peaks = quaternions[np.argsort(weights)[-_PEAKS_TRIED:]]
        centre = peaks[((np.abs(peaks @ quaternions.T) > near) @ weights).argmax()]
        for _ in range(3):
            cosines = quaternions @ centre
            # q and -q are one rotation, so each is taken on the centre's side.
            centre = (weights * np.sign(cosines) * (np.abs(cosines) > near)) @ quaternions
            centre /= np.linalg.norm(centre)
        inside = np.abs(quaternions @ centre) >= claimed
        modes.append((centre, float(weights[inside].sum())))
        quaternions, weights = quaternions[~inside], weights[~inside]
    return sorted(modes, key=lambda mode: -mode[1])
