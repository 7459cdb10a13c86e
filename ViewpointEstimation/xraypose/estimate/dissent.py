"""Whether the X-rays themselves contradict what was given: their calibration, or a mirror.

One good X-ray can carry the verdict for all, though the others' cameras are swapped, in the wrong unit, or
of another moment. An image whose mirror is given wrongly can match from the far side, or left for right.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xraypose.estimate.candidate import Candidate
from xraypose.estimate.rounds import Rounds
from xraypose.estimate.verdict import Finalist, Judgement, judge
from xraypose.geometry.metrics import geodesic_degrees, sideways_error

# At the anatomy. A real calibration, and tissue that has moved, account for less.
_HARMLESS_MM, _HARMLESS_DEGREES = 3.0, 3.0


class Dissent(NamedTuple):
    xray: int
    confidence: float
    has_own_pose: bool
    """If not, more searching may yet find one that suits it too."""

    def against(self, judgement: Judgement) -> Judgement:
        cause = "matches better elsewhere than" if self.has_own_pose else "does not match"
        reason = (
            f"X-ray {self.xray + 1} {cause} at the pose that its calibration gives. Check the cameras' "
            "order, that they are in millimetres, and that the X-rays are of one moment."
        )
        confidence = min(judgement.confidence, self.confidence)
        return replace(judgement, verdict="ambiguous", reason=reason, confidence=confidence)


def dissent_from(joint: Candidate, rounds: Rounds, leaders: Sequence[Sequence[Candidate]]) -> Dissent | None:
    """The plainest, if any X-ray differs. `leaders` are the poses that each has found alone."""
    found = []
    for index, (target, own) in enumerate(zip(rounds.targets, leaders, strict=True)):
        held = replace(joint, cameras=(joint.cameras[index],), polarities=(joint.polarities[index],))
        *freed, given = replace(rounds, targets=[target]).weigh([held, *own[:1]], [held])
        elsewhere = [each for each in freed if _is_elsewhere(each, held, rounds.structure.points)]
        alone = judge([given, *elsewhere])
        has_own_pose = any(judge([rival, given]).verdict == "reliable" for rival in elsewhere)
        if has_own_pose or alone.verdict == "failed":
            found.append(Dissent(index, alone.confidence, has_own_pose))
    return min(found, key=lambda each: (not each.has_own_pose, each.confidence), default=None)


def unless_the_twin_wins(judgement: Judgement, held: Candidate, twin: Candidate, rounds: Rounds) -> Judgement:
    """A mirror that was given settles a doubt, but does not outweigh a clear picture."""
    other, given = rounds.weigh([twin], [held])
    if judge([other, given]).verdict != "reliable":
        return judgement
    reason = (
        f"The X-ray matches clearly better as {'un' * held.camera.mirrored}mirrored. "
        "Check the mirror that was given, or leave it to be found."
    )
    confidence = min(judgement.confidence, judge([given, other]).confidence)
    return replace(judgement, verdict="ambiguous", reason=reason, confidence=confidence)


def _is_elsewhere(rival: Finalist, held: Candidate, points: np.ndarray) -> bool:
    own, given = rival.candidate.camera, held.camera
    if not len(seen := points[own.sees(points)]):
        return False
    shift = sideways_error(given, own, seen)
    return bool(shift > _HARMLESS_MM or geodesic_degrees(own.rotation, given.rotation) > _HARMLESS_DEGREES)
