"""The pose of an X-ray from a CT: propose, refine, judge."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from xraypose.blas import one_blas_thread
from xraypose.errors import InputError
from xraypose.estimate.candidate import Candidate
from xraypose.estimate.contest import Contest
from xraypose.estimate.outcome import results_of
from xraypose.estimate.plan import Sweep, sweeps
from xraypose.estimate.preparation import as_in_the_body, in_hounsfield_units, region_of, without_empty_air
from xraypose.estimate.rig import calibrated, joint_candidates
from xraypose.estimate.search import Search
from xraypose.estimate.structure import Structure
from xraypose.estimate.target import Target
from xraypose.estimate.verdict import Finalist, judge, judge_followed
from xraypose.geometry.camera import Camera
from xraypose.geometry.resection import cameras_from_points
from xraypose.geometry.volume import Volume
from xraypose.io.hounsfield import AIR_HU
from xraypose.io.radiograph import Radiograph
from xraypose.io.result import Result
from xraypose.render.cone import Renderer
from xraypose.threads import Progress, Value, run_with_progress

# The neighbours of a pose that correlates less than this are no better.
_HOPELESS = 0.11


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

    def __init__(self, ct: Volume, *, mask: Volume | None = None, backend: str | None = None) -> None:
        """With a `mask` (on any grid; not zero inside), only that bone or region is registered."""
        self.ct = ct
        shown = in_hounsfield_units(ct)
        if mask is None:
            crop, region = as_in_the_body(without_empty_air(shown)), None
        else:
            crop, region = region_of(shown, mask)
            shown = Volume(np.where(region.voxels, crop.voxels, np.int16(AIR_HU)), crop.ras_from_ijk)
        self.renderer = Renderer(shown, backend=backend)
        """Renders what is registered."""
        self._structure = Structure(crop, self.renderer.backend, region)
        self._search = Search(self._structure)

    def estimate(
        self,
        radiograph: Radiograph,
        progress: Progress | None = None,
        *,
        hints: Sequence[np.ndarray] = (),
        near: Sequence[Camera] = (),
    ) -> Result:
        """The pose, with no starting guess.

        `hints` (3x3 camera-from-RAS rotations, for the image read as unmirrored) and `near` (whole poses) are
        tried first. Neither limits the search.
        """

        def work(pace: _Pacer) -> Result:
            target = Target(radiograph)
            contest = Contest(self._structure, [target], pace)
            if near:
                contest.enter([contest.approach(_starts(target, near))])
                contest.challenge(contest.leaders[0])
            plan = sweeps(target, self._structure.width, hints)
            return self._conclude([target], contest, self._seek(contest, target, plan, pace), pace)[0]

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
        last: list[Candidate] = []
        key_target: Target | None = None

        def work(radiograph: Radiograph, pace: _Pacer) -> Result:
            nonlocal key, last, key_target
            if key_target is not None and key_target.has_geometry_of(radiograph):
                target = Target(radiograph, field_of=key_target)
                followed = Contest(self._structure, [target], pace).follow(last[0])
                if judgement := judge_followed(followed, key):
                    last = [followed.candidate]
                    return results_of([target], [followed], judgement)[0]
            else:
                last = []
            key_target = Target(radiograph)
            contest = Contest(self._structure, [key_target], pace)
            contest.enter(last and [contest.approach(last)])
            key = self._seek(contest, key_target, sweeps(key_target, self._structure.width), pace)
            last = [key[0].candidate]
            return self._conclude([key_target], contest, key, pace)[0]

        for frame in frames:
            yield _paced(partial(work, frame), progress)

    def _seek(self, contest: Contest, target: Target, plan: list[Sweep], pace: _Pacer) -> list[Finalist]:
        """Search harder and harder until a pose is reliable, or there is nowhere left to look."""
        finalists: list[Finalist] = []
        for count, sweep in enumerate(plan):
            if sweep.is_last_resort and judge(finalists).verdict != "failed":
                break
            pace.step = "Searching harder" if count else "Searching"
            has_news = contest.enter(self._search.propose(target, sweep, pace), sweep.views.pixels)
            if has_news or not finalists:
                pace.step = "Comparing poses"
                finalists = contest.final()
                if not judge(finalists).is_beyond_doubt and finalists[0].evidence.correlation > _HOPELESS:
                    contest.heed_bone()
                    contest.challenge(finalists[0].candidate)
                    finalists = contest.final()
            if judge(finalists).ends_search(sweep.completes_pass):
                break
        return finalists

    def _refine(self, radiograph: Radiograph, starts: Sequence[Camera], pace: _Pacer) -> Result:
        target = Target(radiograph)
        contest = Contest(self._structure, [target], pace)
        pace.step = "Refining"
        chosen = contest.approach(_starts(target, starts))
        # A local optimum says nothing of other poses, so the verdict still needs rivals.
        pace.step = "Looking for rival poses"
        contest.heed_bone()
        contest.challenge(chosen)
        sweep = next(s for s in sweeps(target, self._structure.width) if s.views.is_exhaustive)
        contest.enter(self._search.propose(target, sweep, pace), sweep.views.pixels)
        return self._conclude([target], contest, contest.final(chosen), pace)[0]

    def _conclude(
        self, targets: list[Target], contest: Contest, finalists: list[Finalist], pace: _Pacer
    ) -> list[Result]:
        pace.step = "Polishing"
        return results_of(targets, [contest.polish(finalists[0]), *finalists[1:]], judge(finalists))


def _starts(target: Target, cameras: Sequence[Camera]) -> list[Candidate]:
    """Each camera's pose with the X-ray's own geometry, in both polarities."""
    return [
        Candidate((posed,), (sign,))
        for camera in cameras
        for posed in target.posed_as(camera)
        for sign in (1, -1)
    ]


def _paced(work: Callable[[_Pacer], Value], progress: Progress | None) -> Value:
    with one_blas_thread():
        return run_with_progress(lambda report: work(_Pacer(report)), progress)
