"""Refining poses by damped Gauss-Newton on local structure."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.estimate.candidate import Candidate
from xraypose.estimate.features import blur, gradients
from xraypose.estimate.structure import Structure
from xraypose.estimate.target import SMOOTHING, TargetLevel
from xraypose.geometry.camera import Camera

_AGREEMENT_WINDOW = 4.0
_DAMPING = 0.002
_LONGEST_STEP = 1.5
_BATCH_PIXELS = 60_000


@dataclass(frozen=True)
class Stage:
    """One round of refinement."""

    pixels: int
    """Across the field or the anatomy, whichever is smaller."""
    steps: int
    tolerance: float
    """A pose has settled when a step moves its image by less than this many pixels."""
    weighs_agreement: bool
    """Trust each region by how well it matches, which sets aside tools and tissue that has moved."""
    frees_focal_length: bool = False


def refine(
    structure: Structure,
    level: TargetLevel,
    candidates: list[Candidate],
    stage: Stage,
    report: Callable[[float], object],
) -> list[Candidate]:
    """Each candidate moved to its nearest optimum and scored at this level, in the same order."""
    batch = max(1, _BATCH_PIXELS // level.features.size)
    refined = []
    for start in range(0, len(candidates), batch):
        report(start / len(candidates))
        refined += _refine_batch(structure, level, candidates[start : start + batch], stage)
    return refined


def _refine_batch(
    structure: Structure, level: TargetLevel, candidates: list[Candidate], stage: Stage
) -> list[Candidate]:
    trials = [candidate.camera.resized(level.size) for candidate in candidates]
    pivots = np.array([structure.centre_in_view(camera) for camera in trials])
    nearest = structure.radius / 4
    pixels = [
        max(camera.depth(pivot), nearest) / camera.intrinsics[1, 1]
        for camera, pivot in zip(trials, pivots, strict=True)
    ]
    projectors = [structure.projector(pixel) for pixel in pixels]
    best = [
        Candidate(camera, candidate.polarity, -np.inf)
        for camera, candidate in zip(trials, candidates, strict=True)
    ]
    steps, lengths = np.zeros((len(best), 7)), np.zeros(len(best))
    active = list(range(len(best)))
    for _ in range(stage.steps + 1):
        images = np.array(
            [best[n].polarity * projectors[n].project(trials[n], with_nearness=True) for n in active]
        )
        places = np.array([trials[n].rotation @ (pivots[n] - trials[n].source) for n in active])
        intrinsics = np.array([trials[n].intrinsics for n in active])
        for n, score, overlap, step, length in zip(
            active, *_linearise(level, images, intrinsics, places, stage), strict=True
        ):
            if score > best[n].score:
                best[n] = Candidate(trials[n], best[n].polarity, float(score), float(overlap))
                steps[n], lengths[n] = step, length
            else:
                steps[n], lengths[n] = steps[n] / 3, lengths[n] / 3
        active = [n for n in active if lengths[n] > stage.tolerance]
        if not active:
            break
        for n, turn in zip(active, Rotation.from_rotvec(steps[active, :3]).as_matrix(), strict=True):
            trials[n] = _moved(best[n].camera, pivots[n], turn, steps[n])
    full_size = candidates[0].camera.image_size
    return [replace(candidate, camera=candidate.camera.resized(full_size)) for candidate in best]


def _moved(camera: Camera, pivot: np.ndarray, turn: np.ndarray, step: np.ndarray) -> Camera:
    """The CT turned about `pivot` and shifted, in the camera's frame; shifts are shares of the pivot's depth."""
    place = camera.rotation @ (pivot - camera.source)
    zoom = np.exp(step[6])
    place = (place + place[2] * step[3:6]) * [1, 1, zoom]
    rotation = turn @ camera.rotation
    return replace(
        camera,
        rotation=rotation,
        source=pivot - place @ rotation,
        intrinsics=camera.intrinsics * [zoom, zoom, 1],
    )


def _linearise(
    level: TargetLevel, images: np.ndarray, intrinsics: np.ndarray, places: np.ndarray, stage: Stage
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each rendering: its score, its overlap, the Gauss-Newton step, and that step's length in pixels."""
    window, wanted, count = level.window, level.features, len(images)
    detail = window.high_pass(blur(images, SMOOTHING))
    gain = window.contrast_gain(detail[:, 0])
    features = detail[:, 0] * gain
    jacobian = _jacobian(detail, intrinsics, places, stage.frees_focal_length)
    jacobian *= gain[:, None]

    product, energy = features * wanted, features * features
    total, own, wanted_total = (
        product.sum(axis=(1, 2)),
        energy.sum(axis=(1, 2)) + 1e-6,
        (wanted**2).sum() + 1e-6,
    )
    scores = total / np.sqrt(own * wanted_total)
    local_energy = window.mean(energy, _AGREEMENT_WINDOW)
    overlaps = (np.minimum(2 * local_energy, 1) * wanted**2).sum(axis=(1, 2)) / wanted_total
    if stage.weighs_agreement:
        local_wanted = window.mean(wanted * wanted, _AGREEMENT_WINDOW)
        local_product = np.maximum(window.mean(product, _AGREEMENT_WINDOW), 0)
        slope = local_product / (local_energy + np.float32(0.02))
        noise = local_wanted - slope * local_product + np.float32(0.1)
        weight = slope / noise
    else:
        slope = np.maximum(total / own, 0.1).astype(np.float32)[:, None, None]
        weight = slope
    flat = jacobian.reshape(count, jacobian.shape[1], -1)
    weighted = (jacobian * weight[:, None]).reshape(flat.shape)
    gradient = weighted @ (wanted - slope * features).reshape(count, -1, 1)
    hessian = ((jacobian * (weight * slope)[:, None]).reshape(flat.shape) @ flat.transpose(0, 2, 1)).astype(
        float
    )
    diagonal = np.einsum("nii->ni", hessian)
    diagonal += _DAMPING * diagonal + 1e-6
    steps = np.zeros((count, 7))
    steps[:, : flat.shape[1]] = np.linalg.solve(hessian, gradient)[..., 0]
    # Sideways shifts move every pixel alike, so their curvature turns any step into pixels.
    per_pixel = (hessian[:, 3, 3] + hessian[:, 4, 4]) / 2 / intrinsics[:, 1, 1] ** 2
    lengths = np.sqrt(np.abs(np.einsum("ni,ni->n", steps[:, : flat.shape[1]], gradient[..., 0])) / per_pixel)
    excess = np.maximum.reduce([lengths / _LONGEST_STEP, np.abs(steps).max(axis=1) / 0.2, np.ones(count)])
    return scores, overlaps, steps / excess[:, None], lengths / excess


