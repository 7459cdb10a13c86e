"""Proposing poses by exhaustive search over directions, rolls, distances and shifts."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.estimate.candidate import Candidate
from xraypose.estimate.correlator import Correlator
from xraypose.estimate.features import SMOOTHING, Window, blur
from xraypose.estimate.plan import Sweep, ViewSet
from xraypose.estimate.structure import Structure
from xraypose.estimate.target import Target
from xraypose.geometry.camera import Camera
from xraypose.geometry.projections import Projections
from xraypose.render.arrays import Array, as_numpy, library_of
from xraypose.render.kernel import kernel_for
from xraypose.render.warping import warp_many
from xraypose.threads import CORES, map_on_cores

# However unlike the field and the anatomy are in size, the larger gets at most this many times the pixels.
_LARGEST_RATIO = 5
# The CT may lie this far, as a share of the smaller of it and the field, beyond where one holds the other.
_OVERHANG = 0.3
_AIMS_PER_REACH = 0.9
# The anatomy's largest shadow, over its usual one.
_BROADSIDE = 1.2
_PEAKS_PER_DISTANCE = 500
_BATCH_PIXELS = 150_000
_KEPT_BYTES = 300_000_000


class _Peaks(NamedTuple):
    scores: np.ndarray
    """Negative where bone is low in the X-ray."""
    rotations: np.ndarray
    """Camera from RAS."""
    places: np.ndarray
    """The CT's centre, in the camera's frame."""
    rolls: np.ndarray


def _reach(field: float, anatomy: float) -> float:
    """How far the middle of the anatomy may lie from that of a square field, given their widths."""
    return abs(field - anatomy) / 2 + _OVERHANG * min(field, anatomy)


def _aims(target: Target, anatomy: float) -> np.ndarray:
    """(n, 2), as `Target.bounds`: the image's middle, unless the field is too long or too far off centre."""
    low, high = target.bounds
    middle, sides = (low + high) / 2, high - low
    spare = max(sides.max() - max(target.width, anatomy), 0) / 2
    if np.abs(middle).max() + spare < _OVERHANG * min(target.width, anatomy):
        return np.zeros((1, 2))
    count = 1 + round(_AIMS_PER_REACH * 2 * spare / _reach(target.width, anatomy))
    places = np.linspace(-spare, spare, count) if count > 1 else [0]
    return middle + np.outer(places, np.eye(2)[sides.argmax()])


def _turn_onto(rays: np.ndarray) -> np.ndarray:
    """The smallest rotations (..., 3, 3) that take the z axis onto `rays`."""
    x, y, z = np.moveaxis(rays / np.linalg.norm(rays, axis=-1, keepdims=True), -1, 0)
    return Rotation.from_quat(np.stack([-y, x, 0 * x, z + 1], axis=-1)).as_matrix()


