"""The DRR that follows the C-arm."""

from pathlib import Path

import numpy as np

from ViewpointEstimationLib.logic.CArm import CArm
from ViewpointEstimationLib.logic.CtInput import CtInput
from ViewpointEstimationLib.logic.DrrEngine import DrrEngine, coarseCamera
from ViewpointEstimationLib.logic.Images import rasFromPixel, setPicture
from ViewpointEstimationLib.logic.Models import drawBeam
from ViewpointEstimationLib.logic.Outputs import Outputs
from ViewpointEstimationLib.logic.Parameters import Node, Parameters
from ViewpointEstimationLib.logic.RadiographInput import RadiographInput
from ViewpointEstimationLib.logic.Redraw import Redraw
from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.io.drr_files import write_drr
from xraypose.io.radiograph import Radiograph

DRR_SUFFIXES = (".nrrd", ".nii.gz", ".mha", ".png")


class LiveDrr:
    def __init__(
        self, parameters: Parameters, outputs: Outputs, ct: CtInput, radiographs: RadiographInput
    ) -> None:
        self.cArm = CArm(parameters, outputs)
        self._parameters, self._outputs, self._ct, self._radiographs = parameters, outputs, ct, radiographs
        self._engine: DrrEngine | None = None
        self._picture, self._beam = Redraw(), Redraw()

    @property
    def notice(self) -> str:
        """What became of the request for a GPU."""
        return self._engine.notice if self._engine else ""

    def prepare(self) -> None:
        """Stand the C-arm round the selected CT, unless it is there already."""
        parameters = self._parameters
        if parameters.liveCt is not parameters.ct or self._outputs["cArm"] is None:
            self.cArm.centreOn(self._ct.estimator(parameters.ct).ct)
            parameters.liveCt = parameters.ct

    def draw(self, coarse: bool) -> None:
        parameters = self._parameters
        if parameters.live and (parameters.ct is None or self._outputs["cArm"] is None):
            parameters.live = False
        if not parameters.live:
            self.release()
            return
        self.prepare()
        self.cArm.followViewCamera(parameters.followsViewCamera)
        engine, camera, parent = self._engineForCt(hurry=coarse), self.cArm.camera, self._outputs["cArm"]
        armFromRas = np.linalg.inv(self.cArm.rasFromArm)
        shape = (parameters.sod, parameters.sdd, parameters.detectorSide)
        if self._beam.isDue((parent, shape)):
            drawBeam(self._outputs.make("liveBeam"), camera, parent, armFromRas)
        inputs = (engine, parent, camera.projection.tobytes(), shape, parameters.method, parameters.useGpu)
        if self._picture.isDue(inputs, coarse):
            camera = coarseCamera(camera) if coarse else camera
            pixels = self._render(camera, coarse)
            setPicture(self._outputs.make("liveDrr"), pixels, armFromRas @ rasFromPixel(camera), parent)

    def release(self) -> None:
        """Give back the memory of the Fourier transform and of the GPU."""
        self._engine = None
        self._picture.forget()
        self._beam.forget()
        self.cArm.followViewCamera(False)

    def keep(self) -> Node:
        """The present view as a new volume, which later drags leave alone and which can serve as an X-ray."""
        camera = self.cArm.camera
        radiograph = Radiograph(self._render(camera), camera.pixel_spacing)
        if self._parameters.method == "cone":  # parallel rays have no source
            radiograph = radiograph.with_geometry(sdd=camera.sdd, sod=self._parameters.sod)
        return self._radiographs.add(radiograph, "Kept DRR")

    def save(self, path: str | Path) -> None:
        """As `xraypose render` would: line integrals to a volume file, or a picture to .png."""
        if not str(path).lower().endswith(DRR_SUFFIXES):
            raise InputError(f"the file's name must end in one of {', '.join(DRR_SUFFIXES)}")
        camera = self.cArm.camera
        write_drr(path, self._render(camera), camera.pixel_spacing)

    def _render(self, camera: Camera, coarse: bool = False) -> np.ndarray:
        method, useGpu = self._parameters.method, self._parameters.useGpu
        return self._engineForCt(hurry=coarse).render(camera, method=method, coarse=coarse, useGpu=useGpu)

    def _engineForCt(self, *, hurry: bool) -> DrrEngine:
        renderer = self._ct.estimator(self._parameters.ct, hurry=hurry).renderer
        if self._engine is None or self._engine.cpu is not renderer:
            self._engine = DrrEngine(renderer)
        return self._engine
