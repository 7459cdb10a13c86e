"""Proposing poses by exhaustive search over directions, rolls, distances and shifts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.estimate.candidate import Candidate
from xraypose.estimate.correlator import Correlator
from xraypose.estimate.features import Window, blur
from xraypose.estimate.structure import Structure
from xraypose.estimate.target import SMOOTHING, Target
from xraypose.geometry.camera import Camera
from xraypose.geometry.rotations import rotation_along
from xraypose.geometry.samplers import even_directions
from xraypose.render.shear_warp import warp

_LARGEST_TEMPLATE = 101
_LARGEST_IMAGE = 110
# The CT may lie this far, as a share of the smaller of it and the field, beyond where one holds the other.
_OVERHANG = 0.3
_PEAKS_PER_ROLL = 12


@dataclass(frozen=True)
class Sweep:
    """One pass of the search."""

    distances: Sequence[float]
    """From the source to the CT's centre, in mm. One set of templates serves them all."""
    mirrored: bool
    pixels: int
    """Across the field or the anatomy, whichever is smaller."""
    directions: int
    rolls: int
    keep: int

    @property
    def distance(self) -> float:
        return float(np.exp(np.mean(np.log(self.distances))))


def _turn_onto(rays: np.ndarray) -> np.ndarray:
    """The smallest rotations (..., 3, 3) that take the z axis onto `rays`."""
    halfway = rays / np.linalg.norm(rays, axis=-1, keepdims=True) + [0, 0, 1]
    x, y, z = np.moveaxis(halfway, -1, 0)
    return Rotation.from_quat(np.stack([-y, x, 0 * x, z], axis=-1)).as_matrix()


