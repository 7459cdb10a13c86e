"""Asking the core for poses, of the whole CT or of each bone, and keeping what it answers."""

from collections.abc import Callable, Iterator, Sequence

from ViewpointEstimationLib.logic.Classifiers import Classifiers
from ViewpointEstimationLib.logic.CtInput import CtInput
from ViewpointEstimationLib.logic.Parameters import Node, Parameters
from ViewpointEstimationLib.logic.RadiographInput import RadiographInput
from ViewpointEstimationLib.logic.Regions import Regions
from ViewpointEstimationLib.logic.Runs import Runs, browserOf
from ViewpointEstimationLib.logic.Solution import WHOLE_CT, Image, Results, Solution
from xraypose.errors import InputError
from xraypose.estimate.bones import with_shares
from xraypose.estimate.estimator import Estimator
from xraypose.io.radiograph import Radiograph
from xraypose.io.result import Result
from xraypose.threads import Progress


class Solver:
    """For one solve. It holds on to the selection, which a script or the user may change meanwhile."""

    def __init__(
        self,
        parameters: Parameters,
        ct: CtInput,
        regions: Regions,
        radiographs: RadiographInput,
        solution: Solution,
        progress: Progress,
    ) -> None:
        self._parameters, self._radiographs = parameters, radiographs
        self._solution, self._progress = solution, progress
        self._ctNode, self._node, self._region = parameters.ct, parameters.radiograph, parameters.region
        if self._ctNode is not None and self._ctNode is self._node:
            raise InputError("the CT and the X-ray are the same volume")
        if browser := browserOf(self._node):
            browser.SetPlaybackActive(False)
        self._whole = ct.estimator(self._ctNode, progress)
        self._bones = self._region and regions.estimator(self._whole.ct, self._region, progress)
        self._estimators: dict[str, Estimator] = (
            self._bones.estimators if self._bones else {WHOLE_CT: self._whole}
        )

    def search(self, classifiers: Classifiers) -> None:
        radiograph, fingerprint = self._read(self._node)
        if self._bones:
            results = self._bones.estimate(radiograph, self._progress)
        elif self._parameters.model:
            classifier = classifiers.classifier
            results = {
                WHOLE_CT: self._whole.estimate(radiograph, self._progress, hints=classifier.hints(radiograph))
            }
            classifiers.publish(classifier.classify(radiograph), self._node, self._whole.ct)
        else:
            results = {WHOLE_CT: self._whole.estimate(radiograph, self._progress)}
        self._keep([Image(results, fingerprint)], [self._node])

    def fromStart(self, solve: Callable[[Estimator, Radiograph, Progress], Result]) -> None:
        """Of the shown bone in the shown frame if the others still hold, and otherwise of every bone."""
        radiograph, fingerprint = self._read(self._node)
        shown = self._parameters.shownBone
        if shown in self._estimators and self._solution.canAmend(self._whole.ct):
            result = solve(self._estimators[shown], radiograph, self._progress)
            self._select()
            self._solution.amend(result)
        else:
            results = {bone: solve(estimator, radiograph, report) for bone, estimator, report in self._each()}
            self._keep([Image(results, fingerprint)], [self._node])

    def together(self, views: Sequence[Node]) -> None:
        radiographs, fingerprints = zip(*map(self._read, views), strict=True)
        cameras = [self._radiographs.calibration(view) for view in views]
        found = {
            bone: estimator.estimate_together(radiographs, cameras, report)
            for bone, estimator, report in self._each()
        }
        images = [
            Image({bone: results[view] for bone, results in found.items()}, fingerprint)
            for view, fingerprint in enumerate(fingerprints)
        ]
        self._node = self._node if self._node in views else views[0]
        self._keep(images, views)

    def track(self, runs: Runs) -> None:
        self._node = proxy = runs.asSequence(self._node, self._progress)
        self._parameters.radiograph = proxy
        count = runs.frameCount(proxy)
        results: list[Results] = [{} for _ in range(count)]
        fingerprints, frame = [0] * count, 0

        def frames() -> Iterator[Radiograph]:
            nonlocal frame
            for frame, radiograph in runs.frames(proxy):
                fingerprints[frame] = self._radiographs.fingerprint(proxy)
                yield radiograph

        for bone, estimator, report in self._each():

            def reportFrame(done: float, _: str, report: Progress = report) -> None:
                report((frame + done) / count, f"Frame {frame + 1} of {count}")
                if runs.frameCount(proxy) != count or proxy.GetScene() is None:
                    raise InputError("the run was changed while it was being tracked")

            for result in estimator.track(frames(), reportFrame):
                results[frame][bone] = result
        if not any(results):
            raise InputError("every frame of the run is blank")
        next(runs.frames(proxy))  # back to the first frame
        self._keep(list(map(Image, results, fingerprints)), [proxy], isRun=True)

    def _each(self) -> Iterator[tuple[str, Estimator, Progress]]:
        return with_shares(self._estimators, self._progress)

    def _read(self, node: Node) -> tuple[Radiograph, int]:
        return self._radiographs.radiograph(node), self._radiographs.fingerprint(node)

    def _select(self) -> None:
        parameters = self._parameters
        parameters.live, parameters.ct, parameters.radiograph = False, self._ctNode, self._node

    def _keep(self, images: Sequence[Image], views: Sequence[Node], isRun: bool = False) -> None:
        self._select()
        self._solution.keep(images, self._ctNode, self._whole.ct, views, self._region, isRun)
