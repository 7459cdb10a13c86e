"""The pose of an X-ray from a CT: propose, refine, judge."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from xraypose.errors import InputError
from xraypose.estimate.candidate import Candidate
from xraypose.estimate.outcome import results_of
from xraypose.estimate.pacer import Pacer, paced
from xraypose.estimate.preparation import as_in_the_body, in_hounsfield_units, region_of, without_empty_air
from xraypose.estimate.seeker import Seeker
from xraypose.estimate.structure import Structure
from xraypose.estimate.target import Target
from xraypose.estimate.tracker import Tracker
from xraypose.geometry.camera import Camera
from xraypose.geometry.resection import cameras_from_points
from xraypose.geometry.volume import Volume
from xraypose.io.hounsfield import AIR_HU
from xraypose.io.radiograph import Radiograph
from xraypose.io.result import Result
from xraypose.render.cone import Renderer
from xraypose.threads import Progress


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
        self._seeker = Seeker(self._structure)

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

        def work(pace: Pacer) -> Result:
            target = Target(radiograph)
            return results_of([target], self._seeker.alone(target, pace, _starts(target, near), hints))[0]

        return paced(work, progress)

    def refine(self, radiograph: Radiograph, start: Camera, progress: Progress | None = None) -> Result:
        """The best pose near `start`, which may be some 15 mm and degrees out. Only its pose is used."""
        if not start.front_is_known:
            start = start.facing(self._structure.centre)
        return paced(partial(self._refine, radiograph, [start]), progress)

    def estimate_from_points(
        self,
        radiograph: Radiograph,
        pixels: ArrayLike,
        ras_points: ArrayLike,
        progress: Progress | None = None,
    ) -> Result:
        """The best pose near those that put three or more RAS points on their (column, row) pixels."""
        mirrors = (False, True) if radiograph.mirrored is None else (radiograph.mirrored,)

        def work(pace: Pacer) -> Result:
            starts = cameras_from_points(radiograph.unposed_camera(), pixels, ras_points, mirrors)
            return self._refine(radiograph, starts, pace)

        return paced(work, progress)

    def estimate_together(
        self, radiographs: Sequence[Radiograph], cameras: Sequence[Camera], progress: Progress | None = None
    ) -> list[Result]:
        """One pose for X-rays taken at one moment, as a result for each. This removes the depth error.

        `cameras` are their calibrations, in any one right-handed frame in millimetres.
        """
        if not cameras:
            raise InputError("X-rays that are solved together each need a camera")
        return self.tracker(cameras).follow(radiographs, progress)

    def track(self, frames: Iterable[Radiograph], progress: Progress | None = None) -> Iterator[Result]:
        """The pose in each frame of a run, followed from the frame before and sought afresh when lost.

        `progress` hears of each frame's own progress.
        """
        tracker = self.tracker()
        return (tracker.follow([frame], progress)[0] for frame in frames)

    def tracker(self, cameras: Sequence[Camera] = ()) -> Tracker:
        """For a run whose frames come one by one, or from several `cameras` as in `estimate_together`."""
        return Tracker(self._seeker, cameras)

    def _refine(self, radiograph: Radiograph, starts: Sequence[Camera], pace: Pacer) -> Result:
        target = Target(radiograph)
        return results_of([target], self._seeker.near(target, pace, _starts(target, starts)))[0]


def _starts(target: Target, cameras: Sequence[Camera]) -> list[Candidate]:
    """Each camera's pose with the X-ray's own geometry, in both polarities."""
    return [
        Candidate((posed,), (sign,))
        for camera in cameras
        for posed in target.posed_as(camera)
        for sign in (1, -1)
    ]
