"""Registration by a differentiable peer, from a start near the truth."""

from dataclasses import replace

import numpy as np
import torch
from nanodrr.metrics import GradientNormalizedCrossCorrelation2d
from scipy.spatial.transform import Rotation

START_MM = START_DEGREES = 10
SCALES = ((24, 40, 30), (48, 64, 15), (96, 96, 12), (192, 128, 8))
"""Pixels across, samples a ray, and the most L-BFGS steps."""
DEFAULT_SAMPLES = tuple((side, 500, steps) for side, _, steps in SCALES)
"""The same, with the samples that both peers take unless told otherwise."""
# Radians and millimetres, in the camera's axes, that move the image by about the same amount.
_UNITS = (0.1, 0.1, 0.07, 10, 10, 60)


def start_near(truth, centre, rng):
    """The truth, turned about the CT's centre and moved, each in a random direction."""
    axis, direction = (vector / np.linalg.norm(vector) for vector in rng.normal(size=(2, 3)))
    turn = Rotation.from_rotvec(START_DEGREES * axis, degrees=True).as_matrix()
    source = centre + turn @ (truth.source - centre) + START_MM * direction
    return replace(truth, rotation=truth.rotation @ turn.T, source=source)


def register(peer, pixels, start, centre, scales=SCALES):
    """The camera at which the peer's DRR best matches the X-ray, after each of the `scales`."""
    pivot = np.eye(4)
    pivot[:3, 3] = start.rotation @ (centre - start.source)
    before, after = peer.pose(start) @ peer.tensor(pivot), peer.tensor(np.linalg.inv(pivot))
    twists = np.zeros((6, 4, 4))
    twists[:3, :3, :3], twists[3:, :3, 3] = -np.cross(np.eye(3)[:, None], np.eye(3)), np.eye(3)
    twists = peer.tensor(twists * np.reshape(_UNITS, (6, 1, 1)))
    motion = peer.tensor(np.zeros(6)).requires_grad_()
    similarity = GradientNormalizedCrossCorrelation2d(patch_size=7, sigma=0, eps=1e-4).to(peer.device)

    def pose():
        return before @ torch.linalg.matrix_exp(torch.tensordot(motion, twists, 1)) @ after

    def descend(side, samples, steps):
        detector = peer.detector(start.resized((side, side)))
        xray = torch.nn.functional.adaptive_avg_pool2d(peer.tensor(pixels)[None, None], side)
        optimiser = torch.optim.LBFGS(
            [motion], max_iter=steps, tolerance_change=1e-4, line_search_fn="strong_wolfe"
        )

        def loss():
            optimiser.zero_grad()
            value = -similarity(xray, peer.image(pose(), detector, samples)[None, None]).sum()
            value.backward()
            return value

        optimiser.step(loss)

    for scale in scales:
        descend(*scale)
        found = pose().detach().cpu().numpy().astype(float)
        rotation = Rotation.from_matrix(found[:3, :3].T).as_matrix()
        yield replace(start, rotation=rotation, source=found[:3, 3])
