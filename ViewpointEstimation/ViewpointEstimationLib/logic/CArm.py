"""The virtual C-arm from which the live DRR is taken."""

import numpy as np

from ViewpointEstimationLib.logic.CameraNodes import aim, focusFrame
from ViewpointEstimationLib.logic.Layout import viewCamera
from ViewpointEstimationLib.logic.Outputs import Outputs
from ViewpointEstimationLib.logic.Parameters import Parameters
from ViewpointEstimationLib.logic.Transforms import rigid, rigidMatrix, setMatrix
from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.rotations import CArmAngles, named_view, rotation_from_c_arm
from xraypose.geometry.volume import Volume

_SAME_WITHIN = 1e-6


class CArm:
    """Its transform node has the isocentre as its origin, and the axes of xraypose's camera frame."""

    def __init__(self, parameters: Parameters, outputs: Outputs) -> None:
        self._parameters, self._outputs = parameters, outputs
        self._lastView: np.ndarray | None = None
        self._lastAngles = CArmAngles(0.0)

    @property
    def rasFromArm(self) -> np.ndarray:
        if self._outputs["cArm"] is None:
            raise InputError("start the live DRR first")
        return rigidMatrix(self._outputs["cArm"])

    @property
    def camera(self) -> Camera:
        parameters, rasFromArm = self._parameters, self.rasFromArm
        side, spacing = parameters.livePixels, parameters.detectorSide / parameters.livePixels
        return Camera.from_pose(
            rasFromArm[:3, :3].T,
            rasFromArm[:3, 3] - parameters.sod * rasFromArm[:3, 2],
            sdd=parameters.sdd,
            image_size=(side, side),
            pixel_spacing=(spacing, spacing),
        )

    @property
    def angles(self) -> CArmAngles:
        """As they were last set, if they still hold: along the body's axis, several give one pose."""
        turn = self.rasFromArm[:3, :3].T
        if np.allclose(rotation_from_c_arm(self._lastAngles).as_matrix(), turn, 0, _SAME_WITHIN):
            return self._lastAngles
        return self.camera.c_arm_angles

    def centreOn(self, ct: Volume) -> None:
        """An AP view, with a detector just wide enough for the CT's middle."""
        parameters = self._parameters
        parameters.detectorSide = round(np.ptp(ct.corners, axis=0).max() * parameters.sdd / parameters.sod)
        self._place(named_view("AP"), ct.centre)

    def setAngles(self, primary: float, secondary: float = 0.0, roll: float = 0.0) -> None:
        """In degrees: LAO and cranial are positive."""
        self._place(CArmAngles(primary, secondary, roll), self.rasFromArm[:3, 3])

    def setAngle(self, name: str, degrees: float) -> None:
        """Change "primary", "secondary" or "roll", and keep the other two."""
        self.setAngles(*self.angles._replace(**{name: degrees}))

    def setView(self, name: str) -> None:
        self.setAngles(*named_view(name))

    def followViewCamera(self, follows: bool) -> None:
        """Keep the 3D view's camera at the source: whichever of the two has moved takes the other along."""
        node = viewCamera()
        if not follows or node is None:
            self._lastView = None
            return
        rasFromFocus, distance = focusFrame(node)
        view = np.append(rasFromFocus, distance)
        if self._lastView is not None and np.abs(view - self._lastView).max() > _SAME_WITHIN:
            setMatrix(self._outputs["cArm"], rasFromFocus)
            if abs(distance - self._parameters.sod) > _SAME_WITHIN:
                # Zooming moves the source alone. The detector stays where it is, behind the CT.
                self._parameters.sdd = max(self._parameters.sdd - self._parameters.sod, 0) + distance
                self._parameters.sod = distance
        elif np.abs(view - np.append(self.rasFromArm, self._parameters.sod)).max() > _SAME_WITHIN:
            camera = self.camera
            aim(node, camera.source, self.rasFromArm[:3, 3], -camera.rotation[1])
        self._lastView = np.append(*focusFrame(node))

    def _place(self, angles: CArmAngles, isocentre: np.ndarray) -> None:
        self._lastAngles = angles
        setMatrix(self._outputs.make("cArm"), rigid(rotation_from_c_arm(angles).as_matrix().T, isocentre))
