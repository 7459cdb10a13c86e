"""The last round, in which the winning pose gets its precision."""

from dataclasses import replace

import numpy as np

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
from xraypose.geometry.metrics import sideways_error

# How far the bones may be from the soft tissue's pose, as shares of the anatomy's width. Less is noise.
_BREATH_SHARES = 0.004, 0.06
# Of `Evidence.bones_share`. Soft tissue that has not moved makes the pose more precise.
_SOME_TISSUE_MOVED, _ALL_TISSUE_MOVED = 0.75, 1.05
_SIX_WAYS = np.vstack([np.eye(3), -np.eye(3)])


def polished(finalist: Finalist, rounds: Rounds) -> Finalist:
    """The pose at the finest level, with the CT taken in whichever way fits the X-ray best."""
    (candidate, evidence), heeded_bone = finalist, rounds.heeds_bone
    if not rounds.structure.is_whole:
        return Finalist(rounds.refine([candidate], POLISH_PIXELS, POLISH)[0], evidence)
    on_the_bones = _on_the_bones(finalist, replace(rounds, heeds_bone=True))
    bones_share = on_the_bones.evidence.bones_share
    rounds = replace(rounds, heeds_bone=bones_share > _SOME_TISSUE_MOVED)
    candidate, evidence = on_the_bones if rounds.heeds_bone else finalist
    if bones_share > _ALL_TISSUE_MOVED:
        fitted = replace(candidate, model="bone")
    else:
        both = [replace(candidate, model="body"), replace(candidate, model="body in air")]
        fitted = candidate = max(rounds.refine(both, COMPARE_PIXELS, STAY), key=lambda each: each.score)
    if heeded_bone != rounds.heeds_bone or fitted.model == "bone":
        (fitted,) = rounds.refine([fitted], JUDGE_PIXELS, COMPARE)
    (fitted,) = rounds.refine([fitted], POLISH_PIXELS, POLISH)
    return Finalist(replace(candidate, cameras=fitted.cameras), evidence)


def _on_the_bones(finalist: Finalist, rounds: Rounds) -> Finalist:
    """Lungs that have moved as one match well, and hide the bones' optimum beside their own."""
    held = finalist.candidate
    (bones,) = rounds.refine([replace(held, model="bone")], SETTLE_PIXELS, SETTLE)
    (bones,) = rounds.refine([bones], COMPARE_PIXELS, JUDGE)
    width, camera = rounds.structure.width, held.camera
    points = rounds.structure.centre_in_view(camera) + width / 4 * _SIX_WAYS
    shift = sideways_error(bones.camera, camera, points)
    if _BREATH_SHARES[0] < shift / width < _BREATH_SHARES[1]:
        return max(
            rounds.weigh([held, replace(bones, model=held.model)]), key=lambda each: each.candidate.score
        )
    return Finalist(replace(held, heeds_bone=True), finalist.evidence.with_the_bones())
