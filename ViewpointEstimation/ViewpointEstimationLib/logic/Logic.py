"""Everything the module can do, for the panel and for scripts alike."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import slicer

from ViewpointEstimationLib.logic.CtInput import CtInput, addCt
from ViewpointEstimationLib.logic.Display import Display
from ViewpointEstimationLib.logic.HandOver import registrationInputs
from ViewpointEstimationLib.logic.LiveDrr import LiveDrr
from ViewpointEstimationLib.logic.Outputs import Outputs
from ViewpointEstimationLib.logic.Parameters import Node, Parameters
from ViewpointEstimationLib.logic.Pose import Pose
from ViewpointEstimationLib.logic.PoseNodes import PoseNodes
from ViewpointEstimationLib.logic.RadiographInput import RadiographInput
from ViewpointEstimationLib.logic.Watcher import Watcher, sceneIsSettled
from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.io.ct import read_ct
from xraypose.io.radiograph_file import read_radiograph
from xraypose.io.result import Result
from xraypose.io.result_names import without_suffix
from xraypose.sample import sample_pair
from xraypose.threads import Progress, ignore_progress, run_with_progress


class Logic:
    """Bad input raises `xraypose.InputError`. A `progress` callback may pump Qt's events, and cancels by
    raising; `CancelledError` is also raised if an input is deleted meanwhile, or `cancel` is called.
    """

    def __init__(self) -> None:
        self.parameters = parameters = Parameters()
        self.outputs = outputs = Outputs(parameters)
        self.radiographs = RadiographInput(parameters, outputs)
        self._ct = CtInput(outputs)
        self.live = LiveDrr(parameters, outputs, self._ct, self.radiographs)
        self.pose = Pose(parameters, outputs, self._ct)
        self._poseNodes = PoseNodes(parameters, outputs, self._ct, self.pose)
        self.display = Display(parameters, outputs, self._ct, self.radiographs, self.pose)
        self._watcher: Watcher | None = None
        self._requestDraw: Callable[[], None] | None = None
        self.isBusy = self._isDrawing = self._isCancelled = False

    @property
    def radiographHasChanged(self) -> bool:
        """Whether the result is of another frame, other pixels or other geometry than are now selected."""
        return self.radiographs.fingerprint(self.parameters.radiograph) != self.parameters.resultFingerprint

    def loadCt(self, path: str | Path, progress: Progress = ignore_progress) -> Node:
        """Read a file or a DICOM folder as the command line does, and select it."""
        with self._running(progress) as report:
            self.parameters.ct = addCt(read_ct(path, report), without_suffix(Path(path).name))
        return self.parameters.ct

    def loadRadiograph(self, path: str | Path, frame: int | None = None) -> Node:
        radiograph = read_radiograph(path, frame)
        self.parameters.radiograph = self.radiographs.add(radiograph, without_suffix(Path(path).name))
        return self.parameters.radiograph

    def loadSample(self, progress: Progress = ignore_progress) -> Camera:
        """Add and select the shipped chest CT and an X-ray of it. Returns the true pose."""
        with self._running(progress) as report:
            ct, radiograph, truth = run_with_progress(
                lambda _: sample_pair(), lambda done, _: report(done, "Simulating the sample X-ray")
            )
            self.parameters.ct = addCt(ct, "Sample CT")
            self.parameters.radiograph = self.radiographs.add(radiograph, "Sample X-ray")
        return truth

    def selectObviousInputs(self) -> None:
        """Fill an empty selection, if just one of the user's volumes has the shape for it."""
        volumes = [
            node
            for node in slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
            if node.GetImageData() and not (node.IsA("vtkMRMLLabelMapVolumeNode") or node in self.outputs)
        ]
        for role, isFlat in (("ct", False), ("radiograph", True)):
            fitting = [node for node in volumes if (self.radiographs.frameCount(node) == 1) == isFlat]
            if getattr(self.parameters, role) is None and len(fitting) == 1:
                setattr(self.parameters, role, fitting[0])

    def estimate(
        self, ct: Node = None, radiograph: Node = None, progress: Progress = ignore_progress
    ) -> Result:
        """Find the pose, and put it in the output nodes. By default the selected nodes are used."""
        self.parameters.ct = ct or self.parameters.ct
        self.parameters.radiograph = radiograph or self.parameters.radiograph
        return self._solve(None, progress)

    def refine(self, start: Camera | None = None, progress: Progress = ignore_progress) -> Result:
        """Improve a nearby pose of the selected pair: by default, where the transform node now stands."""
        return self._solve(start or self.pose.camera, progress)

    def startLive(self, ct: Node = None, progress: Progress = ignore_progress) -> None:
        """Draw the live DRR. It follows the C-arm at each later `draw`."""
        self.parameters.ct = ct = ct or self.parameters.ct
        with self._running(progress, ct) as report:
            self._ct.estimator(ct, report)
            self.live.prepare()
            self.parameters.live = True
        self.draw()

    def stopLive(self) -> None:
        self.parameters.live = False
        self.draw()

    def registrationInputs(self) -> dict[str, Any]:
        """Make the fixed and moving volumes, and return the parameters of General Registration (BRAINS)."""
        return registrationInputs(self.parameters, self.outputs, self._ct, self.pose)

    def draw(self, coarse: bool = False) -> None:
        """Bring the output nodes and the views up to date. That costs little if they already are."""
        if self.isBusy or self._isDrawing or not sceneIsSettled():
            return
        self._isDrawing = True
        try:
            self._ct.forgetIfDeleted()
            self.live.draw(coarse)
            self._poseNodes.draw(coarse, withPictures=self.display.showsResult)
            self.display.draw(coarse)
        finally:
            self._isDrawing = False

    def watch(self, requestDraw: Callable[[], None]) -> None:
        """Call `requestDraw` whenever the scene changes, until `close`.

        It must put `draw` off until the event is over: Slicer sends events while nodes are half made.
        """
        self._requestDraw = requestDraw
        if self._watcher is None:
            self._watcher = Watcher(self.parameters, self.outputs, self._onChange, self.display.followImages)

    def cancel(self) -> None:
        self._isCancelled = True

    def close(self) -> None:
        """Cancel any work, remove every observer, and give back the memory."""
        self.cancel()
        if self._watcher:
            self._watcher.stop()
        self._watcher = self._requestDraw = None
        for part in (self.live, self._poseNodes, self.display):
            part.release()
        self._ct.forget()

    def _onChange(self) -> None:
        if self._requestDraw and not (self.isBusy or self._isDrawing):
            self._requestDraw()

    def _solve(self, start: Camera | None, progress: Progress) -> Result:
        ctNode, radiographNode = self.parameters.ct, self.parameters.radiograph
        if ctNode is not None and ctNode is radiographNode:
            raise InputError("the CT and the X-ray are the same volume")
        with self._running(progress, ctNode, radiographNode) as report:
            estimator = self._ct.estimator(ctNode, report)
            radiograph = self.radiographs.radiograph(radiographNode)
            fingerprint = self.radiographs.fingerprint(radiographNode)
            if start is None:
                result = estimator.estimate(radiograph, report)
            else:
                mirrored = start.mirrored if radiograph.mirrored is None else radiograph.mirrored
                result = estimator.refine(radiograph, start.with_mirror(mirrored), report)
            self.parameters.live = False
            self.parameters.ct, self.parameters.radiograph = ctNode, radiographNode
            self.parameters.resultFingerprint = fingerprint
            self.pose.publish(result, ctNode, radiographNode, radiograph)
            self._poseNodes.release()  # so that an output which was deleted comes back
        self.draw()
        return result

    @contextmanager
    def _running(self, progress: Progress, *inputs: Node) -> Iterator[Progress]:
        """Holds back drawing. Anything can happen to the scene inside `progress`, so each call is checked."""
        if self.isBusy:
            raise InputError("wait for the work in hand to end, or cancel it")

        def report(done: float, step: str) -> None:
            progress(done, step)
            if self._isCancelled or any(node is not None and node.GetScene() is None for node in inputs):
                raise CancelledError

        self.isBusy, self._isCancelled = True, False
        try:
            yield report
        finally:
            self.isBusy = False
            self._onChange()
