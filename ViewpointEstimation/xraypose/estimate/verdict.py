"""Deciding whether the best pose should be believed. docs/accuracy.md measures how well that goes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from xraypose.estimate.candidate import Candidate
from xraypose.estimate.evidence import Evidence
from xraypose.geometry.metrics import geodesic_degrees
from xraypose.io.result import Verdict

# In standard errors. Unrelated poses stayed below 4.4 on the tuning CTs. A pose's twins can reach more, so
# they are always made its rivals.
_RELIABLE_SIGNIFICANCE, _RELIABLE_LEAD = 5.0, 3.5
_POSSIBLE_SIGNIFICANCE = 4.0
# Another person's anatomy, laid on as well as it goes, stayed below this.
_POSSIBLE_CORRELATION, _POSSIBLE_BONE_CORRELATION = 0.3, 0.5
_BEYOND_DOUBT = 1.7
# Tissue that has moved, and a tone curve, mimic up to this much.
_HARMLESS_PINCUSHION = 0.006
# These held 95 % of the errors on the tuning CTs. Depth takes up most of what the model lacks.
_ERROR_BARS = np.array([2.2, 2.2, 2.2, 2.2, 2.2, 3.2])


class Finalist(NamedTuple):
    candidate: Candidate
    evidence: Evidence


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    confidence: float
    margin: float
    """How many times over the weaker piece of evidence meets what `reliable` asks of it."""

    @property
    def is_beyond_doubt(self) -> bool:
        return self.margin >= _BEYOND_DOUBT

    def ends_search(self, pass_is_complete: bool) -> bool:
        return self.is_beyond_doubt or (pass_is_complete and self.verdict == "reliable")


def judge(finalists: Sequence[Finalist]) -> Judgement:
    """The verdict on the first of `finalists`, given the others as its rivals."""
    (chosen, evidence), *rivals = finalists
    leads = [evidence.lead_over(rival.evidence) for rival in rivals]
    lead, significance = min(leads, default=np.inf), evidence.significance
    likeness = max(
        evidence.correlation / _POSSIBLE_CORRELATION, evidence.bone_correlation / _POSSIBLE_BONE_CORRELATION
    )
    margin = min(significance / _RELIABLE_SIGNIFICANCE, lead / _RELIABLE_LEAD)
    # Set to follow the share of poses within 10 mm and 10 degrees on the tuning CTs.
    matches = expit(1.4 * significance + 8 * min(likeness, 1) - 10.7)
    confidence = float(matches * expit(1.6 * lead + 0.2))

    verdict: Verdict = "ambiguous"
    if margin >= 1:
        verdict, reason = (
            "reliable",
            "The X-ray's fine structure matches the CT at this pose and at no other.",
        )
    elif significance < _POSSIBLE_SIGNIFICANCE and likeness < 1:
        verdict = "failed"
        reason = "No match was found. Check that the X-ray and the CT show the same part of the same person."
    elif lead < _RELIABLE_LEAD:
        reason = _rivalry(chosen, rivals[int(np.argmin(leads))].candidate, lead)
    else:
        reason = "The outlines match, but too little fine structure confirms the pose."
    return Judgement(verdict, reason, confidence, margin)


def unless_distorted(judgement: Judgement, evidence: Evidence) -> Judgement:
    """A pincushion hardly spoils the match, because the CT moves towards the source instead."""
    for stretch, error in evidence.pincushions if judgement.verdict == "reliable" else ():
        if abs(stretch) - 3 * error > _HARMLESS_PINCUSHION:
            reason = (
                f"The X-ray matches, but it looks distorted by {abs(stretch):.1%} at its edge, which puts "
                "the depth out. Undistort image-intensifier pictures first."
            )
            return replace(judgement, verdict="ambiguous", reason=reason)
    return judgement


def _rivalry(chosen: Candidate, rival: Candidate, lead: float) -> str:
    fits = "fits better" if lead < 0 else "fits nearly as well"
    if rival.camera.mirrored != chosen.camera.mirrored:
        return f"A mirrored view {fits}. If you know whether the image is mirrored, say so."
    degrees = geodesic_degrees(chosen.camera.rotation, rival.camera.rotation)
    where = f"{degrees:.0f} degrees away" if degrees >= 5 else "shifted from this one"
    return f"Another pose, {where}, {fits}."


def still_holds(judgement: Judgement, then: Evidence, now: Evidence) -> bool:
    """Whether the verdict on a searched frame holds for a frame that was followed from it."""
    matches_as_well = now.texture > 0.7 * then.texture and now.correlation > 0.8 * then.correlation
    if judgement.verdict == "reliable":
        each_matches = bool(np.all(now.textures > 0.6 * then.textures))
        return matches_as_well and each_matches and now.significance >= _RELIABLE_SIGNIFICANCE
    # A camera that had lost sight of the anatomy may have it again.
    has_recovered = now.textures.min() > 2 * max(then.textures.min(), 0.1)
    return matches_as_well and not has_recovered and judgement.verdict != "failed"


def error_bars(evidence: Evidence, own_from_first: np.ndarray) -> np.ndarray:
    """Degrees about x, y and z, then mm along them, in a camera's frame that is turned from the first's.

    Standard errors see only noise. Poor texture is the sign of the rest, such as tissue that has moved.
    """
    spread = np.sqrt(np.kron(np.eye(2), own_from_first**2) @ evidence.spread**2)
    return _ERROR_BARS * spread / max(evidence.texture, 0.05)
