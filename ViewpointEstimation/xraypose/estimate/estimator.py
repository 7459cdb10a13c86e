"""The pose of an X-ray from a CT: propose, refine, judge."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from xraypose.errors import InputError
from xraypose.estimate.candidate import Candidate, distinct
from xraypose.estimate.contest import Contest
from xraypose.estimate.outcome import results_of
from xraypose.estimate.plan import sweeps
from xraypose.estimate.rig import calibrated, joint_candidates
from xraypose.estimate.search import Search
from xraypose.estimate.structure import Structure
from xraypose.estimate.target import Target
from xraypose.estimate.verdict import Finalist, judge, judge_followed
from xraypose.geometry.camera import Camera
from xraypose.geometry.resection import cameras_from_points
from xraypose.geometry.volume import Volume
from xraypose.io.radiograph import Radiograph
from xraypose.io.result import Result
from xraypose.render.cone import Renderer
from xraypose.threads import Progress, Value, run_with_progress


class _Pacer:
    """Reports progress on work whose length is not known: each tick covers a share of what is left."""

    def __init__(self, report: Progress) -> None:
        self.step = "Preparing"
        self._report, self._ticks = report, 0

    def __call__(self) -> None:
        self._ticks += 1
        self._report(self._ticks / (self._ticks + 100), self.step)


class Estimator:
    """Finds the poses of X-rays of one CT. Keep it for more images: it holds what it has prepared.

    Every method takes a `progress` callback, which is called on the caller's thread with the share done and
    the step in hand, and cancels by raising.
    """

    def __init__(self, ct: Volume, *, backend: str | None = None) -> None:
        self.ct = ct
        self.renderer = Renderer(ct, backend=backend)
        self._structure = Structure(ct, self.renderer.backend)
        self._search = Search(self._structure)

    def estimate(
        self, radiograph: Radiograph, progress: Progress | None = None, *, hints: Sequence[np.ndarray] = ()
    ) -> Result:
        """The pose, with no starting guess.

        `hints` are 3x3 camera-from-RAS rotations to try first, for the image read as unmirrored.
        """

        def work(pace: _Pacer) -> Result:
            target = Target(radiograph)
            contest, finalists = self._seek(target, pace, hints)
            return self._conclude([target], contest, finalists, pace)[0]

        return _paced(work, progress)

    def refine(self, radiograph: Radiograph, start: Camera, progress: Progress | None = None) -> Result:
        """The best pose near `start`, which may be some 15 mm and degrees out. Only its pose is used."""
        if not start.front_is_known:
            start = start.facing(self._structure.centre)
        return _paced(partial(self._refine, radiograph, [start]), progress)

    def estimate_from_points(
        self,
        radiograph: Radiograph,
        pixels: ArrayLike,
        ras_points: ArrayLike,
        progress: Progress | None = None,
    ) -> Result:
        """The best pose near those that put three or more RAS points on their (column, row) pixels."""
        mirrors = (False, True) if radiograph.mirrored is None else (radiograph.mirrored,)

        def work(pace: _Pacer) -> Result:
            starts = cameras_from_points(radiograph.unposed_camera(), pixels, ras_points, mirrors)
            return self._refine(radiograph, starts, pace)

        return _paced(work, progress)

    def estimate_together(
        self, radiographs: Sequence[Radiograph], cameras: Sequence[Camera], progress: Progress | None = None
    ) -> list[Result]:
        """One pose for X-rays taken at one moment, as a result for each. This removes the depth error.

        `cameras` are their calibrations, in any one right-handed frame in millimetres.
        """
        if len(radiographs) != len(cameras) or not cameras:
            raise InputError(
                f"each X-ray needs one camera, but there are {len(radiographs)} and {len(cameras)}"
            )

        def work(pace: _Pacer) -> list[Result]:
            targets = [Target(calibrated(*pair), pair[1]) for pair in zip(radiographs, cameras, strict=True)]
            alone = [Contest(self._structure, [target], pace) for target in targets]
            together = Contest(self._structure, targets, pace)
            plans = [sweeps(target, self._structure.width) for target in targets]
            for round_of_sweeps in zip(*plans, strict=False):
                pace.step = "Searching"
                for target, contest, sweep in zip(targets, alone, round_of_sweeps, strict=True):
                    contest.enter(self._search.propose(target, sweep, pace), sweep.views.pixels)
                together.enter(
                    joint_candidates([c.leaders for c in alone], cameras, self._structure.centre), pixels=1
                )
                together.challenge(together.leaders[0])
                finalists = together.final()
                if judge(finalists).verdict == "reliable":
                    break
            return self._conclude(targets, together, finalists, pace)

        return _paced(work, progress)

    def track(self, frames: Iterable[Radiograph], progress: Progress | None = None) -> Iterator[Result]:
        """The pose in each frame of a run, followed from the frame before and sought afresh when lost.

        `progress` hears of each frame's own progress.
        """
        key: list[Finalist] = []
        last: Candidate | None = None
        field: Target | None = None

        def work(radiograph: Radiograph, pace: _Pacer) -> Result:
            nonlocal key, last, field
            known = []
            if last is not None and field is not None and field.has_geometry_of(radiograph):
                known = [last]
                target = Target(radiograph, field_of=field)
                followed = Contest(self._structure, [target], pace).follow(last)
                if judgement := judge_followed(followed, key):
                    last = followed.candidate
                    return results_of([target], [followed], judgement)[0]
            field = Target(radiograph)
            contest, key = self._seek(field, pace, known=known)
            last = key[0].candidate
            return self._conclude([field], contest, key, pace)[0]

        for frame in frames:
            yield _paced(partial(work, frame), progress)

    def _seek(
        self, target: Target, pace: _Pacer, hints: Sequence[np.ndarray] = (), known: Sequence[Candidate] = ()
    ) -> tuple[Contest, list[Finalist]]:
        """Search harder and harder until a pose is reliable, or there is nowhere left to look."""
        contest = Contest(self._structure, [target], pace)
        contest.enter(list(known))
        self.trace, self.log = contest.trace, []
        judged: list[Candidate] = []
        for count, sweep in enumerate(sweeps(target, self._structure.width, hints)):
            pace.step = "Searching harder" if count else "Searching"
            contest.enter(self._search.propose(target, sweep, pace), sweep.views.pixels)
            pace.step = "Comparing poses"
            known_before = distinct(judged, 9, self._structure.centre) if judged else []
            if known_before and len(
                distinct([*judged, *contest.leaders[:2]], 9, self._structure.centre)
            ) == len(known_before):
                continue
            finalists = contest.final()
            if not judge(finalists).is_beyond_doubt:
                contest.challenge(finalists[0].candidate)
                finalists = contest.final()
            judged = contest.leaders
            self.log.append(finalists)
            if judge(finalists).ends_search(was_exhaustive=sweep.views.is_exhaustive):
                break
        return contest, finalists

    def _refine(self, radiograph: Radiograph, starts: Sequence[Camera], pace: _Pacer) -> Result:
        target = Target(radiograph)
        contest = Contest(self._structure, [target], pace)
        pace.step = "Refining"
        chosen = contest.approach(
            [Candidate((c,), (sign,)) for start in starts for c in target.posed_as(start) for sign in (1, -1)]
        )
        # A local optimum says nothing of other poses, so the verdict still needs rivals.
        pace.step = "Looking for rival poses"
        contest.challenge(chosen)
        sweep = next(s for s in sweeps(target, self._structure.width) if s.views.is_exhaustive)
        contest.enter(self._search.propose(target, sweep, pace), sweep.views.pixels)
        return self._conclude([target], contest, contest.final(chosen), pace)[0]

    def _conclude(
        self, targets: list[Target], contest: Contest, finalists: list[Finalist], pace: _Pacer
    ) -> list[Result]:
        pace.step = "Polishing"
        polished = Finalist(contest.polish(finalists[0].candidate), finalists[0].evidence)
        return results_of(targets, [polished, *finalists[1:]], judge(finalists))


def _paced(work: Callable[[_Pacer], Value], progress: Progress | None) -> Value:
    return run_with_progress(lambda report: work(_Pacer(report)), progress)
