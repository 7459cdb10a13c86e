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


class Renderer:
    """Renders DRRs of one CT. Keep it for more views: it holds the CT at the resolutions used so far.

    `backend` is "numba" or "scipy"; by default, numba when it is installed. `density` maps Hounsfield
    units to what is integrated; by default, attenuation per mm.
    """

    def __init__(self, ct: Volume, *, backend: str | None = None, density: Density = attenuation) -> None:
        self.ct = ct
        self.backend = backend or default_backend()
        self._pyramid = Pyramid(ct, density)
        self._projectors: dict[int, Projector] = {}
        self._corners = ct.corners
        self._coarsest_faithful = float(np.prod(ct.size * ct.spacing)) ** (1 / 3) / _FEWEST_VOXELS_ACROSS

    def render(self, camera: Camera, *, voxel_size: float | None = None) -> np.ndarray:
        """Line integrals from the source through the whole CT; float32 [row, column].

        The CT is averaged into voxels of up to `voxel_size` mm. By default that is the size of a pixel at
        the CT's middle. Give 0 for the CT's own voxels, or more for a quick preview.
        """
        if not camera.front_is_known and not self.ct.contains(camera.source):
            camera = camera.facing(self.ct.centre)
        if voxel_size is None:
            pixel_size = camera.depth(self._corners).mean() / np.abs(np.diag(camera.intrinsics)[:2]).max()
            voxel_size = min(pixel_size, self._coarsest_faithful)
        level = self._pyramid.level_for(voxel_size)
        if level not in self._projectors:
            self._projectors[level] = Projector(self._pyramid[level], self.backend)
        return self._projectors[level].project(camera)[0]
