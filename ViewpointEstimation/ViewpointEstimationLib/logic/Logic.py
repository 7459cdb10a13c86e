"""Everything the module can do, for the panel and for scripts alike."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ViewpointEstimationLib.logic.Classifiers import Classifiers, offerModel
from ViewpointEstimationLib.logic.CtInput import CtInput, addCt
from ViewpointEstimationLib.logic.Display import Display
from ViewpointEstimationLib.logic.Export import exportPose
from ViewpointEstimationLib.logic.HandOver import registrationInputs
from ViewpointEstimationLib.logic.LiveDrr import LiveDrr
from ViewpointEstimationLib.logic.Outputs import Outputs, usersVolumes
from ViewpointEstimationLib.logic.Parameters import Node, Parameters
from ViewpointEstimationLib.logic.Points import Points
from ViewpointEstimationLib.logic.Pose import Pose
from ViewpointEstimationLib.logic.PoseNodes import PoseNodes
from ViewpointEstimationLib.logic.RadiographInput import RadiographInput
from ViewpointEstimationLib.logic.Regions import Regions
from ViewpointEstimationLib.logic.Runs import Runs, framesIn
from ViewpointEstimationLib.logic.Solution import Results, Solution
from ViewpointEstimationLib.logic.Solver import Solver
from ViewpointEstimationLib.logic.Watcher import Watcher, sceneIsSettled
from ViewpointEstimationLib.logic.Work import Work
from xraypose.errors import InputError
from xraypose.estimate.estimator import Estimator
from xraypose.estimate.export import Exported
from xraypose.geometry.camera import Camera
from xraypose.io.camera_files import read_camera
from xraypose.io.classification import Classification
from xraypose.io.ct import read_ct
from xraypose.io.files import blaming
from xraypose.io.radiograph import Radiograph
from xraypose.io.radiograph_file import read_radiograph
from xraypose.io.result import Result
from xraypose.io.result_names import without_suffix
from xraypose.sample import sample_pair
from xraypose.threads import Progress, ignore_progress, run_with_progress


class Logic(Work):
    """With `parameters.region` set, every way of finding a pose finds one for each of its bones."""

    def __init__(self) -> None:
        super().__init__()
        self.parameters = parameters = Parameters()
        self.outputs = outputs = Outputs(parameters)
        self.radiographs = radiographs = RadiographInput(parameters, outputs)
        self._ct, self.regions, self.runs = CtInput(outputs), Regions(outputs), Runs(outputs, radiographs)
        self.classifiers = Classifiers(parameters, outputs, radiographs)
        self.points = Points(parameters, outputs, radiographs)
        self.live = LiveDrr(parameters, outputs, self._ct, radiographs)
        self.pose = Pose(parameters, outputs, self._ct)
        self.solution = Solution(parameters, outputs, radiographs, self.pose)
        self._poseNodes = PoseNodes(parameters, outputs, self._ct, self.regions, self.pose)
        self.display = Display(parameters, outputs, self._ct, radiographs, self.pose, self.classifiers)
        self._watcher: Watcher | None = None
        self._requestDraw: Callable[[], None] | None = None
        self._isDrawing = False

    @property
    def radiographHasChanged(self) -> bool:
        """Whether the result is of another frame, other pixels or other geometry than are now selected."""
        node = self.parameters.radiograph
        mirrorFits = self.radiographs.radiograph(node).mirrored in (None, self.pose.required().mirrored)
        return not mirrorFits or self.radiographs.fingerprint(node) != self.parameters.resultFingerprint

    @property
    def doubt(self) -> str:
        """Why the result's verdict does not hold for the pose that is shown; empty if it does."""
        if self.pose.wasMoved:
            return "Moved since it was estimated, so there is no verdict. Press Refine."
        if self.parameters.radiograph is not None and self.radiographHasChanged:
            return "The X-ray or its geometry has changed. Estimate again, or Refine."
        if changed := self.solution.changedInput:
            advice = "Track the run again." if self.parameters.resultIsRun else "Estimate again, or Refine."
            return f"{changed} has changed. {advice}"
        return "This is one of the other poses, not the answer." if self.parameters.candidate else ""

    def loadCt(
        self,
        path: str | Path,
        progress: Progress = ignore_progress,
        *,
        series: int | None = None,
        voxelSize: Sequence[float] | None = None,
    ) -> Node:
        """Read a file or a DICOM folder as the command line does, and select it. A TIFF needs `voxelSize`."""
        with self._running(progress) as report:
            ct = read_ct(path, report, series=series, voxel_size=voxelSize)
            self.parameters.ct = addCt(ct, without_suffix(Path(path).name))
        return self.parameters.ct

    def loadRun(self, path: str | Path, progress: Progress = ignore_progress) -> Node:
        """Read a file of several frames, or a folder of frames, as a sequence, and select its proxy."""
        with self._running(progress) as report:
            name = without_suffix(Path(path).name)
            self.parameters.radiograph = self.runs.add(framesIn(Path(path)), name, report)
        return self.parameters.radiograph

    def loadModel(self, path: str | Path) -> None:
        self.parameters.model = offerModel(Path(path))

    def readCamera(self, path: str | Path) -> Camera:
        """A camera for the selected X-ray, from a result or any format that `export` writes."""
        detector = self.radiographs.radiograph(self.parameters.radiograph).unposed_camera()
        ct = self.parameters.ct and self._ct.estimator(self.parameters.ct).ct
        return read_camera(path, detector=detector, ct=ct)

    def loadCalibration(self, path: str | Path) -> None:
        """Make the selected X-ray one of the views for `estimateTogether`."""
        camera = self.readCamera(path)
        with blaming(path):
            self.radiographs.calibrate(self.parameters.radiograph, camera)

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
        volumes = usersVolumes(self.outputs)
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
        with self._solving(progress) as solver:
            solver.search(self.classifiers)
        return self.pose.required()

    def classify(self) -> Classification:
        """The selected X-ray's viewpoint by `parameters.model` alone. It needs no CT."""
        parameters = self.parameters
        found = self.classifiers.classifier.classify(self.radiographs.radiograph(parameters.radiograph))
        self.classifiers.publish(
            found, parameters.radiograph, parameters.ct and self._ct.estimator(parameters.ct).ct
        )
        self.draw()
        return found

    def refine(self, start: Camera | None = None, progress: Progress = ignore_progress) -> Result:
        """Improve a nearby pose of the selected pair: by default, where the transform node now stands."""
        camera = start or self.pose.camera
        return self._fromStart(
            lambda estimator, xray, report: estimator.refine(xray, camera, report), progress
        )

    def estimateFromPoints(
        self, xrayPoints: Node = None, ctPoints: Node = None, progress: Progress = ignore_progress
    ) -> Result:
        """Start from two markups nodes whose points match in order; by default, those of `points.place`."""
        if xrayPoints is None and self.parameters.markedRadiograph not in (None, self.parameters.radiograph):
            raise InputError("the points were marked on another X-ray; press Mark the X-ray and move them")
        lists = xrayPoints or self.outputs["xrayPoints"], ctPoints or self.outputs["ctPoints"]

        def solve(estimator: Estimator, radiograph: Radiograph, report: Progress) -> Result:
            return estimator.estimate_from_points(radiograph, *self.points.matches(*lists), report)

        return self._fromStart(solve, progress)

    def estimateTogether(self, progress: Progress = ignore_progress) -> list[Results]:
        """One pose for all the X-rays that have a calibration. Returns each one's results, by bone."""
        if len(views := self.radiographs.calibratedNodes) < 2:
            raise InputError("give two or more X-rays their cameras first")
        with self._solving(progress, *views) as solver:
            solver.together(self.runs, views)
        return [self.solution.results(view) for view in range(len(views))]

    def track(self, progress: Progress = ignore_progress) -> list[Results]:
        """Follow the pose through the selected run. Returns each of its frames' results, by bone.

        If it has a calibration, it is tracked together with all the other X-rays that have one.
        """
        selected, rig = self.parameters.radiograph, self.radiographs.calibratedNodes
        views = rig if selected in rig else [selected]
        with self._solving(progress, *views) as solver:
            solver.track(self.runs, views)
            self._publishRun()
        return self.solution.frames(views.index(selected))

    def export(self, to: str, folder: str | Path, progress: Progress = ignore_progress) -> Exported:
        """Write the pose that is shown, in one of `xraypose.estimate.export.FORMATS`."""
        with self._running(progress) as report:
            verdict = self.pose.required().verdict
            self._ct.estimator(self.parameters.resultCt, report)  # a script may have changed it since `draw`
            doubt = self.doubt or (verdict != "reliable") * f"The verdict is {verdict}."
            paths, notes = exportPose(self.pose, self.outputs, to, Path(folder), report)
        return Exported(paths, [doubt, *notes] if doubt else notes)

    def startLive(self, ct: Node = None, progress: Progress = ignore_progress) -> None:
        """Draw the live DRR. It follows the C-arm at each later `draw`."""
        self.parameters.ct = ct = ct or self.parameters.ct
        with self._running(progress, ct) as report:
            self._ct.estimator(ct, report)
            self.live.prepare()
            self.points.hide()
            self.parameters.live = True
        self.draw()

    def stopLive(self) -> None:
        self.parameters.live = False
        self.draw()

    def registrationInputs(self) -> dict[str, Any]:
        """Make the fixed and moving volumes, and return the parameters of General Registration (BRAINS)."""
        if self.parameters.radiograph is not None and self.radiographHasChanged:
            raise InputError("the X-ray or its geometry has changed; estimate again, or Refine")
        return registrationInputs(
            self.parameters, self.outputs, self._poseNodes.renderer(hurry=False), self.pose
        )

    def draw(self, coarse: bool = False) -> None:
        """Bring the output nodes and the views up to date. That costs little if they already are."""
        if self.isBusy or self._isDrawing or not sceneIsSettled():
            return
        self._isDrawing = True
        try:
            self._ct.forgetIfDeleted()
            if self.parameters.resultCt is None:
                self.regions.forget()
            self.solution.followSelection()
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

    def close(self) -> None:
        """Cancel any work, remove every observer, and give back the memory."""
        self.cancel()
        if self._watcher:
            self._watcher.stop()
        self._watcher = self._requestDraw = None
        for part in (self.live, self._poseNodes, self.display, self.classifiers):
            part.release()
        self._ct.forget()
        self.regions.forget()

    def _onChange(self) -> None:
        if self._requestDraw and not (self.isBusy or self._isDrawing):
            self._requestDraw()

    def _fromStart(
        self, solve: Callable[[Estimator, Radiograph, Progress], Result], progress: Progress
    ) -> Result:
        solution, parameters = self.solution, self.parameters
        isOfTheRun = parameters.resultIsRun and self.pose.result and parameters.radiograph in solution.views
        if isOfTheRun and solution.changedInput:
            raise InputError(f"{solution.changedInput} has changed for every frame, so track the run again")
        with self._solving(progress) as solver:
            solver.fromStart(solve)
            if self.parameters.resultIsRun:
                self._publishRun()
        return self.pose.required()

    def _publishRun(self) -> None:
        views = self.solution.views
        self.runs.publish(views, [self.solution.frames(view) for view in range(len(views))])

    @contextmanager
    def _solving(self, progress: Progress, *inputs: Node) -> Iterator[Solver]:
        parameters = self.parameters
        with self._running(
            progress, parameters.ct, parameters.radiograph, parameters.region, *inputs
        ) as report:
            yield Solver(parameters, self._ct, self.regions, self.radiographs, self.solution, report)
            self.points.hide()
            self._poseNodes.release()  # so that an output which was deleted comes back
        self.draw()
