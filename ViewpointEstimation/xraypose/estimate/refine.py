"""Refining poses by damped Gauss-Newton on local structure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.estimate.candidate import Candidate
from xraypose.estimate.matching import Match
from xraypose.estimate.structure import Structure
from xraypose.estimate.target import TargetLevel
from xraypose.estimate.view import View, views_of

_DAMPING = 0.0005
_LONGEST_STEP_PIXELS = 1.5
_LONGEST_STEP_SHARE = 0.2
_MOST_BOOST = 4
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
    levels: Sequence[TargetLevel],
    candidates: Sequence[Candidate],
    descent: Descent,
    tick: Callable[[], object],
) -> list[Candidate]:
    """Each candidate moved to its nearest optimum and scored at `levels` (one for each X-ray), in order."""
    poses = [views_of(candidate, structure, levels) for candidate in candidates]
    size = max(1, _BATCH_PIXELS // levels[0].features.size)
    refined = []
    for _, batch in groupby(
        enumerate(poses), lambda item: (item[0] // size, [view.level for view in item[1]])
    ):
        indices, starts = zip(*batch, strict=True)
        for index, views, score in zip(indices, *_descend(list(starts), descent, tick), strict=True):
            cameras = tuple(view.level.unfit(view.camera) for view in views)
            refined.append(replace(candidates[index], cameras=cameras, score=float(score)))
    return refined


def _descend(
    trials: list[list[View]], descent: Descent, tick: Callable[[], object]
) -> tuple[list[list[View]], np.ndarray]:
    best, scores = list(trials), np.full(len(trials), -np.inf)
    steps, lengths = np.zeros((len(best), descent.parameters)), np.zeros(len(best))
    active = np.arange(len(best))
    for remaining in range(descent.steps, -1, -1):
        tick()
        matches = [Match(views) for views in zip(*trials, strict=True)]
        new_scores = np.mean([match.scores for match in matches], axis=0)
        better = new_scores > scores[active]
        for position in np.flatnonzero(better):
            best[active[position]], scores[active[position]] = trials[position], new_scores[position]
        if not remaining:
            break
        # A step that lost ground is taken again from the best pose, shorter.
        taken = steps.copy()
        steps[active] /= 3
        lengths[active] /= 3
        if better.any():
            moved = active[better]
            new_steps, new_lengths, metrics = (array[better] for array in _steps(matches, descent))
            # Noise makes the steps fall short, which shows as one step pointing the way of the last.
            onward, last = (
                np.einsum("ni,nij,nj->n", s, metrics, taken[moved]) for s in (new_steps, taken[moved])
            )
            boost = 1 / (1 - np.clip(onward / (last + 1e-12), 0, 1 - 1 / _MOST_BOOST))
            boost /= np.maximum(
                boost * new_lengths / _LONGEST_STEP_PIXELS,
                boost * np.abs(new_steps).max(axis=1) / _LONGEST_STEP_SHARE,
            ).clip(1)
            steps[moved], lengths[moved] = new_steps * boost[:, None], new_lengths * boost
        active = active[lengths[active] > descent.tolerance]
        if not len(active):
            break
        trials = [[_stepped(view, best[n][0], steps[n]) for view in best[n]] for n in active]
    return best, scores


def _stepped(view: View, lead: View, step: np.ndarray) -> View:
    own = view.step_from(lead, len(step)) @ step
    return view.moved(Rotation.from_rotvec(own[:3]).as_matrix(), own[3:6], float(np.exp(own[6:].sum())))


def _steps(matches: list[Match], descent: Descent) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first X-ray's views' steps, how far each moves the images in pixels, and the normal matrices."""
    leads, parameters = matches[0].views, descent.parameters
    hessian, gradient = np.zeros((len(leads), parameters, parameters)), np.zeros((len(leads), parameters, 1))
    per_pixel = np.full(len(leads), 1e-12)
    for match in matches:
        own, weighted, residual = match.normal_equations(parameters, descent.weighs_agreement)
        links = np.array(
            [view.step_from(lead, parameters) for view, lead in zip(match.views, leads, strict=True)]
        )
        hessian += links.mT @ own @ links
        gradient += links.mT @ (
            weighted.reshape(len(leads), parameters, -1) @ residual.reshape(len(leads), -1, 1)
        )
        # A sideways shift moves every pixel alike, so its curvature turns any step into pixels.
        per_pixel += (
            (own[:, 3, 3] + own[:, 4, 4]) / 2 / np.square([v.camera.intrinsics[1, 1] for v in match.views])
        )
    diagonal = np.einsum("nii->ni", hessian)
    diagonal += _DAMPING * diagonal + 1e-6
    steps = np.linalg.solve(hessian, gradient)[..., 0]
    lengths = np.sqrt(np.abs((steps * gradient[..., 0]).sum(axis=1)) / per_pixel)
    return steps, lengths, hessian
