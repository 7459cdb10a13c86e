"""Scores the estimator on simulated cases, and sums the scores up."""

from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter

import numpy as np

from xraypose.errors import InputError
from xraypose.estimate.cases import Case, Conditions, Kind, random_cases
from xraypose.estimate.estimator import Estimator
from xraypose.geometry.metrics import geodesic_degrees, projected_error, spatial_error
from xraypose.geometry.volume import Volume
from xraypose.io.result import Result, Verdict
from xraypose.threads import Progress, part_of, run_with_progress

ROUGH_DEGREES = 30.0
PRECISE_MM, PRECISE_DEGREES = 2.0, 2.0
WRONG_MM, WRONG_DEGREES = 10.0, 10.0


@dataclass(frozen=True)
class Score:
    """How one estimate compares with the truth."""

    kind: Kind
    angle: float
    """The full geodesic angle, in degrees."""
    projected_error: float
    """Millimetres on the detector, the mean over the case's targets."""
    spatial_error: float
    """Millimetres in 3D, the mean over the case's targets."""
    verdict: Verdict
    seconds: float

    def within(self, millimetres: float, degrees: float) -> bool:
        return self.projected_error <= millimetres and self.angle <= degrees


@dataclass(frozen=True)
class Summary:
    """Shares are from 0 to 1; other units are those of `Score`."""

    count: int
    median_angle: float
    within_30_degrees: float
    median_projected_error: float
    median_spatial_error: float
    within_2_mm_and_2_degrees: float
    reliable: float
    reliable_but_wrong: int
    """How many `reliable` answers were more than 10 mm on the detector or 10 degrees out."""
    median_seconds: float


def score(case: Case, result: Result, seconds: float) -> Score:
    return Score(
        case.kind,
        float(geodesic_degrees(result.rotation, case.truth.rotation)),
        projected_error(result.camera, case.truth, case.targets),
        spatial_error(result.camera, case.truth, case.targets),
        result.verdict,
        seconds,
    )


def summarise(scores: Sequence[Score]) -> Summary:
    if not scores:
        raise InputError("there are no scores to sum up")
    reliable = [s for s in scores if s.verdict == "reliable"]
    return Summary(
        count=len(scores),
        median_angle=float(np.median([s.angle for s in scores])),
        within_30_degrees=sum(s.angle <= ROUGH_DEGREES for s in scores) / len(scores),
        median_projected_error=float(np.median([s.projected_error for s in scores])),
        median_spatial_error=float(np.median([s.spatial_error for s in scores])),
        within_2_mm_and_2_degrees=sum(s.within(PRECISE_MM, PRECISE_DEGREES) for s in scores) / len(scores),
        reliable=len(reliable) / len(scores),
        reliable_but_wrong=sum(not s.within(WRONG_MM, WRONG_DEGREES) for s in reliable),
        median_seconds=float(np.median([s.seconds for s in scores])),
    )


def evaluate(
    ct: Volume,
    count: int = 20,
    seed: int = 0,
    conditions: Conditions | None = None,
    *,
    backend: str | None = None,
    progress: Progress | None = None,
) -> list[Score]:
    """Estimate the pose of each of `random_cases`, with no starting guess, and score it."""

    def work(report: Progress) -> list[Score]:
        estimators: dict[Kind, Estimator] = {}
        scores = []
        for index, case in enumerate(random_cases(ct, count, seed, conditions, backend=backend)):
            if case.kind not in estimators:
                estimators[case.kind] = Estimator(case.ct, backend=backend)
            start = perf_counter()
            part = part_of(report, index / count, (index + 1) / count, f"Case {index + 1} of {count}")
            result = estimators[case.kind].estimate(case.radiograph, part)
            scores.append(score(case, result, perf_counter() - start))
        return scores

    return run_with_progress(work, progress)