def _jacobian(detail: np.ndarray, intrinsics: np.ndarray, places: np.ndarray, with_zoom: bool) -> np.ndarray:
    """[candidate, parameter, row, column]: the image's derivatives with respect to the steps of `_moved`.

    A turn about the source moves all depths alike, so the plain integral gives its effect. A shift moves each
    depth by the inverse of its distance, so the integral weighted by nearness gives that.
    """
    fx, fy, cx, cy = (
        intrinsics[:, r, c, None, None].astype(np.float32) for r, c in ((0, 0), (1, 1), (0, 2), (1, 2))
    )
    px, py, pz = places.T[..., None, None].astype(np.float32)
    x = (np.arange(detail.shape[3], dtype=np.float32) - cx) / fx
    y = (np.arange(detail.shape[2], dtype=np.float32)[:, None] - cy) / fy
    per_column, per_row = gradients(detail)
    plain_x, plain_y = per_column[:, 0] * fx, per_row[:, 0] * fy
    near_x, near_y = per_column[:, 1] * (fx * pz), per_row[:, 1] * (fy * pz)
    plain_radial, near_radial = x * plain_x + y * plain_y, x * near_x + y * near_y
    px, py = px / pz, py / pz
    columns = [
        y * plain_radial + plain_y - near_y - py * near_radial,
        near_x - x * plain_radial - plain_x + px * near_radial,
        y * plain_x - x * plain_y - py * near_x + px * near_y,
        -near_x,
        -near_y,
        near_radial,
    ]
    return np.stack([*columns, near_radial - plain_radial] if with_zoom else columns, axis=1)
