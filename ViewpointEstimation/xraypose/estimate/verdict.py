"""Deciding whether the best pose should be believed."""

from dataclasses import dataclass

import numpy as np

from xraypose.estimate.candidate import Candidate
from xraypose.io.result import Verdict


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str
    confidence: float


def judge(best: Candidate, rivals: list[Candidate]) -> Judgement:
    rival = max((r.score for r in rivals), default=0.0)
    if best.score < 0.25:
        return Judgement("failed", "The X-ray does not match this CT from any direction.", 0.0)
    if rival > 0.75 * best.score:
        return Judgement("ambiguous", "Another pose fits nearly as well.", 0.5)
    return Judgement(
        "reliable", "The X-ray matches the CT at this pose and at no other.", float(np.clip(best.score, 0, 1))
    )
