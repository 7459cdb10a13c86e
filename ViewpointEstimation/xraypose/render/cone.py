"""The cone-beam renderer."""

import numpy as np

from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import Volume
from xraypose.render.attenuation import attenuation
from xraypose.render.kernel import default_backend
from xraypose.render.projector import Projector
from xraypose.render.pyramid import Density, Pyramid

# With fewer voxels than this across the volume, averaging shows against an exact ray, and saves little.
_FEWEST_VOXELS_ACROSS = 170
# Voxels up to this share of a pixel leave the image as sharp as exact rays do.
_SHARP_VOXEL_PIXELS = 0.75
# Wider boxes would show their corners, which are no anatomy.
_WIDEST_BOX_PIXELS = 1.25


def facing_ct(camera: Camera, ct: Volume) -> Camera:
    """A camera from a bare matrix may look the wrong way. One that is inside the CT is taken as it is."""
    return camera if camera.front_is_known or ct.contains(camera.source) else camera.facing(ct.centre)


def usual_voxel_size(ct: Volume, camera: Camera, smooth: bool) -> float:
    """The widest voxels, in mm, that lose nothing in this view."""
    pixel_size = camera.pixel_size_at(ct.centre)
    coarsest_faithful = np.prod(ct.size * ct.spacing) ** (1 / 3) / _FEWEST_VOXELS_ACROSS
    return float(np.clip(pixel_size * (1 if smooth else _SHARP_VOXEL_PIXELS), 0, coarsest_faithful))


class Renderer:
    """Renders DRRs of one CT. Keep it for more views: it holds the CT at the resolutions used so far.

    `backend` is "numba", "scipy" or "torch"; by default, numba when it is installed. `density` maps
    Hounsfield units to what is integrated; by default, attenuation per mm. Voxels are boxes, as for an exact
    ray tracer, unless they are wider than a pixel or `smooth` asks for them to be interpolated.
    """

    def __init__(
        self, ct: Volume, *, backend: str | None = None, density: Density = attenuation, smooth: bool = False
    ) -> None:
        self.ct = ct
        self.backend = backend or default_backend()
        self._density, self._smooth = density, smooth
        self._pyramid = Pyramid(ct, density)
        self._projectors: dict[int, Projector] = {}

    def render(self, camera: Camera, *, voxel_size: float | None = None) -> np.ndarray:
        """Line integrals from the source through the whole CT; float32 [row, column].

        The CT is averaged into voxels of up to `voxel_size` mm; by default, no more than the pixels hide.
        Give 0 for the CT's own voxels, or more for a quick preview, which is always smooth.
        """
        camera = facing_ct(camera, self.ct)
        usual = usual_voxel_size(self.ct, camera, self._smooth)
        level = self._pyramid.level_for(usual if voxel_size is None else voxel_size)
        if level not in self._projectors:
            # The projector makes a copy in its own order, so level 0 would only double the memory.
            volume, density = (self._pyramid[level], np.asarray) if level else (self.ct, self._density)
            self._projectors[level] = Projector(volume, self.backend, density=density)
        is_magnified = np.median(self.ct.spacing) > _WIDEST_BOX_PIXELS * camera.pixel_size_at(self.ct.centre)
        smooth = self._smooth or is_magnified or level > self._pyramid.level_for(usual)
        return self._projectors[level].project(camera, smooth=smooth)[0]
