"""nanodrr and DiffDRR, given our attenuations and cameras, and driven as quickly as they will go.

On a CPU, torch's `grid_sample` shares out only the batch among the cores, and large arrays leave the cache.
So an image is rendered a few bands at a time, one to a core. That is quicker than their plain calls.
"""

import numpy as np
import torch
from diffdrr.renderers import Trilinear
from nanodrr.data import Subject
from nanodrr.drr import render
from torchio import ScalarImage

from xraypose.render.attenuation import attenuation
from xraypose.threads import CORES

_SAMPLES_A_BAND = 250_000


class TorchPeer:
    def __init__(self, ct, device="cpu"):
        self.device = device

    def tensor(self, values):
        return torch.tensor(np.asarray(values), dtype=torch.float32, device=self.device)

    def detector(self, camera):
        """The camera-frame positions of its pixels; [row, column, 3]."""
        row, column = np.indices(camera.image_size[::-1])
        pixels = np.stack([column, row, np.ones_like(row)], axis=-1)
        return self.tensor(camera.sdd * pixels @ np.linalg.inv(camera.intrinsics).T)

    def pose(self, camera):
        return self.tensor(np.linalg.inv(camera.camera_from_ras))

    def image(self, ras_from_camera, detector, samples):
        """[row, column], differentiable with respect to the 4x4 pose."""
        targets = detector.reshape(-1, 3)
        if not targets.is_cpu:
            return self.rays(ras_from_camera[None], targets[None], samples).reshape(detector.shape[:2])
        rounds = -(-len(targets) * samples // (_SAMPLES_A_BAND * CORES))
        spare = -len(targets) % (rounds * CORES)
        bands = torch.cat([targets, targets[:spare]]).reshape(rounds, CORES, -1, 3)
        sums = [self.rays(ras_from_camera.expand(CORES, 4, 4), each, samples).flatten() for each in bands]
        return torch.cat(sums)[: len(targets)].reshape(detector.shape[:2])

    def rays(self, ras_from_cameras, targets, samples):
        """From the source of each of n poses to its (n, rays, 3) targets in the camera's frame."""
        raise NotImplementedError


class Nanodrr(TorchPeer):
    name = "nanodrr"

    def __init__(self, ct, device="cpu"):
        super().__init__(ct, device)
        image = ScalarImage(tensor=torch.from_numpy(attenuation(ct.voxels).T[None]), affine=ct.ras_from_ijk)
        self.subject = Subject.from_images(image, max_label=0, convert_to_mu=False).to(device)

    def rays(self, ras_from_cameras, targets, samples):
        count, rays, _ = targets.shape
        sources = targets.new_zeros(count, 1, 3)
        return render(self.subject, None, ras_from_cameras, None, 1, rays, samples, src=sources, tgt=targets)


class Diffdrr(TorchPeer):
    """Its trilinear renderer, which is quicker than its Siddon one, called as its `DRR.render` does."""

    name = "DiffDRR"

    def __init__(self, ct, device="cpu"):
        super().__init__(ct, device)
        self._density = torch.from_numpy(attenuation(ct.voxels)).to(device).permute(2, 1, 0)
        self._ijk_from_ras, self._renderer = self.tensor(np.linalg.inv(ct.ras_from_ijk)), Trilinear()

    def rays(self, ras_from_cameras, targets, samples):
        ijk_from_cameras = self._ijk_from_ras @ ras_from_cameras
        sources = ijk_from_cameras[:, None, :3, 3]
        ends = sources + targets @ ijk_from_cameras[:, :3, :3].mT
        return self._renderer(self._density, sources, ends, targets.norm(dim=-1)[:, None], n_points=samples)
