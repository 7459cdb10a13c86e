"""Several bones in one X-ray, each registered by itself, and the angles between them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.errors import InputError
from xraypose.estimate.estimator import Estimator
from xraypose.geometry.volume import Volume
from xraypose.io.radiograph import SCALE_FIELDS, Radiograph
from xraypose.io.result import Result, Verdict
from xraypose.threads import Progress, Value, ignore_progress, part_of

_WORST_FIRST: tuple[Verdict, ...] = ("failed", "ambiguous", "reliable")


class BoneEstimator:
    """Registers each of `masks` (by name; on any grid, not zero inside) of one CT."""

    def __init__(self, ct: Volume, masks: Mapping[str, Volume], *, backend: str | None = None) -> None:
        self._whole = Estimator(ct, backend=backend)
        self.estimators: dict[str, Estimator] = {}
        for name, mask in masks.items():
            try:
                self.estimators[name] = Estimator(ct, mask=mask, backend=backend)
            except InputError as error:
                raise InputError(f"{name}: {error}") from None

    def estimate(self, radiograph: Radiograph, progress: Progress | None = None) -> dict[str, Result]:
        """Each bone's pose. The whole CT's is found first, because a small bone alone is easily mistaken."""
        report, count = progress or ignore_progress, len(self.estimators) + 1

        def part(index: int, name: str) -> Progress:
            return part_of(report, index / count, (index + 1) / count, name)

        whole = self._whole.estimate(radiograph, part(0, "Whole CT"))
        if whole.verdict == "reliable":
            # A small bone can hardly tell the mirror or the focal length, and all must agree on them.
            radiograph = radiograph.with_geometry(
                mirrored=whole.mirrored, **{n: whole.assumed[n] for n in SCALE_FIELDS & set(whole.assumed)}
            )
        starts = [
            whole.camera,
            *(other.camera for other in whole.alternatives[:1] if whole.verdict != "reliable"),
        ]
        results = {}
        for index, (name, estimator) in enumerate(self.estimators.items(), 1):
            result = estimator.estimate(radiograph, part(index, name), near=starts)
            if whole.verdict == "reliable":
                result = replace(result, assumed=whole.assumed, estimated=whole.estimated)
            results[name] = result
        return results


def with_shares(by_bone: Mapping[str, Value], progress: Progress) -> Iterator[tuple[str, Value, Progress]]:
    """Each bone's name and its estimator or tracker, with its share of the progress."""
    for index, (bone, value) in enumerate(by_bone.items()):
        yield bone, value, part_of(progress, index / len(by_bone), (index + 1) / len(by_bone), bone)


@dataclass(frozen=True)
class Joint:
    """How one bone has moved against another since the CT."""

    fixed: str
    moving: str
    degrees: float
    """The whole angle of the turn."""
    about_ras: tuple[float, ...]
    """The turn's axis times its angle, in degrees about R, A and S as they lie in the fixed bone."""
    verdict: Verdict
    """The worse of the two bones'."""


def joints(results: Mapping[str, Result]) -> list[Joint]:
    """One for each pair of bones in one X-ray."""
    found = []
    for (fixed, first), (moving, second) in combinations(results.items(), 2):
        turn = Rotation.from_matrix(first.rotation.T @ second.rotation).as_rotvec(degrees=True)
        verdict = (
            min(first.verdict, second.verdict, key=_WORST_FIRST.index)
            if first.mirrored == second.mirrored
            else "failed"
        )
        found.append(Joint(fixed, moving, float(np.linalg.norm(turn)), tuple(turn.tolist()), verdict))
    return found
