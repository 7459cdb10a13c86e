"""Simulated radiographs at seeded random poses, for finding out how well a CT's poses can be estimated."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.rotations import rotation_from_c_arm
from xraypose.geometry.volume import TISSUE_HU, Volume, transform_points
from xraypose.io.radiograph import Radiograph
from xraypose.render.simulator import Simulator
from xraypose.render.simulator_settings import SimulatorSettings
from xraypose.render.tissue_motion import with_tissue_motion

Kind = Literal["any rotation", "upright, short CT"]
KINDS: tuple[Kind, Kind] = ("any rotation", "upright, short CT")

_MOST_TILT_DEGREES = 30.0
_SHORT_CT_SHARE = 0.7
_SDD_MM = (900.0, 1300.0)
_LONGER_SIDE_PIXELS = (384, 512)
_NARROWEST_ASPECT = 0.75
_CASES_PER_MOTION = 12


@dataclass(frozen=True)
class Conditions:
    """The ranges that cases are drawn from. A pair is (lowest, highest)."""

    source_distance: tuple[float, float] = (0.6, 0.85)
    """Source to patient, as a share of source to detector."""
    field: tuple[float, float] = (0.8, 1.5)
    """The image's longer side at the patient, as a multiple of the anatomy's size."""
    shift: float = 0.12
    """The most that the aim is off the anatomy's middle along each axis, as a share of its size."""
    clutter: float = 0.5
    """The share of images with collimation and instruments."""
    mirrored: float = 0.0
    """The share of images that are mirrored."""
    negative: float = 0.0
    """The share of images in which bone is dark."""
    motion: float = 0.0
    """The most that soft tissue has moved since the CT, in mm."""

    def __post_init__(self) -> None:
        for name, limit in (("source_distance", 1), ("field", 10)):
            low, high = getattr(self, name)
            if not 0 < low <= high <= limit:
                raise InputError(f"{name} must be a range above 0 and up to {limit}, not {low} to {high}")
        if not 0 <= self.motion <= 50:
            raise InputError(f"motion must be from 0 to 50 mm, not {self.motion}")
        for name in ("shift", "clutter", "mirrored", "negative"):
            if not 0 <= getattr(self, name) <= 1:
                raise InputError(f"{name} must be from 0 to 1, not {getattr(self, name)}")


@dataclass(frozen=True, eq=False)
class Case:
    """A question for the estimator, and its answer."""

    ct: Volume
    """The CT to estimate from. Cases of one kind share one object."""
    radiograph: Radiograph
    """It knows its pixel spacing and its sdd, and nothing else."""
    truth: Camera
    kind: Kind
    settings: SimulatorSettings
    negative: bool
    targets: np.ndarray
    """RAS points (n, 3) in the tissue of `ct` and in view, at which errors are measured."""


def random_cases(
    ct: Volume,
    count: int,
    seed: int = 0,
    conditions: Conditions | None = None,
    *,
    backend: str | None = None,
) -> Iterator[Case]:
    """`count` cases, of each of `KINDS` in turn. A case depends on the seed and its place, not on `count`.

    Every X-ray shows the whole CT. For an upright one (any azimuth, up to 30 degrees of tilt and roll) the
    estimator gets only the middle 70 % of the CT's length, as when a scan is shorter than the body.
    """
    if count < 1 or seed < 0:
        raise InputError(
            f"the number of cases must be 1 or more and the seed 0 or more, not {count} and {seed}"
        )
    conditions = conditions or Conditions()
    whole_tissue = _tissue(ct)
    short_ct = _shortened(ct, whole_tissue)
    cts, tissues = (ct, short_ct), (whole_tissue, _tissue(short_ct))
    low, high = np.percentile(whole_tissue, (1, 99), axis=0)
    # The middle one of the three extents suits a long scan and a thin slab alike.
    middle, size = (low + high) / 2, max(float(np.median(high - low)), ct.spacing.max())
    simulator = Simulator(ct, backend=backend)
    for index in range(count):
        rng, which = np.random.default_rng([seed, index]), index % 2
        if conditions.motion and index % _CASES_PER_MOTION == 0:
            simulator = Simulator(with_tissue_motion(ct, conditions.motion, rng), backend=backend)
        truth = _random_camera(rng, KINDS[which], middle, size, conditions)
        negative = rng.random() < conditions.negative
        settings = SimulatorSettings.random(rng, conditions.clutter)
        pixels = simulator.simulate(truth, rng, settings)
        radiograph = Radiograph(1 - pixels if negative else pixels, truth.pixel_spacing, truth.sdd)
        seen = truth.sees(tissues[which])
        targets = tissues[which][seen] if seen.any() else tissues[which]
        yield Case(cts[which], radiograph, truth, KINDS[which], settings, negative, targets)


def _tissue(ct: Volume) -> np.ndarray:
    points = ct.points_above(TISSUE_HU)
    if len(points) == 0:
        raise InputError(f"the CT shows only air: next to nothing in it is above {TISSUE_HU} HU")
    return points


def _shortened(ct: Volume, tissue: np.ndarray) -> Volume:
    """The middle of the anatomy, cut across the grid's axis that lies nearest the body's."""
    axis = np.abs(ct.ras_from_ijk[2, :3] / ct.spacing).argmax()
    slices = np.sort(transform_points(np.linalg.inv(ct.ras_from_ijk), tissue)[:, axis].round())
    margin = (slices[-1] - slices[0]) * (1 - _SHORT_CT_SHARE) / 2
    start, stop = np.zeros(3, int), ct.size
    start[axis] = min(round(slices[0] + margin), ct.size[axis] - 2)
    stop[axis] = max(round(slices[-1] - margin) + 1, start[axis] + 2)
    return ct.cropped(start, stop)


def _random_camera(
    rng: np.random.Generator, kind: Kind, middle: np.ndarray, size: float, conditions: Conditions
) -> Camera:
    if kind == "any rotation":
        rotation = Rotation.from_quat(rng.normal(size=4))
    else:
        rotation = rotation_from_c_arm(rng.uniform(-1, 1, 3) * (180, _MOST_TILT_DEGREES, _MOST_TILT_DEGREES))
    sdd = rng.uniform(*_SDD_MM)
    sod = sdd * rng.uniform(*conditions.source_distance)
    longer = int(rng.integers(*_LONGER_SIDE_PIXELS, endpoint=True))
    shorter = round(longer * rng.uniform(_NARROWEST_ASPECT, 1))
    image_size = [(longer, longer), (longer, shorter), (shorter, longer)][rng.integers(3)]
    spacing = size * rng.uniform(*conditions.field) * sdd / sod / longer
    source_in_camera_axes = (*(rng.uniform(-1, 1, 2) * conditions.shift * size), -sod)
    return Camera.from_pose(
        rotation,
        middle + rotation.inv().apply(source_in_camera_axes),
        sdd=sdd,
        image_size=image_size,
        pixel_spacing=(spacing, spacing),
        mirrored=rng.random() < conditions.mirrored,
    )
