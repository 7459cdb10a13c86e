"""Fresh DRRs of training bodies. Each is wider than needed, for `augment` to cut many from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from xraypose.estimate.classify.crops import unit_range
from xraypose.estimate.classify.modes import OPPOSITE
from xraypose.geometry.camera import Camera
from xraypose.geometry.rotations import c_arm_angles, rotation_from_c_arm
from xraypose.geometry.volume import Volume
from xraypose.render.additive import AdditiveRenderer
from xraypose.render.cone import Renderer
from xraypose.render.fourier import FourierRenderer
from xraypose.render.pyramid import Density
from xraypose.render.simulator import Simulator
from xraypose.render.simulator_settings import SimulatorSettings
from xraypose_training.anatomy import Anatomy
from xraypose_training.dissection import middle_and_size
from xraypose_training.grids import class_rotations
from xraypose_training.settings import Settings

MARGIN = 1.5
"""A view's side over that of the images cut from it: enough for any roll."""

_VIEWS_PER_BODY = 28
_NEAREST_MM, _FARTHEST_MM = 520.0, 1500.0
_TABLE_SHARE = 0.85
_PARALLEL_TANGENT = 1e-3
_PARALLEL: dict[str, Any] = {"fourier": partial(FourierRenderer, voxel_size=0), "additive": AdditiveRenderer}
_KEPT_VOXELS = 4 * 64**3
_STANDARD_PRIMARIES, _STANDARD_SHARES = (180, 0, 90, -90), (0.35, 0.35, 0.15, 0.15)


class View(NamedTuple):
    pixels: np.ndarray
    """Float32 [row, column] from 0 to 1, bone high; square."""
    rotation: np.ndarray
    """Camera from RAS."""
    tangent: float
    """Of half the angle that the side spans at the source."""
    anatomy_share: float
    """The anatomy's size over the side."""


class _ParallelSimulator(Simulator):
    """The same physics behind parallel rays."""

    def __init__(self, ct: Volume, renderer: str) -> None:
        self._renderer = renderer
        super().__init__(ct)

    def thickness_of(self, share: Density) -> Callable[[Camera], np.ndarray]:
        renderer = _PARALLEL[self._renderer](self.ct, density=share)
        return lambda camera: renderer.render(camera).clip(min=0)


class _Studio:
    """Takes views of one body."""

    def __init__(self, body: Volume, settings: Settings, backend: str | None) -> None:
        self._body, self._settings, self._backend = body, settings, backend
        self._parallel = _PARALLEL.get(settings.renderer)
        self._middle, self._size = middle_and_size(body)

    @cached_property
    def _renderer(self) -> Renderer | FourierRenderer | AdditiveRenderer:
        return (
            self._parallel(self._body)
            if self._parallel
            else Renderer(self._body, backend=self._backend, smooth=True)
        )

    @cached_property
    def _simulator(self) -> Simulator:
        if self._parallel:
            return _ParallelSimulator(self._body, self._settings.renderer)
        return Simulator(self._body, backend=self._backend, voxel_size=0)

    def view(self, rng: np.random.Generator, standard: bool, angles: np.ndarray | None) -> View:
        camera = self._standard_camera(rng) if standard else self._any_camera(rng, angles)
        if standard or rng.random() < self._settings.realistic:
            # Collimation has to follow the final image's edges, so it is left to `augment`.
            exposure = replace(SimulatorSettings.random(rng, clutter=0.4), collimator=None)
            if standard:  # films are processed harder than fluoroscopy
                exposure = replace(exposure, equalisation=rng.uniform(0.1, 0.9), detail=rng.uniform(0, 4))
            pixels = self._simulator.simulate(camera, rng, exposure)
        else:
            pixels = unit_range(self._renderer.render(camera))
        tangent = camera.image_size[0] / 2 / camera.intrinsics[0, 0]
        share = self._size / (2 * tangent * float(camera.depth(self._middle)))
        rotation = camera.rotation
        if standard and rotation[2, 1] > 0:
            # Clinics show a film as if facing the patient, so one taken from behind is mirrored.
            # Only `augment`'s share of mirrored images is then left to look like PA.
            pixels, rotation = pixels[:, ::-1].copy(), OPPOSITE @ rotation
        return View(pixels, rotation, _PARALLEL_TANGENT if self._parallel else tangent, share)

    def _any_camera(self, rng: np.random.Generator, angles: np.ndarray | None) -> Camera:
        views = self._settings.views
        secondary = np.degrees(np.arcsin(rng.uniform(*np.sin(np.radians(views.secondary)))))
        sod = 1 / rng.uniform(1 / _FARTHEST_MM, 1 / _NEAREST_MM)
        if angles is None:
            angles = np.array([rng.uniform(*views.primary), secondary, 0])
        return self._camera(rng, angles, sod, rng.uniform(*self._settings.field))

    def _standard_camera(self, rng: np.random.Generator) -> Camera:
        primary = rng.choice(_STANDARD_PRIMARIES, p=_STANDARD_SHARES) + rng.normal(0, 6)
        angles = np.array([primary, rng.normal(0, 7), 0])
        return self._camera(rng, angles, rng.uniform(850, 1800), rng.uniform(0.75, 1.2))

    def _camera(self, rng: np.random.Generator, angles: np.ndarray, sod: float, field: float) -> Camera:
        rotation = rotation_from_c_arm(angles).as_matrix()
        sod = max(sod, 1.2 * self._size)
        sdd = sod + rng.uniform(150, 450)
        side = round(MARGIN * self._settings.input_size)
        spacing = MARGIN * field * self._size * sdd / sod / side
        source = self._middle - sod * rotation[2]
        return Camera.from_pose(
            rotation, source, sdd=sdd, image_size=(side, side), pixel_spacing=(spacing, spacing)
        )


def endless_views(
    anatomies: Sequence[Anatomy],
    settings: Settings,
    rng: np.random.Generator,
    backend: str | None,
    views_per_body: int = _VIEWS_PER_BODY,
) -> Iterator[View]:
    """Views of each anatomy in turn, of a new variant each time."""
    variety = settings.variety or 0
    # Without variety there are few bodies, and making them again would be a waste.
    kept: dict[tuple[int, bool, bool], _Studio] = {}
    few = len(anatomies) <= max(4, _KEPT_VOXELS / settings.input_size**3)
    grid = shuffled_for_ever(c_arm_angles(class_rotations(settings)[0]), rng) if settings.on_grid else None
    for turn in count(int(rng.integers(len(anatomies)))):
        index, standard = turn % len(anatomies), rng.random() < settings.standard_views
        table = not standard and rng.random() < _TABLE_SHARE
        whole = rng.random() < (0.9 if standard else 0.1 * variety)
        if not (studio := kept.get(key := (index, table, whole))):
            body = anatomies[index].variant(rng, variety, table=table, whole=whole)
            studio = _Studio(body, settings, backend)
            if not variety and few:
                kept[key] = studio
        for _ in range(4 if key in kept else views_per_body):
            yield studio.view(rng, standard, None if grid is None else next(grid))


def shuffled_for_ever(items: Any, rng: np.random.Generator) -> Iterator[Any]:
    while True:
        yield from (items[index] for index in rng.permutation(len(items)))
