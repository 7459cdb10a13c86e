"""The contest among poses: rounds of refinement at ever finer levels, with fewer poses in each."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.estimate.candidate import Candidate, distinct
from xraypose.estimate.echoes import echoes
from xraypose.estimate.evidence import weigh
from xraypose.estimate.refine import Descent, refine
from xraypose.estimate.structure import Structure
from xraypose.estimate.target import Target, TargetLevel
from xraypose.estimate.verdict import Finalist
from xraypose.estimate.view import views_of
from xraypose.geometry.metrics import projected_error
from xraypose.threads import map_on_cores

# Pixels across the field or the anatomy, whichever is smaller.
_REACH_PIXELS, _SIFT_PIXELS, _SETTLE_PIXELS = 21, 30, 44
_COMPARE_PIXELS, _JUDGE_PIXELS, _POLISH_PIXELS = 80, 125, 240
# Pixels finer than this share of a voxel show nothing more of the CT.
_FINEST_PIXEL = 0.55
_SIFT = Descent(steps=3, tolerance=0.1, weighs_agreement=False)
_SETTLE = Descent(steps=6, tolerance=0.05, weighs_agreement=False)
_COMPARE = Descent(steps=8, tolerance=0.03, weighs_agreement=True)
_JUDGE = Descent(steps=4, tolerance=0.03, weighs_agreement=True)
_STAY = replace(_JUDGE, steps=0)
_POLISH = Descent(steps=8, tolerance=0.015, weighs_agreement=True)
_RIGHT = np.array([1.0, 0, 0])
_LEADERS = 5
_CLOSE_SCORE = 0.7
# How far the bones may be from the soft tissue's pose, as shares of the anatomy's width. Less is noise.
_BREATH_SHARES = 0.004, 0.06
_SIX_WAYS = np.vstack([np.eye(3), -np.eye(3)])
_NUDGE_DEGREES, _NUDGE_SHARE = 8, 0.08


class Contest:
    """For one X-ray, or for several whose cameras are calibrated to each other."""

    def __init__(self, structure: Structure, targets: Sequence[Target], tick: Callable[[], object]) -> None:
        self.leaders: list[Candidate] = []
        """Distinct poses, best first, scored at one level."""
        self._structure, self._targets, self._tick = structure, targets, tick
        radiograph = targets[0].radiograph
        self._mirror_is_open = radiograph.mirrored is None
        self._is_localizer = radiograph.is_localizer
        self._parameters = 7 if targets[0].focal_length_is_open else 6
        self._heeds_bone = False

    def heed_bone(self) -> None:
        """From now on, match the bones alone as well. That doubles the work, but sees past moved tissue."""
        self._heeds_bone = self._structure.is_whole

    def enter(self, proposals: list[Candidate], pixels: int = _SETTLE_PIXELS) -> bool:
        """Let in poses that are right to a pixel in `pixels` across. True if the top two change."""
        if not proposals:
            return False
        before = self.leaders[:2]
        if pixels < _SETTLE_PIXELS:
            proposals = self._best(self._refine(proposals, _SIFT_PIXELS, _SIFT), len(proposals) // 5 + 2)
        if self._is_localizer and proposals[0].camera.table_axis is None:
            proposals = [
                replace(p, cameras=(replace(p.camera, table_axis=axis),))
                for p in proposals
                for axis in (0, 1)
            ]
        settled = self._best(
            self._refine(proposals, max(_SETTLE_PIXELS, pixels), _SETTLE), max(4, len(proposals) // 5)
        )
        look_alikes = self._twins(settled[:2]) + self._echoes(settled[0])
        self._compare(settled + self._refine(look_alikes, _SETTLE_PIXELS, _SETTLE))
        return len(self._best([*before, *self.leaders[:2]], 4)) > len(before)

    def challenge(self, holder: Candidate) -> None:
        """Let in the poses that a search most often takes this one for: its neighbours and its twins."""
        structure, rotation = self._structure, holder.camera.rotation
        pivot, length = structure.centre_in_view(holder.camera), structure.long_axis
        axes = np.concatenate([rotation[:2], -rotation[:2], [2 * length, -2 * length]])
        neighbours = [
            holder.carried(t, pivot)
            for t in Rotation.from_rotvec(_NUDGE_DEGREES * axes, degrees=True).as_matrix()
        ]
        neighbours += [
            holder.carried(np.eye(3), pivot, side * _NUDGE_SHARE * structure.width * length)
            for side in (-1, 1)
        ]
        settled = self._refine(
            neighbours + self._twins([holder]) + self._echoes(holder),
            (_SETTLE_PIXELS + _COMPARE_PIXELS) / 2,
            _SETTLE,
        )
        self._compare(self._best(settled, _LEADERS))
        if len(holder.cameras) == 1:
            # A body's left resembles its right, down to the texture of the spine.
            swapped = holder.reflected(_RIGHT, structure.centre)
            rivals = [swapped.mirror_twin(structure.centre_in_view(swapped.camera))] + [
                swapped
            ] * self._mirror_is_open
            self._compare([self.approach([rival]) for rival in rivals])
        if structure.is_long:
            spins = Rotation.from_rotvec(np.outer(np.arange(20, 360, 20), length), degrees=True).as_matrix()
            self.enter([holder.carried(spin, pivot) for spin in spins], _SIFT_PIXELS)

    def approach(self, starts: list[Candidate]) -> Candidate:
        """The best optimum near poses that may be some 15 mm and degrees out."""
        coarse = self._refine(self._refine(starts, _REACH_PIXELS, _SETTLE), _SIFT_PIXELS, _SETTLE)
        # Coarse levels can lead a good start astray, so each also joins later as it is.
        settled = self._best(self._refine(coarse + starts, _SETTLE_PIXELS, _SETTLE), 3)
        return self._best(self._refine(settled + starts, _COMPARE_PIXELS, _COMPARE), 1)[0]

    def follow(self, start: Candidate) -> Finalist:
        """The optimum near the pose of the frame before."""
        self._heeds_bone = start.heeds_bone
        return self.weigh(
            self._refine(self._refine([start], _SETTLE_PIXELS, _SETTLE), _COMPARE_PIXELS, _JUDGE)
        )[0]

    def final(self, chosen: Candidate | None = None) -> list[Finalist]:
        """The leaders that stand a chance, with their evidence; `chosen` first, or else the best."""
        close = [
            c for n, c in enumerate(self.leaders) if n < 2 or c.score > _CLOSE_SCORE * self.leaders[0].score
        ]
        finalists = self.weigh(close if chosen is None else [chosen, *close])
        ranked = [finalist.candidate for finalist in finalists]
        if chosen is not None:
            ranked[0] = replace(ranked[0], score=np.inf)
        return [finalists[ranked.index(candidate)] for candidate in self._best(ranked, _LEADERS)]

    def weigh(self, candidates: list[Candidate], descent: Descent = _JUDGE) -> list[Finalist]:
        levels = self._levels(candidates[0], _JUDGE_PIXELS)
        refined = self._refine_at(levels, candidates, descent)

        def finalist(candidate: Candidate) -> Finalist:
            ((_, views),) = views_of([candidate], self._structure, levels)
            return Finalist(candidate, weigh(views, self._parameters))

        return map_on_cores(finalist, refined)

    def polish(self, finalist: Finalist) -> Finalist:
        """The pose at the finest level, with the CT taken in whichever way fits the X-ray best."""
        heeded = self._heeds_bone
        if self._structure.is_whole:
            self._heeds_bone = True
            on_the_bones = self._on_the_bones(finalist.candidate)
            self._heeds_bone = on_the_bones.evidence.tissue_has_moved
            candidate, evidence = on_the_bones if self._heeds_bone else finalist
            both = [replace(candidate, model="body"), replace(candidate, model="body in air")]
            finalist = Finalist(
                max(self._refine(both, _JUDGE_PIXELS, _STAY), key=lambda c: c.score), evidence
            )
        candidates = [finalist.candidate]
        if finalist.candidate.model == "body in air" or heeded != self._heeds_bone:
            candidates = self._refine(candidates, _JUDGE_PIXELS, _COMPARE)
        return Finalist(self._refine(candidates, _POLISH_PIXELS, _POLISH)[0], finalist.evidence)

    def _on_the_bones(self, held: Candidate) -> Finalist:
        """Lungs that have moved as one match well, and hide the bones' optimum beside their own."""
        (bones,) = self._refine([replace(held, model="bone")], _SETTLE_PIXELS, _SETTLE)
        (bones,) = self._refine([bones], _COMPARE_PIXELS, _JUDGE)
        width, camera = self._structure.width, held.camera
        points = self._structure.centre_in_view(camera) + width / 4 * _SIX_WAYS
        shift = projected_error(bones.camera, camera, points) * camera.depth(points).mean() / camera.sdd
        if not _BREATH_SHARES[0] < shift / width < _BREATH_SHARES[1]:
            return self.weigh([held], _STAY)[0]
        return max(self.weigh([held, replace(bones, model=held.model)]), key=lambda f: f.candidate.score)

    def _compare(self, newcomers: list[Candidate]) -> None:
        self.leaders = self._best(self._refine(newcomers, _COMPARE_PIXELS, _COMPARE, self.leaders), _LEADERS)

    def _twins(self, candidates: list[Candidate]) -> list[Candidate]:
        if not self._mirror_is_open:
            return []
        return [c.mirror_twin(self._structure.centre_in_view(c.camera)) for c in candidates]

    def _echoes(self, candidate: Candidate) -> list[Candidate]:
        return echoes(candidate, self._structure, self._levels(candidate, _SIFT_PIXELS)[0])

    def _best(self, candidates: list[Candidate], count: int) -> list[Candidate]:
        leader = max(candidates, key=lambda candidate: candidate.score)
        return distinct(candidates, count, self._structure.centre_in_view(leader.camera))

    def _levels(self, candidate: Candidate, pixels: float) -> list[TargetLevel]:
        structure, levels = self._structure, []
        for target, camera in zip(self._targets, candidate.cameras, strict=True):
            magnification = camera.sdd / max(float(camera.depth(structure.centre)), structure.radius)
            span = min(target.width / magnification, structure.width)
            # In a narrow field the finest levels would show mostly noise.
            wanted = (span if pixels <= _SETTLE_PIXELS else np.sqrt(span * structure.width)) / pixels
            size = structure.nearest_voxel_size(max(wanted, _FINEST_PIXEL * structure.finest_voxel))
            levels.append(target.level(size * magnification))
        return levels

    def _refine(
        self, candidates: list[Candidate], pixels: float, descent: Descent, settled: Sequence[Candidate] = ()
    ) -> list[Candidate]:
        """Refine `candidates` at the level that suits the best, and score `settled` ones there too."""
        if not candidates:
            return []
        levels = self._levels(max([*candidates, *settled], key=lambda candidate: candidate.score), pixels)
        refined = self._refine_at(levels, candidates, descent)
        return refined + self._refine_at(levels, settled, replace(descent, steps=0))

    def _refine_at(
        self, levels: list[TargetLevel], candidates: Sequence[Candidate], descent: Descent
    ) -> list[Candidate]:
        if descent.weighs_agreement:
            descent = replace(descent, parameters=self._parameters)
        heeds_bone = self._heeds_bone and descent is not _SIFT
        candidates = [replace(c, heeds_bone=heeds_bone and c.model != "bone") for c in candidates]
        return refine(self._structure, levels, candidates, descent, self._tick)
