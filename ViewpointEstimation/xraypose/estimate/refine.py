"""Refining poses by damped Gauss-Newton on local structure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xraypose.estimate.candidate import Candidate
from xraypose.estimate.matching import Match
from xraypose.estimate.structure import Structure
from xraypose.estimate.target import TargetLevel
from xraypose.estimate.view import Views, views_of
from xraypose.render.arrays import as_numpy
from xraypose.threads import CORES, map_on_cores

_DAMPING = 0.0005
_LONGEST_STEP_PIXELS = 1.5
_LONGEST_STEP_SHARE = 0.2
_MOST_BOOST = 4
_BATCH_PIXELS = 60_000
_PIXELS_WORTH_SHARING = 15_000


@dataclass(frozen=True)
class Descent:
    """How to refine."""

    steps: int
    tolerance: float
    """A step that moves the image by less than this many pixels is the last, and is not checked."""
    weighs_agreement: bool
    """See `Match.normal_equations`. It needs a start that is nearly right."""
    parameters: int = 6
    """Seven frees the focal length too."""
    hopeless: float = -np.inf
    """A pose that scores less than this after its first step is left there."""


def refine(
    structure: Structure,
    levels: Sequence[TargetLevel],
    candidates: Sequence[Candidate],
    descent: Descent,
    tick: Callable[[], object],
) -> list[Candidate]:
    """Each candidate moved to its nearest optimum and scored at `levels` (one for each X-ray), in order."""
    if not candidates:
        return []
    batches = []
    for indices, views in views_of(candidates, structure, levels):
        pixels = len(indices) * views[0].level.features.size
        count = -(-pixels // _BATCH_PIXELS)
        if pixels > _PIXELS_WORTH_SHARING:
            count += -count % CORES
        for some in np.array_split(np.arange(len(indices)), min(count, len(indices))):
            batches.append((indices[some], [each[some] for each in views]))
    refined = list(candidates)
    all_scores = map_on_cores(lambda batch: _descend(batch[1], descent, tick), batches)
    for (indices, views), scores in zip(batches, all_scores, strict=True):
        posed = [
            views[xray].posed([candidates[n].cameras[xray] for n in indices]) for xray in range(len(levels))
        ]
        for index, score, *cameras in zip(indices, scores, *posed, strict=True):
            refined[index] = replace(candidates[index], cameras=tuple(cameras), score=float(score))
    return refined


def _descend(best: list[Views], descent: Descent, tick: Callable[[], object]) -> np.ndarray:
    """Moves the views, which are as `views_of` gives them, to their optima, and gives their scores."""
    trials, count = best, len(best[0])
    scores, steps, lengths = np.full(count, -np.inf), np.zeros((count, descent.parameters)), np.zeros(count)
    active = np.arange(count)
    for remaining in range(descent.steps, -1, -1):
        tick()
        matches = [Match(views) for views in trials]
        new_scores = np.average([match.scores for match in matches], 0, [views.weight for views in best])
        better = new_scores > scores[active]
        moved = active[better]
        scores[moved] = new_scores[better]
        for views, trial in zip(best, trials, strict=True):
            views.take_poses(moved, trial[better])
        if not remaining:
            break
        # A step that lost ground is taken again from the best pose, shorter.
        taken = steps.copy()
        steps[active] /= 3
        lengths[active] /= 3
        if better.any():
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
        starts = [views[active] for views in best]
        trials = [
            views.moved((views.steps_from(starts[0], descent.parameters) @ steps[active, :, None])[..., 0])
            for views in starts
        ]
        unsettled = lengths[active] > descent.tolerance
        for views, trial in zip(best, trials, strict=True):
            views.take_poses(active[better & ~unsettled], trial[better & ~unsettled])
        going_on = unsettled & ((scores[active] > descent.hopeless) | (remaining == descent.steps))
        active, trials = active[going_on], [trial[going_on] for trial in trials]
        if not len(active):
            break
    return scores


def _steps(matches: list[Match], descent: Descent) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first X-ray's views' steps, how far each moves the images in pixels, and the normal matrices."""
    leads, parameters = matches[0].views, descent.parameters
    hessian, gradient = np.zeros((len(leads), parameters, parameters)), np.zeros((len(leads), parameters, 1))
    per_pixel = np.full(len(leads), 1e-12)
    for match in matches:
        own, weighted, residual = match.normal_equations(parameters, descent.weighs_agreement)
        links = match.views.steps_from(leads, parameters)
        own, residual = own * match.views.weight, residual * match.views.weight
        hessian += links.mT @ own @ links
        gradient += links.mT @ as_numpy(
            weighted.reshape(len(leads), parameters, -1) @ residual.reshape(len(leads), -1, 1)
        )
        # A sideways shift moves every pixel alike, so its curvature turns any step into pixels.
        per_pixel += (own[:, 3, 3] + own[:, 4, 4]) / 2 / match.views.intrinsics[:, 1, 1] ** 2
    diagonal = np.einsum("nii->ni", hessian)
    diagonal += _DAMPING * diagonal + 1e-6
    steps = np.linalg.solve(hessian, gradient)[..., 0]
    lengths = np.sqrt(np.abs((steps * gradient[..., 0]).sum(axis=1)) / per_pixel)
    return steps, lengths, hessian
