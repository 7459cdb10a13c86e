"""Deciding whether the best pose should be believed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xraypose.estimate.candidate import Candidate
from xraypose.estimate.evidence import Evidence
from xraypose.geometry.metrics import geodesic_degrees
from xraypose.io.result import Verdict

_LEAST_SIGNIFICANCE = 6.0
_LEAST_TEXTURE = 0.13
_LEAST_LEAD = 4.0


class Finalist(NamedTuple):
    candidate: Candidate
    evidence: Evidence


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    confidence: float
    margin: float = 0.0
    """How many times over the weakest piece of evidence meets what `reliable` asks of it."""

    @property
    def is_beyond_doubt(self) -> bool:
        return self.margin >= 1.6

    def ends_search(self, was_exhaustive: bool) -> bool:
        return self.is_beyond_doubt or (was_exhaustive and self.verdict == "reliable")


def judge(finalists: Sequence[Finalist]) -> Judgement:
    chosen, *rivals = finalists
    evidence = chosen.evidence
    lead, rival = min(
        ((evidence.lead_over(r.evidence), r.candidate) for r in rivals),
        key=lambda pair: pair[0],
        default=(np.inf, None),
    )
    margin = min(
        evidence.significance / _LEAST_SIGNIFICANCE, evidence.texture / _LEAST_TEXTURE, lead / _LEAST_LEAD
    )
    confidence = float(1 / (1 + np.exp(-8 * (margin - 0.75))))
    if margin >= 1:
        return Judgement(
            "reliable",
            "The X-ray's fine structure matches the CT at this pose and at no other.",
            confidence,
            margin,
        )
    if evidence.correlation < 0.35 and evidence.significance < _LEAST_SIGNIFICANCE:
        return Judgement(
            "failed",
            "No pose of this CT matches the X-ray. Check that they show the same part of the same person.",
            confidence,
        )
    if rival is None or lead >= _LEAST_LEAD:
        return Judgement(
            "ambiguous", "The outlines match, but too little fine structure confirms the pose.", confidence
        )
    degrees = geodesic_degrees(chosen.candidate.camera.rotation, rival.camera.rotation)
    return Judgement(
        "ambiguous", f"Another pose, {degrees:.0f} degrees away, fits nearly as well.", confidence
    )


def judge_followed(followed: Finalist, key: Sequence[Finalist]) -> Judgement | None:
    """The verdict on a frame that was followed from a `key` frame's finalists, or None if the track is lost."""
    judgement, now, then = judge(key), followed.evidence, key[0].evidence
    if (
        judgement.verdict == "failed"
        or now.texture < 0.7 * then.texture
        or now.correlation < 0.8 * then.correlation
    ):
        return None
    if judgement.verdict == "reliable" and judge([followed]).verdict != "reliable":
        return None
    return judgement


def error_bars(evidence: Evidence, own_from_first: np.ndarray) -> np.ndarray:
    """Degrees about x, y and z, then mm along them, in a camera's frame that is turned from the first's."""
    return 6 * np.sqrt(np.kron(np.eye(2), own_from_first**2) @ evidence.spread**2)