class Search:
    """Holds the CT's templates, which further X-rays of like geometry reuse."""

    def __init__(self, structure: Structure) -> None:
        self._structure = structure
        self._templates = lru_cache(maxsize=6)(self._render_templates)

    def propose(self, target: Target, sweep: Sweep, report: Callable[[float], object]) -> list[Candidate]:
        """The best poses of the sweep, best first; no two are neighbours."""
        structure = self._structure
        field = target.width * sweep.distance / target.camera.sdd
        wanted = max(
            min(field, structure.width) / sweep.pixels,
            2 * structure.radius / _LARGEST_TEMPLATE,
            field / _LARGEST_IMAGE,
        )
        pixel = structure.nearest_voxel_size(wanted)
        # Perspective changes slowly with distance, so rounding lets more X-rays share templates.
        distance = max(1.25 ** round(np.log(sweep.distance) / np.log(1.25)), 1.5 * structure.radius)
        rotations, templates = self._templates(pixel, distance, sweep.directions)
        camera = target.camera
        if camera.mirrored != sweep.mirrored:
            camera = replace(camera, intrinsics=camera.intrinsics * [-1, 1, 1])
        peaks = []
        for index, distance in enumerate(sweep.distances):
            report(index / len(sweep.distances))
            peaks.append(self._peaks(target, camera, templates, rotations, pixel, distance, sweep.rolls))
        scores, turns, centres = (np.concatenate(column) for column in zip(*peaks, strict=True))

        order = np.argsort(-np.abs(scores))
        scores, turns, centres = scores[order], turns[order], centres[order]
        candidates, remaining = [], np.ones(len(scores), bool)
        neighbouring_trace = 1 + 2 * np.cos(1.5 * 2 * np.pi / sweep.rolls)
        bearings = centres[:, :2] / centres[:, 2:] * sweep.distance / pixel
        while remaining.any() and len(candidates) < sweep.keep:
            best = int(remaining.argmax())
            posed = replace(
                camera, rotation=turns[best], source=structure.centre - centres[best] @ turns[best]
            )
            candidates.append(Candidate(posed, 1 if scores[best] > 0 else -1, abs(float(scores[best]))))
            near = np.linalg.norm(bearings - bearings[best], axis=1) < 2.5
            near &= np.abs(np.log(centres[:, 2] / centres[best, 2])) < 0.17
            near &= turns.reshape(-1, 9) @ turns[best].ravel() > neighbouring_trace
            remaining &= ~(near & (scores * scores[best] >= 0))
        return candidates

    def _render_templates(self, pixel: float, distance: float, count: int) -> tuple[np.ndarray, np.ndarray]:
        structure = self._structure
        side = 2 * int(np.ceil(structure.radius / pixel)) + 1
        rotations = rotation_along(even_directions(count)).as_matrix()
        base = Camera.from_pose(
            np.eye(3), np.zeros(3), sdd=distance, image_size=(side, side), pixel_spacing=(pixel, pixel)
        )
        projector = structure.projector(pixel)
        cameras = (
            replace(base, rotation=turn, source=structure.centre - distance * turn[2]) for turn in rotations
        )
        window = Window(np.ones((side, side)))
        detail = window.high_pass(
            blur(np.concatenate([projector.project(camera) for camera in cameras]), SMOOTHING)
        )
        return rotations, detail * window.contrast_gain(detail)

    def _peaks(
        self,
        target: Target,
        camera: Camera,
        templates: np.ndarray,
        rotations: np.ndarray,
        pixel: float,
        distance: float,
        rolls: int,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """At one distance: signed scores, camera-from-RAS rotations, and the CT's centre in the camera's frame."""
        level = target.level(pixel * camera.sdd / distance)
        intrinsics = camera.resized(level.size).intrinsics
        field, anatomy = target.width * distance / camera.sdd / pixel, 1.2 * self._structure.width / pixel
        reach = int(abs(field - anatomy) / 2 + _OVERHANG * min(field, anatomy))
        radius = int(np.hypot(*level.size) / 2)
        correlate = Correlator(templates, reach, radius)

        # The X-ray is redrawn as upright, unmirrored cameras aimed at its middle would see it, one for each roll.
        side, focal = correlate.image_side, distance / pixel
        aim = _turn_onto(np.linalg.solve(intrinsics, [(level.size[0] - 1) / 2, (level.size[1] - 1) / 2, 1]))
        camera_from_rolled = (
            aim @ Rotation.from_rotvec(np.outer(np.arange(rolls), [0, 0, 2 * np.pi / rolls])).as_matrix()
        )
        ray_from_pixel = np.array([[1, 0, -(side // 2)], [0, 1, -(side // 2)], [0, 0, focal]])
        images = np.array(
            [
                warp(level.features, intrinsics @ turn @ ray_from_pixel, (side, side))
                for turn in camera_from_rolled
            ]
        )

        # Each template's energy under the X-ray varies little with roll, so one estimate serves them all.
        energy = Correlator(templates**2, reach, radius)(np.mean(images**2, axis=0))
        gain = 1 / np.sqrt(np.maximum(energy, 0) + np.float32(0.1) * energy.max() + np.float32(1e-12))
        found = []
        for roll, image in enumerate(images):
            scores = correlate(image)
            scores *= gain
            scores = scores.reshape(-1, len(templates))
            best = np.argpartition(-np.maximum(scores.max(axis=0), -scores.min(axis=0)), _PEAKS_PER_ROLL)[
                :_PEAKS_PER_ROLL
            ]
            shifts = np.abs(scores[:, best]).argmax(axis=0)
            found.append((scores[shifts, best], shifts, best, np.full(len(best), roll)))
        scores, shifts, directions, roll_indices = (
            np.concatenate(column) for column in zip(*found, strict=True)
        )
        columns, rows = np.divmod(shifts, 2 * reach + 1)
        rays = np.stack([columns - reach, rows - reach, np.full(len(rows), focal)], axis=1)
        camera_from_template = camera_from_rolled[roll_indices] @ _turn_onto(rays)
        return scores, camera_from_template @ rotations[directions], distance * camera_from_template[:, :, 2]
