"""Which renderer draws a DRR: cone beam or Fourier, coarse or full, on the CPU or on a GPU."""

from functools import cached_property
from time import perf_counter

import numpy as np

from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import Volume
from xraypose.render.cone import Renderer
from xraypose.render.fourier import FourierRenderer

METHODS = {"cone": "Cone beam", "fourier": "Fourier (parallel beam)"}

_COARSE_PIXELS = 256
_COARSE_VOXELS_ACROSS = (80, 56, 40)
# Half a frame at 60 a second, which leaves the rest to Slicer.
_FRAME_SECONDS, _LATE_FRAMES_BORNE = 0.008, 4
_TIMED_VIEWS = 3
_AGREES_WITHIN = 0.01


def meanSide(ct: Volume) -> float:
    """The side, in mm, of a cube as large as the CT."""
    return float(np.prod(ct.size * ct.spacing) ** (1 / 3))


def coarseCamera(camera: Camera) -> Camera:
    """The same view in as few pixels as a drag needs."""
    scale = min(1.0, _COARSE_PIXELS / max(camera.image_size))
    columns, rows = (max(1, round(side * scale)) for side in camera.image_size)
    return camera.resized((columns, rows))


class DrrEngine:
    """For one CT. `notice` says what became of a request for the GPU."""

    def __init__(self, cpu: Renderer) -> None:
        self.cpu = cpu
        self.notice = ""
        self._gpu: Renderer | None = None
        self._gpuWasTried = False
        self._haste = self._lateFrames = 0

    def render(
        self, camera: Camera, *, method: str = "cone", coarse: bool = False, useGpu: bool = False
    ) -> np.ndarray:
        if method not in METHODS:
            raise InputError(f"there is no method called {method!r}; choose from {', '.join(METHODS)}")
        if not useGpu:
            self.notice, self._gpu, self._gpuWasTried = "", None, False
        if method == "fourier":
            return self._fourier.render(camera)
        if not coarse:
            return self._cone(camera, None, useGpu)
        start = perf_counter()
        image = self._cone(camera, meanSide(self.cpu.ct) / _COARSE_VOXELS_ACROSS[self._haste], useGpu)
        self._keepPace(perf_counter() - start)
        return image

    def _keepPace(self, seconds: float) -> None:
        """On a slow computer, go over to coarser voxels for the rest of the drags."""
        self._lateFrames = self._lateFrames + 1 if seconds > _FRAME_SECONDS else 0
        if self._lateFrames == _LATE_FRAMES_BORNE:
            self._haste, self._lateFrames = min(self._haste + 1, len(_COARSE_VOXELS_ACROSS) - 1), 0

    def _cone(self, camera: Camera, voxelSize: float | None, useGpu: bool) -> np.ndarray:
        # Drivers and torch fail with errors of every kind, and none of them should cost the user the DRR.
        try:
            if useGpu and not self._gpuWasTried:
                self._gpuWasTried = True
                self._gpu, self.notice = self._fasterGpu(camera)
            if self._gpu:
                return self._gpu.render(camera, voxel_size=voxelSize)
        except Exception as error:
            cause = str(error).partition("\n")[0] or type(error).__name__
            self._gpu, self.notice = None, f"The GPU failed ({cause}), so the CPU is used."
        return self.cpu.render(camera, voxel_size=voxelSize)

    @cached_property
    def _fourier(self) -> FourierRenderer:
        return FourierRenderer(self.cpu.ct)

    def _fasterGpu(self, camera: Camera) -> tuple[Renderer | None, str]:
        try:
            from xraypose.render import kernel_torch
        except ModuleNotFoundError:
            return None, "PyTorch is not installed, so the CPU is used."
        if kernel_torch.gpu() is None:
            return None, "PyTorch finds no GPU, so the CPU is used."
        gpu = Renderer(self.cpu.ct, backend="torch")
        expected = self.cpu.render(camera)
        if not np.abs(gpu.render(camera) - expected).max() <= _AGREES_WITHIN * expected.max():
            return None, "The GPU drew a wrong image, so the CPU is used."
        onGpu, onCpu = _milliseconds(gpu, camera), _milliseconds(self.cpu, camera)
        times = f"{onGpu:.0f} ms a view against the CPU's {onCpu:.0f} ms"
        if onGpu < onCpu:
            return gpu, f"The GPU is used: {times}."
        return None, f"The GPU is no faster ({times}), so the CPU is used."


def _milliseconds(renderer: Renderer, camera: Camera) -> float:
    start = perf_counter()
    for _ in range(_TIMED_VIEWS):
        renderer.render(camera)
    return 1000 * (perf_counter() - start) / _TIMED_VIEWS
