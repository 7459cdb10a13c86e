"""Doing a job. Nothing here writes a file, so it can run on any worker."""

from dataclasses import asdict
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from PIL import Image

from xraypose.errors import InputError
from xraypose.estimate.bones import joints, with_shares
from xraypose.estimate.classify.classifier import Classifier
from xraypose.estimate.cohort.camera_inputs import (
    assumed_in,
    calibrations_for,
    camera_for,
    completed_by,
    guessed_in,
    with_guesses,
)
from xraypose.estimate.cohort.subject import Batch, Subject
from xraypose.estimate.estimator import Estimator
from xraypose.estimate.job import Answer, Job
from xraypose.estimate.tracker import Tracker
from xraypose.geometry.camera import Camera
from xraypose.geometry.rigs import rig_from_ras
from xraypose.geometry.volume import Volume
from xraypose.io.files import blaming
from xraypose.io.overlay import PANEL_SIDE, draw_overlay, panel_camera, png_of, shown_box
from xraypose.io.radiograph import Radiograph
from xraypose.io.radiograph_file import RadiographFile
from xraypose.io.result import Result
from xraypose.threads import Progress, ignore_progress, part_of

# Reading the CT takes about this share of the time that its first image does.
_READING_SHARE = 0.15
# The overlay's edges are blurred by more than this, and finer voxels would take as long as the estimate.
_VOXEL_PIXELS = 2.0
# At full size, drawing a frame would take longer than tracking it.
_QUICK_PANEL_SIDE, _QUICK_VOXEL_PIXELS = 300, 2.5


class Solver:
    """Does one job at a time. It keeps the last CT for the next job, and the last pose for the next frame."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._loaded: dict[object, Subject] = {}
        self._files: dict[Path, RadiographFile] = {}
        self._trackers: dict[str, dict[str, Tracker]] = {}

    def solve(self, job: Job, run_id: str, report: Progress = ignore_progress) -> list[Answer]:
        """A worker may outlive a call and its files, so nothing is kept once `run_id` changes."""
        with self._lock:
            key = (run_id, job.group)
            if key not in self._loaded:
                self._loaded, self._files, self._trackers = {}, {}, {}
                self._loaded[key] = Subject(job, part_of(report, 0, _READING_SHARE))
            with blaming(job.xray):
                return self._answers(job, self._loaded[key], part_of(report, _READING_SHARE, 1))

    def _answers(self, job: Job, subject: Subject, report: Progress) -> list[Answer]:
        report(0, "Reading the X-ray")
        self._files = {path: self._files.get(path) or RadiographFile(path) for path in job.xrays}
        radiographs = [
            self._files[path].radiograph(job.frame or 0).with_corrections(**job.geometry)
            for path in job.xrays
        ]
        cameras = calibrations_for(radiographs, job.cameras, subject.ct) if job.cameras else []
        answers, in_first_view = [], dict[str, Result]()
        for batch in subject.batches():
            estimators, done = batch[0], len(in_first_view)
            part = part_of(
                report, 0.95 * done / subject.count, 0.95 * (done + len(estimators)) / subject.count
            )
            # In one uncalibrated view, several bones must agree on the mirror and the focal length.
            if job.run and not job.has_own_start and (subject.count == 1 or (cameras and subject.keeps_all)):
                found = {
                    bone: self._tracker(job.run, bone, each, cameras).follow(radiographs, own_part)
                    for bone, each, own_part in with_shares(estimators, part)
                }
            else:
                found = _results(job, batch, radiographs, cameras, subject.ct, part)
            if cameras:
                guesses = [
                    sorted({*guessed_in(camera, radiograph), *assumed_in(path)})
                    for camera, radiograph, path in zip(cameras, radiographs, job.cameras, strict=True)
                ]
                found = {bone: list(map(with_guesses, each, guesses)) for bone, each in found.items()}
            for bone, results in found.items():
                in_first_view[bone] = results[0]
                for view, result in enumerate(results):
                    report(0.95 * (done + len(estimators)) / subject.count, "Drawing the overlay")
                    overlay = png_of(overlay_of(estimators[bone], radiographs[view], result, bool(job.run)))
                    about: dict[str, Any] = {"bone": bone or None}
                    if cameras:
                        about["calibration_from_ras"] = rig_from_ras(cameras[view], result.camera).tolist()
                    answers.append(Answer(view, f".{bone}" * (subject.count > 1), result, overlay, about))
        pairs = joints(in_first_view)
        for answer in answers:
            if pairs and answer.view == 0:
                answer.about["joints"] = [
                    asdict(pair) for pair in pairs if pair.fixed == answer.about["bone"]
                ]
        return answers

    def _tracker(self, run: str, bone: str, estimator: Estimator, cameras: list[Camera]) -> Tracker:
        if run not in self._trackers:
            self._trackers = {run: {}}
        return self._trackers[run].setdefault(bone, estimator.tracker(cameras))


_solver_of_this_process = Solver()


def solve_on_worker(job: Job, run_id: str) -> list[Answer]:
    return _solver_of_this_process.solve(job, run_id)


def overlay_of(
    estimator: Estimator, radiograph: Radiograph, result: Result, quick: bool = False
) -> Image.Image:
    shown = estimator.renderer.ct
    box = shown_box(result.camera, shown.corners)
    camera = panel_camera(result.camera, box, _QUICK_PANEL_SIDE if quick else PANEL_SIDE)
    pixel_size = abs(camera.pixel_size_at(shown.centre))
    drr = estimator.renderer.render(
        camera, voxel_size=(_QUICK_VOXEL_PIXELS if quick else _VOXEL_PIXELS) * pixel_size
    )
    return draw_overlay(radiograph, drr, result, box)


def _results(
    job: Job, batch: Batch, radiographs: list[Radiograph], cameras: list[Camera], ct: Volume, report: Progress
) -> dict[str, list[Result]]:
    """For each bone, a result for each view."""
    (estimators, bones), radiograph = batch, radiographs[0]
    if bones and not (cameras or job.start or job.points):
        return {bone: [result] for bone, result in bones.estimate(radiograph, report).items()}

    def solve(estimator: Estimator, part: Progress) -> list[Result]:
        if cameras:
            return estimator.estimate_together(radiographs, cameras, part)
        if job.start:
            start = camera_for(radiograph, job.start, ct)
            with blaming(job.start):
                completed = completed_by(radiograph, start, assumed_in(job.start))
            return [estimator.refine(completed, start, part)]
        if job.points:
            return [estimator.estimate_from_points(radiograph, *_split_points(job, radiograph, ct), part)]
        return [
            estimator.estimate(
                radiograph, part, hints=Classifier(job.model).hints(radiograph) if job.model else []
            )
        ]

    return {bone: solve(estimator, part) for bone, estimator, part in with_shares(estimators, report)}


def _split_points(job: Job, radiograph: Radiograph, ct: Volume) -> tuple[np.ndarray, np.ndarray]:
    """The pixels and the RAS points. Those out of bounds are mostly in other units or axes."""
    pixels, points = np.hsplit(np.array(job.points, dtype=float), [2])
    for number, (pixel, point) in enumerate(zip(pixels, points, strict=True), 1):
        if (pixel < -0.5).any() or (pixel > radiograph.image_size).any():
            size = "x".join(map(str, radiograph.image_size))
            raise InputError(
                f"point {number} lies outside the X-ray's {size} pixels; give its column and row"
            )
        if not ct.contains(point):
            raise InputError(
                f"point {number} lies outside the CT; give it in RAS millimetres, not in LPS or voxels"
            )
    return pixels, points
