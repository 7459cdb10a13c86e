"""Refining poses for given X-rays, at a given fineness."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xraypose.estimate.candidate import Candidate
from xraypose.estimate.evidence import Evidence
from xraypose.estimate.refine import Descent, refine
from xraypose.estimate.structure import Structure
from xraypose.estimate.target import Target, TargetLevel
from xraypose.estimate.verdict import Finalist
from xraypose.estimate.view import views_of
from xraypose.threads import map_on_cores

# Pixels across the field or the anatomy, whichever is smaller.
REACH_PIXELS, SIFT_PIXELS, SETTLE_PIXELS = 21, 30, 44
COMPARE_PIXELS, JUDGE_PIXELS, POLISH_PIXELS = 80, 125, 240
# Pixels finer than this share of a voxel show nothing more of the CT.
_FINEST_PIXEL = 0.55
# Poses at nearly one depth share a level of the X-ray.
_LEVEL_STEP = 1.04
_SETTING_THE_LEVEL = 8
SIFT = Descent(steps=3, tolerance=0.15, weighs_agreement=False)
SETTLE = Descent(steps=6, tolerance=0.1, weighs_agreement=False)
COMPARE = Descent(steps=8, tolerance=0.06, weighs_agreement=True)
JUDGE = Descent(steps=4, tolerance=0.06, weighs_agreement=True)
STAY = replace(JUDGE, steps=0)
POLISH = Descent(steps=8, tolerance=0.07, weighs_agreement=True)


@dataclass(frozen=True)
class Rounds:
    """For one X-ray, or for several whose cameras are calibrated to each other."""

    structure: Structure
    targets: Sequence[Target]
    tick: Callable[[], object]
    heeds_bone: bool = False
    """Matching the bones alone as well doubles the work, but sees past tissue that has moved."""
    ignores_metal: bool = False

    @property
    def _parameters(self) -> int:
        return 7 if self.targets[0].focal_length_is_open else 6

    def weigh(self, candidates: list[Candidate], settled: Sequence[Candidate] = ()) -> list[Finalist]:
        """The evidence for `candidates` after a last refinement, and for `settled` ones as they are."""
        levels = self.levels(self._farthest([*candidates, *settled]), JUDGE_PIXELS)
        refined = self._refine_at(levels, candidates, JUDGE) + self._as_matched(settled)

        def finalist(candidate: Candidate) -> Finalist:
            ((_, views),) = views_of([candidate], self.structure, levels)
            evidence = Evidence(views, self._parameters)
            return Finalist(replace(candidate, score=evidence.score), evidence)

        return map_on_cores(finalist, refined)

    def levels(self, candidate: Candidate, pixels: float) -> list[TargetLevel]:
        structure, levels = self.structure, []
        for target, camera in zip(self.targets, candidate.cameras, strict=True):
            magnification = camera.sdd / max(float(camera.depth(structure.centre)), structure.radius)
            span = min(target.width / magnification, structure.width)
            # In a narrow field the finest levels would show mostly noise.
            wanted = (span if pixels <= SETTLE_PIXELS else np.sqrt(span * structure.width)) / pixels
            size = structure.nearest_voxel_size(max(wanted, _FINEST_PIXEL * structure.finest_voxel))
            shown = target.with_metal_painted_out if self.ignores_metal else target
            levels.append(
                shown.level(size * _LEVEL_STEP ** round(np.log(magnification) / np.log(_LEVEL_STEP)))
            )
        return levels

    def refine(
        self, candidates: list[Candidate], pixels: float, descent: Descent, settled: Sequence[Candidate] = ()
    ) -> list[Candidate]:
        """Refine `candidates` at one level, and score `settled` ones there too."""
        if not candidates:
            return []
        levels = self.levels(self._farthest([*candidates, *settled]), pixels)
        refined = self._refine_at(levels, candidates, descent)
        return refined + self._refine_at(levels, settled, replace(descent, steps=0))

    def _farthest(self, candidates: list[Candidate]) -> Candidate:
        """Of the best few. One near the source needs a coarse level, at which chance can beat the truth."""
        best, *others = sorted(candidates, key=lambda candidate: -candidate.score)[:_SETTING_THE_LEVEL]
        close = [best, *(other for other in others if other.score > 0.6 * best.score)]
        return max(close, key=lambda candidate: float(candidate.camera.depth(self.structure.centre)))

    def _refine_at(
        self, levels: list[TargetLevel], candidates: Sequence[Candidate], descent: Descent
    ) -> list[Candidate]:
        if descent.weighs_agreement:
            descent = replace(descent, parameters=self._parameters)
        return refine(self.structure, levels, self._as_matched(candidates), descent, self.tick)

    def _as_matched(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        heeds_bone = self.heeds_bone and self.structure.is_whole
        return [replace(c, heeds_bone=heeds_bone and c.model != "bone") for c in candidates]