class Search:
    """Holds the CT's templates, which further X-rays of like geometry reuse."""

    def __init__(self, structure: Structure) -> None:
        self._structure, self._place = structure, kernel_for(structure.backend).place
        self._kept: dict[tuple[ViewSet, float, float], Array] = {}

    def propose(self, target: Target, sweep: Sweep, tick: Callable[[], object]) -> list[Candidate]:
        """The best poses of the sweep, best first; no two are neighbours."""
        structure, camera = self._structure, target.camera.with_mirror(sweep.mirrored)
        if sweep.views.model == "body in air" and not structure.is_whole:
            return []
        if sweep.views.ignores_metal:
            target = target.with_metal_painted_out
        middle = float(np.exp(np.mean(np.log(sweep.distances))))
        field = target.width * middle / camera.sdd
        span = max(min(field, structure.width), max(field, 2 * structure.radius) / _LARGEST_RATIO)
        pixel = structure.nearest_voxel_size(span / sweep.views.pixels)
        # Perspective changes slowly with distance, so rounding lets more X-rays share templates.
        rounded = max(1.25 ** round(np.log(middle) / np.log(1.25)), 1.5 * structure.radius)
        templates = self._templates(sweep.views, pixel, rounded)
        aims = _aims(target, _BROADSIDE * structure.width * camera.sdd / middle)
        looks = list(product(sweep.distances, aims))

        def peaks_at(look: tuple[float, np.ndarray]) -> _Peaks:
            return self._peaks(target, camera, sweep, templates, pixel, tick, *look)

        # Looks too few to fill the cores share out their rolls instead.
        whole = len(looks) // CORES * CORES
        found = [*map_on_cores(peaks_at, looks[:whole]), *map(peaks_at, looks[whole:])]
        peaks = _Peaks(*map(np.concatenate, zip(*found, strict=True)))

        candidates: list[Candidate] = []
        strengths = np.abs(peaks.scores)
        neighbouring_trace = 1 + 2 * np.cos(np.radians(1.5 * sweep.views.degrees))
        bearings = peaks.places[:, :2] / peaks.places[:, 2:] * middle / pixel
        while strengths.max() >= 0 and len(candidates) < sweep.views.keep:
            best = int(strengths.argmax())
            score, rotation, place, roll = (column[best] for column in peaks)
            table_axis = int(roll % 180 == 0) if sweep.views.along_table else None
            posed = replace(
                camera, rotation=rotation, source=structure.centre - place @ rotation, table_axis=table_axis
            )
            candidates.append(
                Candidate((posed,), (1 if score > 0 else -1,), abs(float(score)), sweep.views.model)
            )
            near = np.linalg.norm(bearings - bearings[best], axis=1) < 2.5
            near &= np.abs(np.log(peaks.places[:, 2] / place[2])) < 0.17
            near &= peaks.rotations.reshape(-1, 9) @ rotation.ravel() > neighbouring_trace
            strengths[near & (peaks.scores * score >= 0)] = -1
            strengths[best] = -1
        return candidates

    def _templates(self, views: ViewSet, pixel: float, distance: float) -> Array:
        key = views, pixel, distance
        templates = self._kept.pop(key, None)
        if templates is None:
            templates = self._render_templates(*key)
        if views.is_exhaustive:
            # The most recently used come first.
            kept = list({key: templates, **self._kept}.items())
            totals = np.cumsum([each.nbytes for _, each in kept])
            self._kept = dict(kept[: max(1, int((totals <= _KEPT_BYTES).sum()))])
        return templates

    def _render_templates(self, views: ViewSet, pixel: float, distance: float) -> Array:
        structure = self._structure
        side = 2 * int(np.ceil(structure.radius / pixel)) + 1
        intrinsics = np.array([[distance / pixel, 0, side // 2], [0, distance / pixel, side // 2], [0, 0, 1]])
        projector, window = (
            structure.projector(pixel, views.model),
            Window(self._place(np.ones((side, side), np.float32))),
        )

        def render(rotations: np.ndarray) -> Array:
            projections = Projections(
                rotations,
                structure.centre - distance * rotations[:, 2],
                np.broadcast_to(intrinsics, rotations.shape),
                (side, side),
                1 if views.along_table else None,
                (pixel, pixel),
            )
            images = blur(projector.integrate(projections)[:, 0], SMOOTHING)
            detail = window.high_pass(window.high_pass(images) if views.model == "body in air" else images)
            return detail * window.contrast_gain(detail)

        batches = -(-len(views.rotations) * side**2 // _BATCH_PIXELS)
        return library_of(window.weight).concatenate(
            map_on_cores(render, np.array_split(views.rotations, min(batches, len(views.rotations))))
        )

    def _peaks(
        self,
        target: Target,
        camera: Camera,
        sweep: Sweep,
        templates: Array,
        pixel: float,
        tick: Callable[[], object],
        distance: float,
        aim: np.ndarray,
    ) -> _Peaks:
        """The best matches with the CT's centre `distance` mm from the source, around one of `_aims`."""
        views, level = sweep.views, target.level(pixel * camera.sdd / distance)
        intrinsics = level.own_from_stored @ camera.intrinsics
        field = target.width * distance / camera.sdd / pixel
        anatomy = _BROADSIDE * self._structure.width / pixel
        reach = int(min(_reach(field, anatomy), sweep.reach * anatomy))
        offset = aim / level.pixel_spacing
        centre = (np.array(level.size) - 1) / 2 + offset
        exposed = np.argwhere(level.window.weight) - centre[::-1]
        radius = int(np.linalg.norm(exposed, axis=1).max(initial=2))
        if (spare := templates.shape[1] // 2 - radius - reach) > 0:
            templates = templates[:, spare:-spare, spare:-spare]
        correlate = Correlator(templates, reach, radius)

        # The X-ray is redrawn as unmirrored cameras aimed at that place would see it, one for each roll.
        side = correlate.image_side
        focals = np.array([distance, camera.sdd if views.along_table else distance]) / pixel
        ray_from_pixel = np.linalg.inv([[focals[0], 0, side // 2], [0, focals[1], side // 2], [0, 0, 1]])
        # A long localizer is long because its table travelled.
        travel = offset * (np.arange(2) == np.argmax(level.size)) * target.radiograph.is_localizer
        intrinsics[:2, 2] += travel
        turn = _turn_onto(np.linalg.solve(intrinsics, [*centre, 1]))
        camera_from_rolled = (
            turn @ Rotation.from_rotvec(np.outer(views.rolls, [0, 0, 1]), degrees=True).as_matrix()
        )
        level_from_rolled = intrinsics @ camera_from_rolled @ ray_from_pixel
        images = self._place(
            warp_many(level.features, level_from_rolled, (side, side), self._structure.backend)
        )

        # Each template's energy under the X-ray varies little with roll, so one estimate serves them all.
        xp = library_of(images)
        energy = Correlator(templates**2, reach, radius)((images**2).mean(axis=0))
        gain = 1 / xp.sqrt(energy.clip(0, None) + 0.1 * energy.max() + 1e-12)
        count = min(_PEAKS_PER_DISTANCE // len(images), len(templates))

        def best_at(roll: int) -> tuple[np.ndarray, ...]:
            tick()
            scores = correlate(images[roll])
            scores *= gain
            scores = scores.reshape(-1, len(templates))
            strengths = as_numpy(xp.maximum(xp.amax(scores, axis=0), -xp.amin(scores, axis=0)))
            best = np.argpartition(-strengths, count - 1)[:count]
            scores = as_numpy(scores[:, best])
            shifts = np.abs(scores).argmax(axis=0)
            return scores[shifts, np.arange(count)], shifts, best, np.full(count, roll)

        found = map_on_cores(best_at, range(len(images)))
        scores, shifts, directions, rolls = map(np.concatenate, zip(*found, strict=True))

        # Seeing the template off centre is turning the camera; along a localizer's table, it is moving it.
        columns, rows = np.array(np.divmod(shifts, 2 * reach + 1)) - reach
        turned, moved = (0 * rows, rows) if views.along_table else (rows, 0 * rows)
        rays = np.stack([columns, turned, np.full(len(rows), focals[0])], axis=1)
        camera_from_template = camera_from_rolled[rolls] @ _turn_onto(rays)
        places = (
            distance * camera_from_template[:, :, 2] + pixel * moved[:, None] * camera_from_template[:, :, 1]
        )
        places[:, :2] += travel / np.diag(intrinsics)[:2] * camera.sdd
        return _Peaks(scores, camera_from_template @ views.rotations[directions], places, views.rolls[rolls])
