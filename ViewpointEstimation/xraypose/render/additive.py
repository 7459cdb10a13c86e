"""Additive projection: turn the volume and add it up. It is the Fourier method's slow reference."""

import numpy as np
from scipy import ndimage

from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import Volume
from xraypose.render.attenuation import attenuation
from xraypose.render.parallel_beam import ParallelBeam, drift_of_rays, face_gain
from xraypose.render.pyramid import Density
from xraypose.threads import CORES, map_on_cores


class AdditiveRenderer:
    """Parallel-beam DRRs of one CT, by trilinear samples one voxel apart along each ray."""

    def __init__(self, ct: Volume, *, density: Density = attenuation) -> None:
        self.ct = ct
        # With a border of air to fade into, edge voxels count at their full thickness.
        self._values = np.pad(density(ct.voxels), 1).T

    def render(self, camera: Camera) -> np.ndarray:
        """Line integrals through the whole CT; float32 [row, column]."""
        beam = ParallelBeam.through(self.ct, camera)
        ijk_steps = np.linalg.solve(self.ct.ras_from_ijk[:3, :3], beam.ras_steps)
        step = 1 / np.linalg.norm(ijk_steps[:, 2])
        count = np.ceil(((self.ct.corners - self.ct.centre) @ beam.ras_steps[:, 2]).max() / step) + 1

        def add_planes(depths: np.ndarray) -> np.ndarray:
            total = np.zeros(camera.image_size, np.float32)
            for depth in depths:
                corner = (self.ct.size + 1) / 2 + ijk_steps @ (*-beam.centre_pixel, depth)
                total += ndimage.affine_transform(
                    self._values, ijk_steps, corner, (*total.shape, 1), order=1
                )[..., 0]
            return total

        sums = map_on_cores(add_planes, np.array_split(np.arange(-count, count + 1) * step, CORES))
        image = np.ascontiguousarray(np.sum(sums, axis=0).T * np.float32(step))
        drift = drift_of_rays(self.ct.size, ijk_steps)
        gain = face_gain(self.ct.size, ijk_steps, beam.centre_pixel, camera.image_size, drift)
        return image if gain is None else image * gain
