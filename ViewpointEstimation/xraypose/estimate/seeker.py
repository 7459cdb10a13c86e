"""How hard to look: sweeps of the search, and rounds of the contest, until the verdict is in."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xraypose.estimate.candidate import Candidate
from xraypose.estimate.contest import Contest
from xraypose.estimate.pacer import Pacer
from xraypose.estimate.plan import sweeps
from xraypose.estimate.polish import polished
from xraypose.estimate.rig import joint_candidates
from xraypose.estimate.search import Search
from xraypose.estimate.structure import Structure
from xraypose.estimate.target import Target
from xraypose.estimate.verdict import Finalist, Judgement, judge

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
        for count, sweep in enumerate(sweeps(target, self.structure.width, hints)):
            if sweep.is_last_resort and judge(finalists).verdict != "failed":
                break
            pace.step = "Searching harder" if count else "Searching"
            has_news = contest.enter(self._search.propose(target, sweep, pace), sweep.views.pixels)
            if has_news or not finalists:
                pace.step = "Comparing poses"
                finalists = contest.final()
                if not judge(finalists).is_beyond_doubt and finalists[0].evidence.correlation > _HOPELESS:
                    contest.rounds.heeds_bone = True
                    contest.challenge(finalists[0].candidate)
                    finalists = contest.final()
            if judge(finalists).ends_search(sweep.completes_pass):
                break
        return _concluded(contest, finalists, pace)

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
            together.rounds.heeds_bone = True
        return _concluded(together, finalists, pace)

    def near(self, target: Target, pace: Pacer, starts: Sequence[Candidate]) -> Finding:
        """The best pose near any of `starts`, whatever else may fit better."""
        contest = Contest(self.structure, [target], pace)
        pace.step = "Refining"
        chosen = contest.approach(list(starts))
        # A local optimum says nothing of other poses, so the verdict still needs rivals.
        pace.step = "Looking for rival poses"
        contest.rounds.heeds_bone = True
        contest.challenge(chosen)
        sweep = next(s for s in sweeps(target, self.structure.width) if s.views.is_exhaustive)
        contest.enter(self._search.propose(target, sweep, pace), sweep.views.pixels)
        return _concluded(contest, contest.final(chosen), pace)


def _concluded(contest: Contest, finalists: list[Finalist], pace: Pacer) -> Finding:
    pace.step = "Polishing"
    return Finding([polished(finalists[0], contest.rounds), *finalists[1:]], judge(finalists))
