"""How hard to look: sweeps of the search, and rounds of the contest, until the verdict is in."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xraypose.estimate.candidate import Candidate
from xraypose.estimate.contest import Contest
from xraypose.estimate.dissent import dissent_from, unless_the_twin_wins
from xraypose.estimate.look_alikes import has_look_alikes
from xraypose.estimate.pacer import Pacer
from xraypose.estimate.plan import Sweep, first_sweeps, nearest_distance, sweep_around, sweeps
from xraypose.estimate.polish import polished
from xraypose.estimate.rig import joint_candidates
from xraypose.estimate.search import Search
from xraypose.estimate.structure import Structure
from xraypose.estimate.target import Target
from xraypose.estimate.verdict import Finalist, Judgement, judge, unless_distorted

# The neighbours of a pose that correlates less than this are no better.
_HOPELESS = 0.11
_MOST_CHALLENGES = 4


class Finding(NamedTuple):
    finalists: list[Finalist]
    """The answer, polished, and then its rivals."""
    judgement: Judgement
    ignores_metal: bool


class Seeker:
    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self._search = Search(structure)
        self._has_look_alikes: bool | None = None

    def alone(
        self, target: Target, pace: Pacer, starts: Sequence[Candidate] = (), hints: Sequence[np.ndarray] = ()
    ) -> Finding:
        """Search harder and harder until a pose is reliable, or there is nowhere left to look."""
        width = self.structure.width
        nearest = -np.inf if starts else nearest_distance(target, width)
        contest, finalists = Contest(self.structure, [target], pace, nearest), list[Finalist]()
        if starts:
            contest.enter([contest.approach(list(starts))])
            contest.challenge(contest.leaders[0])
        pace.step = "Searching"
        for sweep in [*first_sweeps(target, width, hints), *sweeps(target, width)]:
            if sweep.is_last_resort and judge(finalists).verdict != "failed":
                break
            if sweep.is_glance:
                if glimpsed := self._glimpsed(contest, target, sweep, pace):
                    return self._concluded(contest, glimpsed, pace)
                finalists = []
                continue
            if sweep.views.ignores_metal and not contest.rounds.ignores_metal:
                contest.ignore_metal()
                finalists = []
            if contest.enter(self._search.propose(target, sweep, pace), sweep.views.pixels) or not finalists:
                pace.step = "Comparing poses"
                finalists = self._challenged(contest, target, pace)
            if judge(finalists).ends_search(sweep.completes_pass):
                break
            pace.step = "Searching harder"
        return self._concluded(contest, finalists, pace)

    def _glimpsed(self, contest: Contest, target: Target, sweep: Sweep, pace: Pacer) -> list[Finalist]:
        """The finalists, if a glance leaves no doubt. It would miss the rivals of a CT with look-alikes."""
        if self._has_look_alikes is None:
            self._has_look_alikes = has_look_alikes(self.structure, self._search, pace)
        if self._has_look_alikes:
            return []
        if not contest.enter(
            self._search.propose(target, sweep, pace), sweep.views.pixels, only_if_clear=True
        ):
            return []
        finalists = contest.final()
        return finalists if judge(finalists).is_beyond_doubt else []

    def _challenged(self, contest: Contest, target: Target, pace: Pacer) -> list[Finalist]:
        """The finalists, once the poses near the best and like it have been tried, if it leaves doubt."""
        finalists = contest.final()
        for attempt in range(_MOST_CHALLENGES):
            (best, evidence), judgement = finalists[0], judge(finalists)
            if judgement.is_beyond_doubt or evidence.correlation < _HOPELESS:
                break
            # Only a pose that would be believed is worth chasing far.
            if attempt > 1 and judgement.verdict != "reliable":
                break
            contest.heed_bone()
            if not contest.challenge(best):
                break
            self._search_around(
                [contest.leaders[0], *contest.twins(contest.leaders[:1])], contest, target, pace
            )
            finalists = contest.final()
        return finalists

    def _search_around(self, poses: list[Candidate], contest: Contest, target: Target, pace: Pacer) -> None:
        """One layer of the body can match by itself, some degrees from the pose at which they all do."""
        for pose in () if target.radiograph.is_localizer else poses:
            sweep = sweep_around(pose.camera, self.structure.centre)
            contest.enter(self._search.propose(target, sweep, pace), sweep.views.pixels)

    def together(self, targets: Sequence[Target], pace: Pacer, starts: Sequence[Candidate] = ()) -> Finding:
        """One pose for X-rays whose cameras are calibrated to each other."""
        structure, cameras = self.structure, [target.camera for target in targets]
        alone = [Contest(structure, [t], pace, nearest_distance(t, structure.width)) for t in targets]
        together = Contest(structure, targets, pace)
        if starts:
            together.enter([together.approach(list(starts))])
        for round_of_sweeps in zip(*(sweeps(target, structure.width) for target in targets), strict=False):
            pace.step = "Searching"
            for target, contest, sweep in zip(targets, alone, round_of_sweeps, strict=True):
                contest.enter(self._search.propose(target, sweep, pace), sweep.views.pixels)
            leaders = [contest.leaders for contest in alone]
            together.enter(joint_candidates(leaders, cameras, structure.centre), pixels=1)
            together.challenge(together.leaders[0])
            finalists, dissent = together.final(), None
            if (verdict := judge(finalists).verdict) != "failed" and len(targets) > 1:
                dissent = dissent_from(finalists[0].candidate, together.rounds, leaders)
            if dissent.has_own_pose if dissent else verdict == "reliable":
                break
            together.heed_bone()
        finding = self._concluded(together, finalists, pace)
        return finding._replace(judgement=dissent.against(finding.judgement)) if dissent else finding

    def near(self, target: Target, pace: Pacer, starts: Sequence[Candidate]) -> Finding:
        """The best pose near any of `starts`, whatever else may fit better."""
        contest = Contest(self.structure, [target], pace)
        pace.step = "Refining"
        chosen = contest.approach(list(starts))
        # A local optimum says nothing of other poses, so the verdict still needs rivals.
        pace.step = "Looking for rival poses"
        contest.heed_bone()
        contest.challenge(chosen)
        self._search_around([chosen], contest, target, pace)
        sweep = next(s for s in sweeps(target, self.structure.width) if s.views.is_exhaustive)
        contest.enter(self._search.propose(target, sweep, pace), sweep.views.pixels)
        return self._concluded(contest, contest.final(chosen), pace)

    def _concluded(self, contest: Contest, finalists: list[Finalist], pace: Pacer) -> Finding:
        pace.step = "Polishing"
        rounds, held = contest.rounds, finalists[0].candidate
        best = polished(finalists[0], rounds)
        judgement = unless_distorted(judge(finalists), best.evidence)
        target, *others = rounds.targets
        if target.radiograph.mirrored is not None and not others and judgement.verdict != "failed":
            mirrored = Contest(self.structure, [target], pace)
            mirrored.enter_mirrored(held)
            if not judgement.is_beyond_doubt:
                self._search_around(mirrored.leaders[:1], mirrored, target, pace)
            judgement = unless_the_twin_wins(judgement, held, mirrored.leaders[0], rounds)
        return Finding([best, *finalists[1:]], judgement, rounds.ignores_metal)
