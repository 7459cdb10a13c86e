"""What follows from the pose: its inverse, the source's camera, the beam, the DRR and the overlay."""

from contextlib import suppress

import numpy as np
import slicer

from ViewpointEstimationLib.logic.CameraNodes import matchCamera
from ViewpointEstimationLib.logic.CtInput import CtInput
from ViewpointEstimationLib.logic.DrrEngine import DrrEngine, coarseCamera
from ViewpointEstimationLib.logic.Images import flatFromRas, rasFromPixel, setPicture
from ViewpointEstimationLib.logic.Models import drawBeam
from ViewpointEstimationLib.logic.Outputs import Outputs
from ViewpointEstimationLib.logic.Overlays import drawOverlay
from ViewpointEstimationLib.logic.Parameters import Parameters
from ViewpointEstimationLib.logic.Pose import Pose
from ViewpointEstimationLib.logic.Redraw import Redraw
from ViewpointEstimationLib.logic.Regions import Regions
from ViewpointEstimationLib.logic.Transforms import rigidMatrix, setMatrix
from xraypose.errors import InputError
from xraypose.render.cone import Renderer


class PoseNodes:
    def __init__(
        self, parameters: Parameters, outputs: Outputs, ct: CtInput, regions: Regions, pose: Pose
    ) -> None:
        self._regions = regions
        self._parameters, self._outputs, self._ct, self._pose = parameters, outputs, ct, pose
        self._frames, self._pictures = Redraw(), Redraw()
        self._lastPair: tuple[np.ndarray, np.ndarray] | None = None

    def release(self) -> None:
        self._frames.forget()
        self._pictures.forget()
        self._lastPair = None

    def draw(self, coarse: bool, *, withPictures: bool) -> None:
        parameters, outputs = self._parameters, self._outputs
        if self._pose.result is None:
            self.release()
            return
        self._followInverse()
        camera, parent = self._pose.camera, outputs["radiographToCt"]
        parentFromRas, pose = flatFromRas(camera), (parent, camera.projection.tobytes())
        if self._frames.isDue(pose):
            setMatrix(outputs.make("ctToRadiograph"), parentFromRas)
            self._lastPair = self._pair()
            matchCamera(outputs.make("sourceCamera"), camera)
            drawBeam(outputs.make("beam"), camera, parent, parentFromRas)
        if not withPictures:
            self._pictures.forget()
            return
        renderer = self.renderer(hurry=coarse)
        if self._pictures.isDue((renderer, *pose, parameters.overlay), coarse):
            camera = coarseCamera(camera) if coarse else camera
            drr = DrrEngine(renderer).render(camera, coarse=coarse)
            setPicture(outputs.make("drr"), drr, parentFromRas @ rasFromPixel(camera), parent)
            if parameters.overlay in ("edges", "checkerboard"):
                drawOverlay(outputs.make("overlay"), parameters.overlay, drr, camera, parent, parentFromRas)

    def renderer(self, *, hurry: bool) -> Renderer:
        """Of the shown bone alone, while that is still to be had."""
        whole, region = (
            self._ct.estimator(self._parameters.resultCt, hurry=hurry),
            self._parameters.resultRegion,
        )
        if region is not None:
            with suppress(InputError):
                bones = self._regions.estimator(whole.ct, region, hurry=True).estimators
                return bones.get(self._parameters.shownBone, whole).renderer
        return whole.renderer

    def _followInverse(self) -> None:
        """If the user has moved the inverse alone, that is the new pose."""
        if self._lastPair is not None and self._outputs["ctToRadiograph"] is not None:
            forwardIsSame, inverseIsSame = map(np.array_equal, self._pair(), self._lastPair)
            if forwardIsSame and not inverseIsSame:
                flatFromCt = rigidMatrix(self._outputs["ctToRadiograph"])
                setMatrix(self._outputs["radiographToCt"], np.linalg.inv(flatFromCt))

    def _pair(self) -> tuple[np.ndarray, np.ndarray]:
        matrixOf, outputs = slicer.util.arrayFromTransformMatrix, self._outputs
        return matrixOf(outputs["radiographToCt"]), matrixOf(outputs["ctToRadiograph"])
