"""Renderers as torch modules: batches of poses in, images out, with gradients. They need torch."""

import numpy as np
import torch

from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.projections import Projections
from xraypose.geometry.volume import Volume
from xraypose.render.arrays import like
from xraypose.render.attenuation import attenuation
from xraypose.render.cone import facing_ct, usual_voxel_size
from xraypose.render.projector import Projector, check_finite
from xraypose.render.pyramid import Density, Pyramid
from xraypose.render.torch_fourier import CubicSpectrum


class _Module(torch.nn.Module):
    def __init__(self, ct: Volume, camera: Camera) -> None:
        super().__init__()
        self.camera = facing_ct(camera, ct)
        self._centre = ct.centre

    def forward(
        self, rotations: torch.Tensor, sources: torch.Tensor, intrinsics: torch.Tensor | None = None
    ) -> torch.Tensor:
        """Line integrals [view, row, column], on the module's device.

        `rotations` (n, 3, 3) are camera from RAS, and `sources` (n, 3) are in RAS millimetres. `intrinsics`
        (n, 3, 3) replace the camera's. They may be on any device.
        """
        count, camera = len(sources), self.camera
        if intrinsics is None:
            intrinsics = like(camera.intrinsics, _on_host(sources)).expand(count, 3, 3)
        shapes = [tuple(tensor.shape) for tensor in (rotations, sources, intrinsics)]
        if not count or shapes != [(count, 3, 3), (count, 3), (count, 3, 3)]:
            raise InputError(
                f"rotations, sources and intrinsics must be (n, 3, 3), (n, 3) and (n, 3, 3), not {shapes}"
            )
        poses = _on_host(rotations), _on_host(sources), _on_host(intrinsics)
        return self._project(Projections(*poses, camera.image_size, camera.table_axis, camera.pixel_spacing))

    def poses(self, turns: torch.Tensor, shifts: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The rotations and sources from which the camera sees the CT turned about its centre, then shifted.

        `turns` are rotation vectors in degrees and `shifts` are millimetres; each is (n, 3), in the camera's
        frame. The results are float64, on the CPU.
        """
        turns, shifts = _on_host(turns), _on_host(shifts)
        generators = torch.linalg.cross(like(np.eye(3)[None], turns), turns.deg2rad()[:, None])
        rotations = torch.linalg.matrix_exp(generators) @ like(self.camera.rotation, turns)
        places = shifts + like(self.camera.rotation @ (self._centre - self.camera.source), shifts)
        return rotations, like(self._centre, places) - (places[:, None] @ rotations)[:, 0]

    def _project(self, projections: Projections) -> torch.Tensor:
        raise NotImplementedError


def _on_host(tensor: torch.Tensor) -> torch.Tensor:
    """The geometry is a few numbers a view, and the host must know them to lay out the work."""
    return tensor.cpu().double()


class TorchRenderer(_Module):
    """Cone-beam or localizer views, as `Renderer` draws them, with the detector of `camera`.

    `values` holds what is integrated, [k, j, i] on the grid `ras_from_ijk`. Assign it a `Parameter`, or any
    tensor of that shape, for gradients with respect to the voxels.
    """

    def __init__(
        self,
        ct: Volume,
        camera: Camera,
        *,
        voxel_size: float | None = None,
        density: Density = attenuation,
        smooth: bool = True,
    ) -> None:
        super().__init__(ct, camera)
        if voxel_size is None:
            voxel_size = usual_voxel_size(ct, self.camera, smooth)
        pyramid = Pyramid(ct, density)
        volume = pyramid[pyramid.level_for(voxel_size)]
        self.ras_from_ijk, self._smooth = volume.ras_from_ijk, smooth
        # With k last in memory, views from round the body need no copy. A checkpoint must not hold a patient.
        values = torch.from_numpy(volume.voxels).permute(1, 2, 0).contiguous().permute(2, 0, 1)
        self.register_buffer("values", values, persistent=False)

    def _project(self, projections: Projections) -> torch.Tensor:
        projector = Projector(Volume(self.values, self.ras_from_ijk), "torch")
        return projector.project_many(projections, smooth=self._smooth)[:, 0]


class TorchFourierRenderer(_Module):
    """Parallel views, as `FourierRenderer(ct, "cubic")` draws them, with the detector of `camera`."""

    def __init__(
        self, ct: Volume, camera: Camera, *, voxel_size: float | None = None, density: Density = attenuation
    ) -> None:
        super().__init__(ct, camera)
        self._spectrum = CubicSpectrum(ct, voxel_size, density)

    def _project(self, projections: Projections) -> torch.Tensor:
        check_finite(projections)
        return self._spectrum(projections)
