"""The rivals that repeated anatomy makes: the same view, slid along by a vertebra or a rib."""

import numpy as np
from scipy import fft, ndimage

from xraypose.estimate.candidate import Candidate
from xraypose.estimate.features import SMOOTHING, Window, blur
from xraypose.estimate.structure import Structure
from xraypose.estimate.target import TargetLevel

_LEAST_SHARE = 0.55
_MOST_ECHOES = 4
_LARGEST_SIDE = 400


def echoes(candidate: Candidate, structure: Structure, level: TargetLevel) -> list[Candidate]:
    """The candidate moved across the beam to each other place at which it matches nearly as well."""
    camera, pivot = candidate.camera.resized(level.size), structure.centre_in_view(candidate.camera)
    depth = max(float(camera.depth(pivot)), structure.radius / 4)
    pixel = depth / np.diag(camera.intrinsics)[:2]
    side = min(int(2 * structure.radius / pixel[1]) + 8, _LARGEST_SIDE)
    left, top = (camera.project(structure.centre) - side / 2).clip(-10_000, 10_000).astype(int).tolist()
    image = structure.projector(pixel[1]).project(camera.cropped((left, top), (side, side)))[0]
    window = Window(np.ones_like(image))
    detail = window.high_pass(blur(image, SMOOTHING))
    template = candidate.polarities[0] * detail * window.contrast_gain(detail)

    shape = [fft.next_fast_len(side + count) for count in level.features.shape]
    xray, rendered = (fft.rfft2([a, a * a], shape) for a in (level.features, template))
    product, energy = fft.fftshift(fft.irfft2(xray * rendered.conj(), shape), axes=(1, 2))
    scores = product / np.sqrt(np.maximum(energy, 0) + 0.1 * energy.max() + 1e-12)
    is_peak = (scores == ndimage.maximum_filter(scores, 3)) & (scores > _LEAST_SHARE * scores.max())
    peaks = np.argwhere(is_peak)[np.argsort(-scores[is_peak])]
    # The template's corner lies at these pixels, which the transform gives only up to its period.
    corners = (peaks - np.array(shape) // 2 + side) % shape - side
    shifts = [shift for shift in corners[:, ::-1] - (left, top) if np.abs(shift).max() > 2]
    moves = (-(shift * pixel) @ camera.rotation[:2] for shift in shifts[:_MOST_ECHOES])
    return [candidate.carried(np.eye(3), pivot, move) for move in moves]
