"""Realistic radiographs of a CT, in the manner of DeepDRR (Unberath et al., 2018) but with no networks."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import Volume
from xraypose.render.cone import Renderer
from xraypose.render.detector import recorded, scattered
from xraypose.render.display import displayed
from xraypose.render.instruments import steel_thickness
from xraypose.render.pyramid import Density
from xraypose.render.simulator_settings import SimulatorSettings
from xraypose.render.spectrum import Beam
from xraypose.render.tissues import bone_share, soft_tissue_share

_SCATTER_SLAB_MM = 200.0
_THINNEST_ANATOMY_MM = 15.0


class Exposure(NamedTuple):
    """What falls on the detector, before noise. Each array is [row, column]."""

    primary: np.ndarray
    """Expected photons per pixel that came straight from the source."""
    scatter: np.ndarray
    """Expected photons per pixel that did not."""
    opening: np.ndarray
    """The share of the beam that the collimator lets by."""
    anatomy: np.ndarray
    """True at the pixels that set the exposure and the window: the patient in the open field, if any."""


class Simulator:
    """Simulates radiographs of one CT. Keep it for more views, as with a `Renderer`.

    Nearly all of the time goes on two cone-beam views, so a larger `voxel_size` (see `Renderer.render`)
    makes small pictures much quicker.
    """

    def __init__(self, ct: Volume, *, backend: str | None = None, voxel_size: float | None = None) -> None:
        self.ct, self._backend, self._voxel_size = ct, backend, voxel_size
        self._soft_tissue, self._bone = self.thickness_of(soft_tissue_share), self.thickness_of(bone_share)

    def thickness_of(self, share: Density) -> Callable[[Camera], np.ndarray]:
        """Renders the millimetres of one material along each ray. A subclass may use another renderer."""
        return partial(
            Renderer(self.ct, backend=self._backend, density=share, smooth=True).render,
            voxel_size=self._voxel_size,
        )

    def simulate(
        self, camera: Camera, rng: np.random.Generator, settings: SimulatorSettings | None = None
    ) -> np.ndarray:
        """The picture as a clinic would show it: float32 [row, column] from 0 to 1, bone high.

        `rng` draws the noise and places the instruments.
        """
        settings = settings or SimulatorSettings()
        exposure = self.expose(camera, rng, settings)
        photons = recorded(exposure.primary + exposure.scatter, camera.pixel_spacing, settings, rng)
        picture = displayed(photons, exposure.anatomy, camera.pixel_spacing, settings)
        return picture * (exposure.opening >= 0.5) if settings.black_border else picture

    def expose(self, camera: Camera, rng: np.random.Generator, settings: SimulatorSettings) -> Exposure:
        """The physics alone. The detector is flat-fielded, so the bare beam is even."""
        size, spacing = camera.image_size, camera.pixel_spacing
        beam = Beam(settings.kvp, settings.aluminium, settings.copper)
        soft_tissue, bone = self._soft_tissue(camera), self._bone(camera)
        tissue = soft_tissue + bone
        layers = {"soft_tissue": soft_tissue, "bone": bone, "air": np.maximum(camera.sdd - tissue, 0)}
        candidates = [tissue > _THINNEST_ANATOMY_MM]
        if settings.wires or settings.tools or settings.markers:
            layers["steel"] = steel_thickness(
                size, spacing, rng, wires=settings.wires, tools=settings.tools, markers=settings.markers
            )
            candidates.append(layers["steel"] == 0)
        opening = settings.collimator.opening(size, spacing) if settings.collimator else np.ones_like(tissue)
        anatomy = _narrowed([opening == 1, *candidates])

        transmission = beam.transmission(layers)
        slab = -np.log(beam.transmission({"water": _SCATTER_SLAB_MM}))
        scatter = scattered(transmission, opening, spacing) * np.float32(settings.scatter / slab)
        primary = transmission * opening
        metered = np.median((primary + scatter)[anatomy][::7])
        gain = np.float32(settings.photons * spacing[0] * spacing[1] / metered if metered > 1e-12 else 0)
        return Exposure(primary * gain, scatter * gain, opening, anatomy)


def _narrowed(masks: list[np.ndarray]) -> np.ndarray:
    """The pixels in every mask, passing over any mask that would leave none."""
    kept = np.ones_like(masks[0])
    for mask in masks:
        if (both := kept & mask).any():
            kept = both
    return kept
