"""The contest among poses: rounds of refinement at ever finer levels, with fewer poses in each."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.estimate.candidate import Candidate, distinct
from xraypose.estimate.echoes import echoes
from xraypose.estimate.evidence import Evidence
from xraypose.estimate.refine import Descent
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
_CLOSE_SCORE, _HOPELESS_SHARE = 0.7, 0.45
# Of a pose that matches well enough for its distant rivals to be let go.
_CLEAR_SCORE = 0.55
_NUDGE_DEGREES, _NUDGE_SHARE = 8, 0.08


class Contest:
    """For one X-ray, or for several whose cameras are calibrated to each other."""

    def __init__(
        self,
        structure: Structure,
        targets: Sequence[Target],
        tick: Callable[[], object],
        nearest: float = -np.inf,
    ) -> None:
        """Poses that bring the CT's centre within `nearest` mm of the source are dropped."""
        self._nearest = nearest
        self.leaders: list[Candidate] = []
        """Distinct poses, best first, scored at one level."""
        self.rounds, self._structure = Rounds(structure, targets, tick), structure
        self._challenged: list[Candidate] = []
        radiograph = targets[0].radiograph
        self._mirror_is_open = radiograph.mirrored is None
        self._is_localizer = radiograph.is_localizer

    def enter(
        self, proposals: list[Candidate], pixels: int = SETTLE_PIXELS, only_if_clear: bool = False
    ) -> bool:
        """Let in poses that are right to a pixel in `pixels` across. True if the top two change."""
        if not proposals:
            return False
        before, settle = self.leaders[:2], SETTLE
        if pixels < SETTLE_PIXELS:
            sifted = replace(self.rounds, heeds_bone=False).refine(proposals, SIFT_PIXELS, SIFT)
            proposals = self._contenders(sifted, len(proposals) * 2 // 5 + 1)
            settle = _beside(proposals, SETTLE)
        if only_if_clear and proposals[0].score < _CLEAR_SCORE:
            return False
        if self._is_localizer and proposals[0].camera.table_axis is None:
            proposals = [
                replace(p, cameras=(replace(p.camera, table_axis=axis),))
                for p in proposals
                for axis in (0, 1)
            ]
        settled = self._contenders(
            self.rounds.refine(proposals, max(SETTLE_PIXELS, pixels), settle),
            max(4, len(proposals) // 8),
        )
        look_alikes = self.twins(settled[:2]) + self._echoes(settled[0])
        if only_if_clear:
            look_alikes += self._reflections(settled[0])
        settled += self.rounds.refine(look_alikes, SETTLE_PIXELS, _beside(settled, SETTLE))
        self._compare(self._contenders(settled, len(settled)))
        return len(self._best([*before, *self.leaders[:2]], 4)) > len(before)

    def heed_bone(self) -> None:
        if not self.rounds.heeds_bone:
            self.rounds, self._challenged = replace(self.rounds, heeds_bone=True), []

    def ignore_metal(self) -> None:
        self.rounds, self._challenged = replace(self.rounds, ignores_metal=True), []

    def challenge(self, holder: Candidate) -> bool:
        """Let in the poses that a search most often takes this one for. False if that was done before."""
        if len(self._best([*self._challenged, holder], len(self._challenged) + 1)) <= len(self._challenged):
            return False
        self._challenged.append(holder)
        structure, rotation = self._structure, holder.camera.rotation
        pivot, bones = structure.centre_in_view(holder.camera), structure.bones_in_view(holder.camera)
        length = bones.axes[0]
        axes = np.concatenate([rotation[:2], -rotation[:2], [2 * length, -2 * length]])
        neighbours = [holder.carried(turn, pivot) for turn in _turns(_NUDGE_DEGREES * axes)]
        slides = np.outer([-1, 1], _NUDGE_SHARE * structure.width * length)
        neighbours += [holder.carried(np.eye(3), pivot, slide) for slide in slides]
        settled = self.rounds.refine(
            neighbours + self.twins([holder]) + self._echoes(holder),
            (SETTLE_PIXELS + COMPARE_PIXELS) / 2,
            SETTLE,
        )
        self._compare(self._best(settled, _LEADERS))
        if reflections := self._reflections(holder):
            self._compare([self.approach([rival]) for rival in reflections])
        if bones.is_shaft:
            ends = [holder, holder.carried(_turns(180 * bones.axes[1]), bones.centre)]
            spins = _turns(np.outer(np.arange(0, 360, 15), length))
            spun = [end.carried(spin, bones.centre) for end in ends for spin in spins]
            self.enter(spun + self.twins(spun), SIFT_PIXELS)
        else:
            self.enter([holder.carried(turn, bones.centre) for turn in _turns(180 * bones.axes)], SIFT_PIXELS)
        return True

    def enter_mirrored(self, candidate: Candidate) -> None:
        """Let in the poses that show nearly the same image with the other mirror."""
        self._compare([self.approach([self._twin(candidate), self._swapped(candidate)])])

    def approach(self, starts: list[Candidate]) -> Candidate:
        """The best optimum near poses that may be some 15 mm and degrees out."""
        coarse = self.rounds.refine(self.rounds.refine(starts, REACH_PIXELS, SETTLE), SIFT_PIXELS, SETTLE)
        # Coarse levels can lead a good start astray, so each also joins later as it is.
        settled = self._best(self.rounds.refine(coarse + starts, SETTLE_PIXELS, SETTLE), 3)
        return self._best(self.rounds.refine(settled + starts, COMPARE_PIXELS, COMPARE), 1)[0]

    def final(self, chosen: Candidate | None = None) -> list[Finalist]:
        """The leaders that stand a chance, with their evidence; `chosen` first, or else the best."""
        first, *others = self.leaders
        close = [first, *(c for c in others if c.score > _CLOSE_SCORE * first.score)]
        behind = self.leaders[len(close) :][:1]
        if len(close) == 1 and behind and behind[0].score > _hopeless(self.leaders):
            close, behind = close + behind, []
        finalists = self.rounds.weigh(close if chosen is None else [chosen, *close], behind)
        ranked = [
            replace(candidate, score=_standing(evidence, finalists)) for candidate, evidence in finalists
        ]
        if chosen is not None:
            ranked[0] = replace(ranked[0], score=np.inf)
        return [finalists[ranked.index(candidate)] for candidate in self._best(ranked, _LEADERS)]

    def _compare(self, newcomers: list[Candidate]) -> None:
        compared = self.rounds.refine(newcomers, COMPARE_PIXELS, _beside(newcomers, COMPARE), self.leaders)
        self.leaders = self._best(compared, _LEADERS)

    def _reflections(self, candidate: Candidate) -> list[Candidate]:
        """A body's left resembles its right, down to the texture of the spine."""
        if len(candidate.cameras) > 1:
            return []
        swapped = self._swapped(candidate)
        return [self._twin(swapped), swapped] if self._mirror_is_open else [self._twin(swapped)]

    def twins(self, candidates: list[Candidate]) -> list[Candidate]:
        return list(map(self._twin, candidates)) if self._mirror_is_open else []

    def _twin(self, candidate: Candidate) -> Candidate:
        return candidate.mirror_twin(self._structure.centre_in_view(candidate.camera))

    def _swapped(self, candidate: Candidate) -> Candidate:
        return candidate.reflected(_RIGHT, self._structure.centre)

    def _echoes(self, candidate: Candidate) -> list[Candidate]:
        return echoes(candidate, self._structure, self.rounds.levels(candidate, SIFT_PIXELS)[0])

    def _best(self, candidates: list[Candidate], count: int) -> list[Candidate]:
        # Magnified enough, any scrap of the CT matches any X-ray.
        centre = self._structure.centre
        candidates = [c for c in candidates if c.camera.depth(centre) > self._nearest] or candidates[:1]
        leader = max(candidates, key=lambda candidate: candidate.score)
        return distinct(candidates, count, self._structure.centre_in_view(leader.camera))

    def _contenders(self, candidates: list[Candidate], count: int) -> list[Candidate]:
        """Of the best `count`, those that stand a chance, and the next, as a verdict needs a rival."""
        best = self._best(candidates, count)
        hopeless = _hopeless(best)
        return best[: 1 + sum(candidate.score > hopeless for candidate in best)]


def _standing(evidence: Evidence, finalists: list[Finalist]) -> float:
    return evidence.lead_over(max((each.evidence for each in finalists), key=lambda each: each.score))


def _hopeless(candidates: list[Candidate]) -> float:
    """The score below which a pose cannot catch up with the best of these, even at the next level."""
    best = max(candidate.score for candidate in candidates)
    return _HOPELESS_SHARE * best if best > _CLEAR_SCORE else -np.inf


def _beside(candidates: list[Candidate], descent: Descent) -> Descent:
    return replace(descent, hopeless=_hopeless(candidates))


def _turns(rotation_vectors: np.ndarray) -> np.ndarray:
    return Rotation.from_rotvec(rotation_vectors, degrees=True).as_matrix()
