"""The contest among poses: rounds of refinement at ever finer levels, with fewer poses in each."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.estimate.candidate import Candidate, distinct
from xraypose.estimate.echoes import echoes
from xraypose.estimate.rounds import (
    COMPARE,
    COMPARE_PIXELS,
    REACH_PIXELS,
    SETTLE,
    SETTLE_PIXELS,
    SIFT,
    SIFT_PIXELS,
    Rounds,
)
from xraypose.estimate.structure import Structure
from xraypose.estimate.target import Target
from xraypose.estimate.verdict import Finalist

_RIGHT = np.array([1.0, 0, 0])
_LEADERS = 5
_CLOSE_SCORE = 0.7
_NUDGE_DEGREES, _NUDGE_SHARE = 8, 0.08


class Contest:
    """For one X-ray, or for several whose cameras are calibrated to each other."""

    def __init__(self, structure: Structure, targets: Sequence[Target], tick: Callable[[], object]) -> None:
        self.leaders: list[Candidate] = []
        """Distinct poses, best first, scored at one level."""
        self.rounds, self._structure = Rounds(structure, targets, tick), structure
        radiograph = targets[0].radiograph
        self._mirror_is_open = radiograph.mirrored is None
        self._is_localizer = radiograph.is_localizer

    def enter(self, proposals: list[Candidate], pixels: int = SETTLE_PIXELS) -> bool:
        """Let in poses that are right to a pixel in `pixels` across. True if the top two change."""
        if not proposals:
            return False
        before = self.leaders[:2]
        if pixels < SETTLE_PIXELS:
            proposals = self._best(self.rounds.refine(proposals, SIFT_PIXELS, SIFT), len(proposals) // 5 + 2)
        if self._is_localizer and proposals[0].camera.table_axis is None:
            proposals = [
                replace(p, cameras=(replace(p.camera, table_axis=axis),))
                for p in proposals
                for axis in (0, 1)
            ]
        settled = self._best(
            self.rounds.refine(proposals, max(SETTLE_PIXELS, pixels), SETTLE), max(4, len(proposals) // 5)
        )
        look_alikes = self._twins(settled[:2]) + self._echoes(settled[0])
        self._compare(settled + self.rounds.refine(look_alikes, SETTLE_PIXELS, SETTLE))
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
        settled = self.rounds.refine(
            neighbours + self._twins([holder]) + self._echoes(holder),
            (SETTLE_PIXELS + COMPARE_PIXELS) / 2,
            SETTLE,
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
            self.enter([holder.carried(spin, pivot) for spin in spins], SIFT_PIXELS)

    def approach(self, starts: list[Candidate]) -> Candidate:
        """The best optimum near poses that may be some 15 mm and degrees out."""
        coarse = self.rounds.refine(self.rounds.refine(starts, REACH_PIXELS, SETTLE), SIFT_PIXELS, SETTLE)
        # Coarse levels can lead a good start astray, so each also joins later as it is.
        settled = self._best(self.rounds.refine(coarse + starts, SETTLE_PIXELS, SETTLE), 3)
        return self._best(self.rounds.refine(settled + starts, COMPARE_PIXELS, COMPARE), 1)[0]

    def final(self, chosen: Candidate | None = None) -> list[Finalist]:
        """The leaders that stand a chance, with their evidence; `chosen` first, or else the best."""
        close = [
            c for n, c in enumerate(self.leaders) if n < 2 or c.score > _CLOSE_SCORE * self.leaders[0].score
        ]
        finalists = self.rounds.weigh(close if chosen is None else [chosen, *close])
        ranked = [finalist.candidate for finalist in finalists]
        if chosen is not None:
            ranked[0] = replace(ranked[0], score=np.inf)
        return [finalists[ranked.index(candidate)] for candidate in self._best(ranked, _LEADERS)]

    def _compare(self, newcomers: list[Candidate]) -> None:
        self.leaders = self._best(
            self.rounds.refine(newcomers, COMPARE_PIXELS, COMPARE, self.leaders), _LEADERS
        )

    def _twins(self, candidates: list[Candidate]) -> list[Candidate]:
        if not self._mirror_is_open:
            return []
        return [c.mirror_twin(self._structure.centre_in_view(c.camera)) for c in candidates]

    def _echoes(self, candidate: Candidate) -> list[Candidate]:
        return echoes(candidate, self._structure, self.rounds.levels(candidate, SIFT_PIXELS)[0])

    def _best(self, candidates: list[Candidate], count: int) -> list[Candidate]:
        leader = max(candidates, key=lambda candidate: candidate.score)
        return distinct(candidates, count, self._structure.centre_in_view(leader.camera))
