"""Refining poses by damped Gauss-Newton on local structure."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.estimate.candidate import Candidate
from xraypose.estimate.matching import Match, View
from xraypose.estimate.structure import Structure
from xraypose.estimate.target import TargetLevel

_DAMPING = 0.0005
_LONGEST_STEP_PIXELS = 1.5
_LONGEST_STEP_SHARE = 0.2
_BATCH_PIXELS = 60_000


@dataclass(frozen=True)
class Descent:
    """How to refine."""

    steps: int
    tolerance: float
    """A pose has settled when a step would move its image by less than this many pixels."""
    weighs_agreement: bool
    """See `Match.normal_equations`. It needs a start that is nearly right."""
    parameters: int = 6
    """Seven frees the focal length too."""


def refine(
    structure: Structure,
    level: TargetLevel,
    candidates: list[Candidate],
    descent: Descent,
    tick: Callable[[], object],
) -> list[Candidate]:
    """Each candidate moved to its nearest optimum and scored at this level, in the same order."""
    batch = max(1, _BATCH_PIXELS // level.features.size)
    refined = []
    for start in range(0, len(candidates), batch):
        views = [View.of(candidate, structure, level) for candidate in candidates[start : start + batch]]
        for view, score in zip(*_descend(level, views, descent, tick), strict=True):
            refined.append(
                Candidate(view.camera.resized(candidates[0].camera.image_size), view.polarity, float(score))
            )
    return refined


def _descend(
    level: TargetLevel, trials: list[View], descent: Descent, tick: Callable[[], object]
) -> tuple[list[View], np.ndarray]:
    best, scores = list(trials), np.full(len(trials), -np.inf)
    steps, lengths = np.zeros((len(best), 7)), np.zeros(len(best))
    active = np.arange(len(best))
    for remaining in range(descent.steps, -1, -1):
        tick()
        match = Match(level, trials)
        better = match.scores > scores[active]
        for position in np.flatnonzero(better):
            best[active[position]], scores[active[position]] = trials[position], match.scores[position]
        if not remaining:
            break
        # A step that lost ground is taken again from the best pose, shorter.
        steps[active] /= 3
        lengths[active] /= 3
        if better.any():
            new_steps, new_lengths = _steps(match, trials, descent)
            steps[active[better], : descent.parameters] = new_steps[better]
            lengths[active[better]] = new_lengths[better]
        active = active[lengths[active] > descent.tolerance]
        if not len(active):
            break
        turns = Rotation.from_rotvec(steps[active, :3]).as_matrix()
        trials = [
            best[n].moved(turn, steps[n, 3:6], np.exp(steps[n, 6]))
            for n, turn in zip(active, turns, strict=True)
        ]
    return best, scores


def _steps(match: Match, views: list[View], descent: Descent) -> tuple[np.ndarray, np.ndarray]:
    """The Gauss-Newton steps, and how far each moves its image, in pixels."""
    hessian, weighted, residual = match.normal_equations(descent.parameters, descent.weighs_agreement)
    gradient = weighted.reshape(*hessian.shape[:2], -1) @ residual.reshape(len(views), -1, 1)
    diagonal = np.einsum("nii->ni", hessian)
    diagonal += _DAMPING * diagonal + 1e-6
    steps = np.linalg.solve(hessian, gradient)[..., 0]
    # A sideways shift moves every pixel alike, so its curvature turns any step into pixels.
    per_pixel = diagonal[:, 3:5].mean(axis=1) / np.square([view.camera.intrinsics[1, 1] for view in views])
    lengths = np.sqrt(np.abs((steps * gradient[..., 0]).sum(axis=1)) / per_pixel)
    excess = np.maximum(lengths / _LONGEST_STEP_PIXELS, np.abs(steps).max(axis=1) / _LONGEST_STEP_SHARE).clip(
        1
    )
    return steps / excess[:, None], lengths / excess
