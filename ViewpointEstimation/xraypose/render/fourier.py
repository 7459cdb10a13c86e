"""The Fourier volume renderer."""

import numpy as np

from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import Volume
from xraypose.render.attenuation import attenuation
from xraypose.render.fourier_interpolators import CUBIC, LINEAR, NEAREST, SINC, UNFADED_LINEAR
from xraypose.render.fourier_slice import SliceProjector
from xraypose.render.kernel import default_backend
from xraypose.render.parallel_beam import ParallelBeam
from xraypose.render.pyramid import Density, Pyramid

INTERPOLATIONS = {"mixed": UNFADED_LINEAR, "nearest": NEAREST, "linear": LINEAR, "cubic": CUBIC, "sinc": SINC}
"""`mixed` is linear, then reads the strongest samples, which cast the ghosts, again with a wide kernel."""

BACKENDS = ("numba", "scipy")
MAX_PADDING = 4.0
MAX_TRANSFORM_BYTES = 2e9
_USUAL_PADDED_VOXELS = 45e6
# Half of the spectrum, in complex64.
_BYTES_PER_PADDED_VOXEL = 4


class FourierRenderer:
    """Parallel-beam DRRs of one CT. Making it transforms the CT; keep it, and each view is then quick.

    `interpolation` is one of `INTERPOLATIONS`. The CT is padded with air to `padding` times its size: more
    weakens the ghosts, and costs memory by its cube. The CT is first averaged into voxels of up to
    `voxel_size` mm: by default, no more than keeps the transform near 180 MB. Give 0 for its own voxels.
    `backend` and `density` are as for `Renderer`.
    """

    def __init__(
        self,
        ct: Volume,
        interpolation: str = "mixed",
        padding: float | None = None,
        *,
        voxel_size: float | None = None,
        backend: str | None = None,
        density: Density = attenuation,
    ) -> None:
        if interpolation not in INTERPOLATIONS:
            choices = ", ".join(INTERPOLATIONS)
            raise InputError(f"there is no interpolation called {interpolation!r}; choose from {choices}")
        self.backend = backend or default_backend()
        if self.backend not in BACKENDS:
            raise InputError(
                f"there is no Fourier back end called {backend!r}; choose from {', '.join(BACKENDS)}"
            )
        if padding is None:
            padding = 1.6 if interpolation == "mixed" else 2.0
        if not 1 <= padding <= MAX_PADDING:
            raise InputError(f"padding must be from 1 to {MAX_PADDING:g}, not {padding}")
        self.ct, self.interpolation, self.padding = ct, interpolation, padding
        pyramid = Pyramid(ct, density)

        def padded_voxels(level: int) -> float:
            return np.prod(padding * ct.size * np.minimum(1, ct.spacing / pyramid.voxel_size(level)))

        level = pyramid.level_for(voxel_size or 0)
        while voxel_size is None and padded_voxels(level) > _USUAL_PADDED_VOXELS:
            level += 1
        if (needed := padded_voxels(level) * _BYTES_PER_PADDED_VOXEL) > MAX_TRANSFORM_BYTES:
            raise InputError(
                f"the transform would take {needed / 1e9:.1f} GB, over the limit of "
                f"{MAX_TRANSFORM_BYTES / 1e9:g} GB; ask for larger voxels or less padding"
            )
        self.projector = SliceProjector(pyramid[level], INTERPOLATIONS[interpolation], padding, self.backend)

    def render(self, camera: Camera) -> np.ndarray:
        """Line integrals along the camera's axis, at the scale of the CT's centre; float32 [row, column]."""
        return self.projector.project(ParallelBeam.through(self.ct, camera), camera.image_size)
