"""Pose jittering (Mahendran et al., 2017; thesis 7.1.2): small turns of an object, and flips."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch.nn import functional

_AZIMUTH_DEGREES, _THETA_DEGREES = 2.0, 4.0
_MIRROR = np.diag([-1.0, 1.0, 1.0])


def jittered_poses(
    rotations: np.ndarray, tangents: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """New rotations, and homographies from the old pictures to the new, whose sides run from -1 to 1.

    For the turn in azimuth, the object is taken as a card that faces the camera. For the flip, it is taken
    to be symmetric from left to right, as the data set's models are.
    """
    azimuth, theta = rng.uniform(-1, 1, (2, len(rotations), 1)) * [[[_AZIMUTH_DEGREES]], [[_THETA_DEGREES]]]
    about_beam, about_up = (
        Rotation.from_euler("z", turn, degrees=True).as_matrix() for turn in (theta, azimuth)
    )
    turned = about_beam @ rotations @ about_up
    new_from_old = turned @ rotations.transpose(0, 2, 1)
    new_from_old[:, 2] *= tangents[:, None]
    new_from_old[:, :, 2] = (0, 0, 1)
    flipped = rng.random(len(rotations)) < 0.5
    turned[flipped] = _MIRROR @ turned[flipped] @ _MIRROR
    new_from_old[flipped] = _MIRROR @ new_from_old[flipped]
    return turned, new_from_old


def warped(pictures: torch.Tensor, new_from_old: np.ndarray) -> torch.Tensor:
    """Pictures are [n, row, column]."""
    side = pictures.shape[-1]
    line = (torch.arange(side, device=pictures.device) * 2 + 1) / side - 1
    columns, rows = torch.meshgrid(line, line, indexing="xy")
    pixels = torch.stack([columns, rows, torch.ones_like(rows)]).flatten(1)
    old = pictures.new_tensor(np.linalg.inv(new_from_old)) @ pixels
    grid = (old[:, :2] / old[:, 2:]).mT.unflatten(1, (side, side))
    return functional.grid_sample(pictures[:, None], grid, align_corners=False)[:, 0]
