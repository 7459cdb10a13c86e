"""The contest among poses for one X-ray: rounds of refinement at ever finer levels, with fewer in each."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.estimate.candidate import Candidate, distinct
from xraypose.estimate.evidence import Evidence, weigh
from xraypose.estimate.matching import View
from xraypose.estimate.refine import Descent, refine
from xraypose.estimate.structure import Structure
from xraypose.estimate.target import Target, TargetLevel
from xraypose.io.radiograph import Radiograph

# Pixels across the field or the anatomy, whichever is smaller.
_SIFT_PIXELS, _SETTLE_PIXELS, _COMPARE_PIXELS, _JUDGE_PIXELS, _POLISH_PIXELS = 30, 44, 80, 125, 240
# Pixels finer than this share of a voxel show nothing more of the CT.
_FINEST_PIXEL = 0.55
_SIFT = Descent(steps=3, tolerance=0.1, weighs_agreement=False)
_SETTLE = Descent(steps=6, tolerance=0.05, weighs_agreement=False)
_COMPARE = Descent(steps=8, tolerance=0.03, weighs_agreement=True)
_POLISH = Descent(steps=8, tolerance=0.015, weighs_agreement=True)
_FINALISTS = 5
_NUDGE_DEGREES = 8


class Contest:
    def __init__(self, structure: Structure, radiograph: Radiograph, tick: Callable[[], object]) -> None:
        self.target = Target(radiograph)
        self.finalists: list[Candidate] = []
        """Distinct poses, best first, scored at one level."""
        self._structure, self._tick = structure, tick
        self._mirror_is_open = radiograph.mirrored is None
        self._is_localizer = radiograph.is_localizer
        scale_is_known = radiograph.sdd is not None and radiograph.pixel_spacing is not None
        self.parameters = 6 if scale_is_known or radiograph.is_localizer else 7
        self._settled_at: TargetLevel | None = None
        self.trace = []

    def enter(self, proposals: list[Candidate], pixels: int) -> None:
        """Let in the search's poses, which it found with `pixels` across."""
        if not proposals:
            return
        self.trace.append((0, proposals))
        if pixels < _SETTLE_PIXELS:
            proposals = self._best(self._refine(proposals, _SIFT_PIXELS, _SIFT), len(proposals) // 5 + 1)
        if self._is_localizer and proposals[0].camera.table_axis is None:
            proposals = [
                replace(p, camera=replace(p.camera, table_axis=axis)) for p in proposals for axis in (0, 1)
            ]
        settled = self._best(
            self._refine(proposals, max(_SETTLE_PIXELS, pixels), _SETTLE), max(4, len(proposals) // 5)
        )
        self._compare(settled + self._refine(self._twins(settled[:2]), _SETTLE_PIXELS, _SETTLE))

    def challenge(self) -> None:
        """Try the leader's neighbours, at which a search most often stops short."""
        leader = self.finalists[0]
        camera, pivot = leader.camera, self._structure.centre_in_view(leader.camera)
        axes = [camera.rotation[0], camera.rotation[1]]
        turns = Rotation.from_rotvec(_NUDGE_DEGREES * np.concatenate([axes, np.negative(axes)]), degrees=True)
        neighbours = [leader.turned(turn, pivot) for turn in turns.as_matrix()]
        self._compare(self._refine(neighbours + self._twins([leader]), _SETTLE_PIXELS * 1.4, _SETTLE))

    def approach(self, start: Candidate) -> Candidate:
        """The optimum nearest a pose that may be 10 or 20 mm and degrees out, in whichever polarity fits."""
        both = [start, replace(start, polarity=-start.polarity)]
        coarse = self._refine(self._refine(both, _SIFT_PIXELS * 0.7, _SETTLE), _SIFT_PIXELS, _SETTLE)
        # Coarse levels can lead a good start astray, so it also goes on as it is.
        settled = self._refine(coarse + both, _SETTLE_PIXELS, _SETTLE)
        return self._best(self._refine(settled + both, _COMPARE_PIXELS, _COMPARE), 1)[0]

    def weigh(self, candidates: list[Candidate]) -> list[tuple[Candidate, Evidence]]:
        """The candidates, refined at one fine level, with the evidence for each."""
        level = self._level(candidates[0], _JUDGE_PIXELS)
        descent = replace(_COMPARE, steps=4, parameters=self.parameters)
        refined = refine(self._structure, level, candidates, descent, self._tick)
        return [(c, weigh(level, View.of(c, self._structure, level), self.parameters)) for c in refined]

    def polish(self, candidate: Candidate) -> Candidate:
        return self._refine([candidate], _POLISH_PIXELS, _POLISH)[0]

    def _compare(self, newcomers: list[Candidate]) -> None:
        self.finalists = self._best(
            self._refine(newcomers, _COMPARE_PIXELS, _COMPARE, self.finalists), _FINALISTS
        )

    def _twins(self, candidates: list[Candidate]) -> list[Candidate]:
        if not self._mirror_is_open:
            return []
        return [c.mirror_twin(self._structure.centre_in_view(c.camera)) for c in candidates]

    def _best(self, candidates: list[Candidate], count: int) -> list[Candidate]:
        return distinct(candidates, count, self._structure.centre_in_view(candidates[0].camera))

    def _level(self, candidate: Candidate, pixels: float) -> TargetLevel:
        structure, camera = self._structure, candidate.camera
        magnification = camera.sdd / max(float(camera.depth(structure.centre)), structure.radius)
        span = min(self.target.width / magnification, structure.width)
        size = structure.nearest_voxel_size(max(span / pixels, _FINEST_PIXEL * structure.finest_voxel))
        return self.target.level(size * magnification)

    def _refine(
        self,
        candidates: list[Candidate],
        pixels: float,
        descent: Descent,
        settled: list[Candidate] | None = None,
    ) -> list[Candidate]:
        """Refine `candidates` at the level that suits the best of them, and score `settled` ones there too."""
        if not candidates:
            return []
        level = self._level(max(candidates, key=lambda candidate: candidate.score), pixels)
        if descent.weighs_agreement:
            descent = replace(descent, parameters=self.parameters)
        refined = refine(self._structure, level, candidates, descent, self._tick)
        out = refined + refine(self._structure, level, settled or [], replace(descent, steps=0), self._tick)
        self.trace.append((int(pixels), sorted(out, key=lambda c: -c.score)))
        return out
