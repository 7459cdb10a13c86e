"""How hard to look: sweeps of the search, and rounds of the contest, until the verdict is in."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xraypose.estimate.candidate import Candidate
from xraypose.estimate.contest import Contest
from xraypose.estimate.pacer import Pacer
from xraypose.estimate.plan import glances, sweep_around, sweeps
from xraypose.estimate.polish import polished
from xraypose.estimate.rig import joint_candidates
from xraypose.estimate.search import Search
from xraypose.estimate.structure import Structure
from xraypose.estimate.target import Target
from xraypose.estimate.verdict import Finalist, Judgement, judge, unless_distorted

# The neighbours of a pose that correlates less than this are no better.
_HOPELESS = 0.11


class Finding(NamedTuple):
    finalists: list[Finalist]
    """The answer, polished, and then its rivals."""
    judgement: Judgement


class Seeker:
    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self._search = Search(structure)

    def alone(
        self, target: Target, pace: Pacer, starts: Sequence[Candidate] = (), hints: Sequence[np.ndarray] = ()
    ) -> Finding:
        """Search harder and harder until a pose is reliable, or there is nowhere left to look."""
        contest, finalists = Contest(self.structure, [target], pace), list[Finalist]()
        if starts:
            contest.enter([contest.approach(list(starts))])
            contest.challenge(contest.leaders[0])
        pace.step, painted = "Searching", False
        for sweep in [*glances(target, self.structure.width, hints), *sweeps(target, self.structure.width)]:
            if sweep.is_last_resort and judge(finalists).verdict != "failed":
                break
            is_glance, paints = sweep.is_glance, sweep.views.ignores_metal and not painted
            if paints:
                painted = True
                contest.ignore_metal()
            has_news = contest.enter(self._search.propose(target, sweep, pace), sweep.views.pixels, is_glance)
            if is_glance:
                if has_news and judge(glimpsed := contest.final()).is_beyond_doubt:
                    return _concluded(contest, glimpsed, pace)
                continue
            if has_news or paints or not finalists:
                pace.step = "Comparing poses"
                finalists = self._challenged(contest, target, pace)
            if judge(finalists).ends_search(sweep.completes_pass):
                break
            pace.step = "Searching harder"
        return _concluded(contest, finalists, pace)

    def _challenged(self, contest: Contest, target: Target, pace: Pacer) -> list[Finalist]:
        """The finalists, once the poses near the best and like it have been tried, if it leaves doubt."""
        finalists = contest.final()
        best, evidence = finalists[0]
        if judge(finalists).is_beyond_doubt or evidence.correlation < _HOPELESS:
            return finalists
        contest.heed_bone()
        if not contest.challenge(best):
            return finalists
        finalists = contest.final()
        if judge(finalists).verdict == "reliable" or target.radiograph.is_localizer:
            return finalists
        best = finalists[0].candidate
        for camera in (each.camera for each in (best, *contest.twins([best]))):
            sweep = sweep_around(camera, target, self.structure.width)
            contest.enter(self._search.propose(target, sweep, pace), sweep.views.pixels)
        return contest.final()

    def together(self, targets: Sequence[Target], pace: Pacer, starts: Sequence[Candidate] = ()) -> Finding:
        """One pose for X-rays whose cameras are calibrated to each other."""
        structure, cameras = self.structure, [target.camera for target in targets]
        alone = [Contest(structure, [target], pace) for target in targets]
        together = Contest(structure, targets, pace)
        if starts:
            together.enter([together.approach(list(starts))])
        for round_of_sweeps in zip(*(sweeps(target, structure.width) for target in targets), strict=False):
            pace.step = "Searching"
            for target, contest, sweep in zip(targets, alone, round_of_sweeps, strict=True):
                contest.enter(self._search.propose(target, sweep, pace), sweep.views.pixels)
            together.enter(joint_candidates([c.leaders for c in alone], cameras, structure.centre), pixels=1)
            together.challenge(together.leaders[0])
            finalists = together.final()
            if judge(finalists).verdict == "reliable":
                break
            together.heed_bone()
        return _concluded(together, finalists, pace)

    def near(self, target: Target, pace: Pacer, starts: Sequence[Candidate]) -> Finding:
        """The best pose near any of `starts`, whatever else may fit better."""
        contest = Contest(self.structure, [target], pace)
        pace.step = "Refining"
        chosen = contest.approach(list(starts))
        # A local optimum says nothing of other poses, so the verdict still needs rivals.
        pace.step = "Looking for rival poses"
        contest.heed_bone()
        contest.challenge(chosen)
        sweep = next(s for s in sweeps(target, self.structure.width) if s.views.is_exhaustive)
        contest.enter(self._search.propose(target, sweep, pace), sweep.views.pixels)
        return _concluded(contest, contest.final(chosen), pace)


def _concluded(contest: Contest, finalists: list[Finalist], pace: Pacer) -> Finding:
    pace.step = "Polishing"
    best = polished(finalists[0], contest.rounds)
    return Finding([best, *finalists[1:]], unless_distorted(judge(finalists), best.evidence))
