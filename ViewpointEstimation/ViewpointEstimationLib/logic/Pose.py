"""The estimated pose. The transform node is its one source of truth, so moving the node moves the pose."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from ViewpointEstimationLib.logic.Basis import SAME_WITHIN_MM
from ViewpointEstimationLib.logic.CtInput import CtInput
from ViewpointEstimationLib.logic.Images import flatFromIjk, flatFromRas, setPicture
from ViewpointEstimationLib.logic.Outputs import Outputs
from ViewpointEstimationLib.logic.Parameters import Node, Parameters
from ViewpointEstimationLib.logic.Transforms import rigid, rigidMatrix, setMatrix
from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import Volume, transform_points
from xraypose.io.radiograph import Radiograph
from xraypose.io.result import Result
from xraypose.io.result_files import result_from_json, result_to_json


class Pose:
    def __init__(self, parameters: Parameters, outputs: Outputs, ct: CtInput) -> None:
        self._parameters, self._outputs, self._ct = parameters, outputs, ct
        self._parsed: tuple[str, Result] | None = None

    @property
    def result(self) -> Result | None:
        """What the last estimate or refinement gave. None once its CT, transform or X-ray is deleted."""
        parameters, outputs = self._parameters, self._outputs
        text = parameters.node.GetParameter("result")
        if not (
            text not in ("", "null") and parameters.resultCt and outputs["radiographToCt"] and outputs["xray"]
        ):
            return None
        if self._parsed is None or self._parsed[0] != text:
            self._parsed = text, result_from_json(parameters.result or {})
        return self._parsed[1]

    @property
    def candidates(self) -> list[Camera]:
        """The answer, and then its alternatives."""
        result = self.required()
        return [result.camera, *(other.camera for other in result.alternatives)]

    @property
    def camera(self) -> Camera:
        """The chosen candidate, taken to wherever the transform node now stands."""
        chosen = self.candidates[self._parameters.candidate]
        moved = rigidMatrix(self._outputs["radiographToCt"]) @ flatFromRas(chosen)
        rotation, source = chosen.rotation @ moved[:3, :3].T, transform_points(moved, chosen.source)
        return replace(chosen, rotation=rotation, source=source)

    @property
    def wasMoved(self) -> bool:
        """Whether the pose, or the CT, has moved since the chosen candidate was scored."""
        corners = self._ct.corners(self._parameters.resultCt)
        scored = self.candidates[self._parameters.candidate]
        now = transform_points(self.camera.camera_from_ras, corners)
        then = transform_points(scored.camera_from_ras, np.array(self._parameters.resultCtCorners))
        return bool(np.abs(now - then).max() > SAME_WITHIN_MM)

    @property
    def ct(self) -> Volume:
        return self._ct.estimator(self._parameters.resultCt, hurry=True).ct

    def publish(self, result: Result, radiographNode: Node, radiograph: Radiograph) -> None:
        """Show a result, and stand a copy of its X-ray, with bone bright, on the detector."""
        parameters = self._parameters
        parameters.result = result_to_json(result)
        parameters.resultRadiograph = radiographNode
        pixels = radiograph.pixels.max() - radiograph.pixels if result.inverted else radiograph.pixels
        if radiograph.exposed is not None:
            pixels = np.where(radiograph.exposed, pixels, pixels[radiograph.exposed].min())
        placement = flatFromIjk(result.camera.pixel_spacing)
        setPicture(self._outputs.make("xray"), pixels, placement, self._outputs.make("radiographToCt"))
        self.choose(0)

    def choose(self, candidate: int) -> None:
        """Show one of `candidates`; 0 is the answer."""
        candidates = self.candidates
        if not 0 <= candidate < len(candidates):
            raise InputError(f"there is no pose {candidate}; the poses are 0 to {len(candidates) - 1}")
        self._parameters.candidate = candidate
        node, flatFromCt = self._outputs["radiographToCt"], flatFromRas(candidates[candidate])
        # Where the spacing was fitted with the pose, each candidate has its own.
        self._outputs["xray"].SetSpacing(*candidates[candidate].pixel_spacing, 1)
        setMatrix(node, np.linalg.inv(flatFromCt))
        node.SetCenterOfTransformation(transform_points(flatFromCt, self.ct.centre).tolist())

    def nudge(self, shift: tuple[float, ...] = (0, 0, 0), turn: tuple[float, ...] = (0, 0, 0)) -> None:
        """Move the CT's shadow: `shift` in mm, `turn` in degrees about the CT's middle.

        The axes are the image's as it is shown: x to the right, y down, and z away from the source.
        """
        camera = self.camera
        rasFromShown = camera.rotation.T * [-1 if camera.mirrored else 1, 1, 1]
        rotation = rasFromShown @ Rotation.from_rotvec(turn, degrees=True).as_matrix() @ rasFromShown.T
        centre = self.ct.centre
        ctMotion = rigid(rotation, centre - rotation @ centre + rasFromShown @ shift)
        setMatrix(self._outputs["radiographToCt"], np.linalg.inv(flatFromRas(camera) @ ctMotion))

    def required(self) -> Result:
        """`result`, or a refusal."""
        if (result := self.result) is None:
            raise InputError("estimate a viewpoint first")
        return result
