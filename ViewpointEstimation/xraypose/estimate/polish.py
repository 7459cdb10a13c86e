"""The last round, in which the winning pose gets its precision."""

from dataclasses import replace

import numpy as np

from xraypose.estimate.candidate import Candidate
from xraypose.estimate.rounds import (
    COMPARE,
    COMPARE_PIXELS,
    JUDGE,
    JUDGE_PIXELS,
    POLISH,
    POLISH_PIXELS,
    SETTLE,
    SETTLE_PIXELS,
    STAY,
    Rounds,
)
from xraypose.estimate.verdict import Finalist
from xraypose.geometry.metrics import projected_error

# How far the bones may be from the soft tissue's pose, as shares of the anatomy's width. Less is noise.
_BREATH_SHARES = 0.004, 0.06
_SIX_WAYS = np.vstack([np.eye(3), -np.eye(3)])


def polished(finalist: Finalist, rounds: Rounds) -> Finalist:
    """The pose at the finest level, with the CT taken in whichever way fits the X-ray best."""
    (candidate, evidence), heeded_bone = finalist, rounds.heeds_bone
    if rounds.structure.is_whole:
        rounds.heeds_bone = True
        on_the_bones = _on_the_bones(candidate, rounds)
        # Soft tissue that has not moved makes the pose more precise.
        rounds.heeds_bone = on_the_bones.evidence.tissue_has_moved
        candidate, evidence = on_the_bones if rounds.heeds_bone else finalist
        both = [replace(candidate, model="body"), replace(candidate, model="body in air")]
        candidate = max(rounds.refine(both, JUDGE_PIXELS, STAY), key=lambda each: each.score)
        if candidate.model == "body in air" or rounds.heeds_bone != heeded_bone:
            (candidate,) = rounds.refine([candidate], JUDGE_PIXELS, COMPARE)
    return Finalist(rounds.refine([candidate], POLISH_PIXELS, POLISH)[0], evidence)


def _on_the_bones(held: Candidate, rounds: Rounds) -> Finalist:
    """Lungs that have moved as one match well, and hide the bones' optimum beside their own."""
    (bones,) = rounds.refine([replace(held, model="bone")], SETTLE_PIXELS, SETTLE)
    (bones,) = rounds.refine([bones], COMPARE_PIXELS, JUDGE)
    width, camera = rounds.structure.width, held.camera
    points = rounds.structure.centre_in_view(camera) + width / 4 * _SIX_WAYS
    shift = projected_error(bones.camera, camera, points) * camera.depth(points).mean() / camera.sdd
    if not _BREATH_SHARES[0] < shift / width < _BREATH_SHARES[1]:
        return rounds.weigh([held], STAY)[0]
    return max(rounds.weigh([held, replace(bones, model=held.model)]), key=lambda each: each.candidate.score)
