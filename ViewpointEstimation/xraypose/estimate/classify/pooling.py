"""From the outputs for many crops of one image to one set of votes."""

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.estimate.classify.decoders import Decoder

POOLINGS = ("vote", "centre", "entropy", "average", "autoencoder")
WINDOW_SHIFTS = np.mgrid[-0.05:0.05:9j, -0.05:0.05:9j][::-1].reshape(2, -1).T
"""The thesis's 81 crops, row by row: right and down, as shares of a crop's side."""

_KEPT_SHARE = 0.5


def pooled(
    pooling: str,
    decoder: Decoder,
    outputs: np.ndarray,
    camera_from_crops: np.ndarray,
    reconstruction_errors: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Quaternions of the whole image's camera, and their weights. Each argument has a row for each crop."""
    if pooling == "average":
        quaternions, weights = decoder.answers(outputs)
        answers = Rotation.from_quat(camera_from_crops) * Rotation.from_quat(quaternions)
        mean = answers.mean()
        near = np.degrees((answers * mean.inv()).magnitude()) <= 1.5 * decoder.readout.mode_radius
        # The mean of answers that disagree is near none of them, but a vote must have some weight.
        return mean.as_quat()[None], np.array([max((weights * near).mean(), 1e-6)])
    if pooling == "vote":
        entropies = decoder.entropies(outputs)
        kept = np.flatnonzero(entropies <= np.sort(entropies)[max(1, round(_KEPT_SHARE * len(outputs))) - 1])
    elif pooling == "entropy":
        kept = decoder.entropies(outputs).argmin(axis=0, keepdims=True)
    elif pooling == "autoencoder":
        assert reconstruction_errors is not None
        kept = reconstruction_errors.argmin(axis=0, keepdims=True)
    else:
        kept = np.array([len(outputs) // 2])
    return all_votes(decoder, outputs[kept], camera_from_crops[kept])


def all_votes(
    decoder: Decoder, outputs: np.ndarray, camera_from_crops: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """As `pooled`, with an equal say for every crop."""
    rows, quaternions, weights = decoder.votes(outputs)
    rotations = Rotation.from_quat(camera_from_crops[rows]) * Rotation.from_quat(quaternions)
    return rotations.as_quat(), weights / len(outputs)
