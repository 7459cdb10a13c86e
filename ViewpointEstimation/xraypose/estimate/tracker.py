"""Following a pose through a fluoroscopy run."""

from collections.abc import Sequence
from typing import NamedTuple

from xraypose.errors import InputError
from xraypose.estimate.candidate import Candidate
from xraypose.estimate.outcome import results_of
from xraypose.estimate.pacer import Pacer, paced
from xraypose.estimate.rig import calibrated
from xraypose.estimate.rounds import COMPARE_PIXELS, JUDGE, SETTLE, SETTLE_PIXELS, Rounds
from xraypose.estimate.seeker import Finding, Seeker
from xraypose.estimate.target import Target
from xraypose.estimate.verdict import Finalist, still_holds
from xraypose.geometry.camera import Camera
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
        self._seeker, self._cameras = seeker, cameras
        self._track: _Track | None = None

    def follow(self, radiographs: Sequence[Radiograph], progress: Progress | None = None) -> list[Result]:
        """The next moment: an X-ray for each of the tracker's cameras, or one if it has none."""
        return paced(lambda pace: self._follow(radiographs, pace), progress)

    def _follow(self, radiographs: Sequence[Radiograph], pace: Pacer) -> list[Result]:
        cameras, seeker, track, starts = self._cameras, self._seeker, self._track, []
        if len(radiographs) != (len(cameras) or 1):
            raise InputError(
                f"each X-ray needs one camera, but there are {len(radiographs)} and {len(cameras)}"
            )
        radiographs = list(map(calibrated, radiographs, cameras)) or radiographs
        calibrations: Sequence[Camera | None] = cameras or [None]
        if track and all(map(Target.has_geometry_of, track.key_targets, radiographs)):
            targets = list(map(Target, radiographs, calibrations, track.key_targets))
            followed = _followed(track.last, Rounds(seeker.structure, targets, pace))
            if still_holds(track.key.judgement, track.key.finalists[0].evidence, followed.evidence):
                self._track = track._replace(last=followed.candidate)
                return results_of(targets, [followed], track.key.judgement)
            starts = [track.last]
        targets = list(map(Target, radiographs, calibrations))
        key = seeker.together(targets, pace, starts) if cameras else seeker.alone(targets[0], pace, starts)
        self._track = _Track(targets, key, key.finalists[0].candidate)
        return results_of(targets, *key)


def _followed(last: Candidate, rounds: Rounds) -> Finalist:
    rounds.heeds_bone = last.heeds_bone
    return rounds.weigh(rounds.refine(rounds.refine([last], SETTLE_PIXELS, SETTLE), COMPARE_PIXELS, JUDGE))[0]
