"""Following a pose through a fluoroscopy run."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from xraypose.errors import InputError
from xraypose.estimate.candidate import Candidate
from xraypose.estimate.outcome import results_of
from xraypose.estimate.pacer import Pacer, paced
from xraypose.estimate.plan import is_searched
from xraypose.estimate.rig import calibrated, joint_candidates
from xraypose.estimate.rounds import COMPARE_PIXELS, JUDGE, SETTLE, SETTLE_PIXELS, Rounds
from xraypose.estimate.seeker import Finding, Seeker
from xraypose.estimate.target import Target
from xraypose.estimate.verdict import Finalist, still_holds, unless_distorted
from xraypose.geometry.camera import Camera
from xraypose.geometry.rigs import facing_their_crossing, working_distances
from xraypose.io.radiograph import Radiograph
from xraypose.io.result import Result
from xraypose.threads import Progress


class _Track(NamedTuple):
    key_targets: list[Target]
    """Of the last frame that was searched."""
    key: Finding
    last: Candidate


class Tracker:
    """Starts each frame from the pose of the one before, and searches afresh when the track is lost."""

    def __init__(self, seeker: Seeker, cameras: Sequence[Camera] = ()) -> None:
        self._seeker, self._cameras = seeker, facing_their_crossing(cameras)
        self._track: _Track | None = None
        self._starts: list[Candidate] = []

    def restart(self, view: int, result: Result) -> None:
        """Search the next moment, trying first the pose that one of the cameras has found by itself."""
        if not 0 <= view < len(cameras := self._cameras):
            raise InputError(f"the tracker has {len(cameras)} calibrated cameras, and so no view {view}")
        posed = replace(cameras[view], rotation=result.camera.rotation, source=result.camera.source)
        found = [Candidate((posed,), (-1 if result.inverted else 1,))]
        leaders = [found if other == view else [] for other in range(len(cameras))]
        self._track, self._starts = None, joint_candidates(leaders, cameras, self._seeker.structure.centre)

    def follow(self, radiographs: Sequence[Radiograph], progress: Progress | None = None) -> list[Result]:
        """The next moment: an X-ray for each of the tracker's cameras, or one if it has none."""
        return paced(lambda pace: self._follow(radiographs, pace), progress)

    def _follow(self, radiographs: Sequence[Radiograph], pace: Pacer) -> list[Result]:
        cameras, seeker, track, starts = self._cameras, self._seeker, self._track, self._starts
        if len(radiographs) != (len(cameras) or 1):
            raise InputError(
                f"each X-ray needs one camera, but there are {len(radiographs)} and {len(cameras)}"
            )
        radiographs = list(map(_in_rig, radiographs, cameras, working_distances(cameras))) or radiographs
        calibrations: Sequence[Camera | None] = cameras or [None]
        if track and all(map(_has_same_geometry, track.key_targets, radiographs)):
            targets = list(map(Target, radiographs, calibrations, track.key_targets))
            key = track.key
            rounds = Rounds(seeker.structure, targets, pace, track.last.heeds_bone, key.ignores_metal)
            followed = _followed(track.last, rounds)
            if still_holds(key.judgement, key.finalists[0].evidence, followed.evidence):
                self._track = track._replace(last=followed.candidate)
                judgement = unless_distorted(key.judgement, followed.evidence)
                return results_of(targets, key._replace(finalists=[followed], judgement=judgement))
            starts = [track.last]
        targets = list(map(Target, radiographs, calibrations))
        key = seeker.together(targets, pace, starts) if cameras else seeker.alone(targets[0], pace, starts)
        self._track, self._starts = _Track(targets, key, key.finalists[0].candidate), []
        return results_of(targets, key)


def _in_rig(radiograph: Radiograph, camera: Camera, working_distance: float | None) -> Radiograph:
    """The search goes by the detector's distance, which is only a guess where the pixels' size is."""
    is_usual = working_distance is None or is_searched(working_distance, camera.sdd)
    return calibrated(radiograph, camera).with_geometry(sod=None if is_usual else working_distance)


def _has_same_geometry(key: Target, radiograph: Radiograph) -> bool:
    then, now = key.radiograph.unposed_camera(), radiograph.unposed_camera()
    return then.image_size == now.image_size and np.allclose(then.intrinsics, now.intrinsics)


def _followed(last: Candidate, rounds: Rounds) -> Finalist:
    return rounds.weigh(rounds.refine(rounds.refine([last], SETTLE_PIXELS, SETTLE), COMPARE_PIXELS, JUDGE))[0]
