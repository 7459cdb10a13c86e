"""Asking the core for poses, of the whole CT or of each bone, and keeping what it answers."""

from collections.abc import Callable, Sequence
from functools import partial

from ViewpointEstimationLib.logic.Classifiers import Classifiers
from ViewpointEstimationLib.logic.CtInput import CtInput
from ViewpointEstimationLib.logic.Parameters import Node, Parameters
from ViewpointEstimationLib.logic.RadiographInput import RadiographInput
from ViewpointEstimationLib.logic.RadiographSource import browserOf, showFrame
from ViewpointEstimationLib.logic.Regions import Regions
from ViewpointEstimationLib.logic.Runs import Runs, unlessRefused
from ViewpointEstimationLib.logic.Solution import WHOLE_CT, Image, Solution
from xraypose.errors import InputError
from xraypose.estimate.bones import with_shares
from xraypose.estimate.cohort.camera_inputs import with_guesses
from xraypose.estimate.estimator import Estimator
from xraypose.estimate.tracker import Tracker
from xraypose.geometry.camera import Camera
from xraypose.io.radiograph import Radiograph
from xraypose.io.result import Result
from xraypose.threads import Progress, part_of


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
        for browser in filter(None, map(browserOf, [self._node, *radiographs.calibratedNodes])):
            browser.SetPlaybackActive(False)
        self._whole = ct.estimator(self._ctNode, progress)
        self._bones = self._region and regions.estimator(self._whole.ct, self._region, progress)
        # As they were read, since the CT and the region may be changed during the solve.
        self._basis = solution.basis.of(self._ctNode, [], self._region)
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
            estimator, views = self._estimators[shown], self._solution.views
            if len(views) == 1:
                results = [solve(estimator, radiograph, self._progress)]
            else:
                tracker = estimator.tracker(self._cameras(views))
                alone = solve(estimator, radiograph, part_of(self._progress, 0, 0.4))
                tracker.restart(views.index(self._node), alone)
                showFrame(views, self._solution.frame)
                images = self._moment({shown: tracker}, views, part_of(self._progress, 0.4, 1))
                results = [image.results[shown] for image in images]
            self._select()
            self._solution.amend(results)
        else:
            byBone = {
                bone: solve(estimator, radiograph, report)
                for bone, estimator, report in with_shares(self._estimators, self._progress)
            }
            self._keep([Image(byBone, fingerprint)], [self._node])

    def together(self, runs: Runs, views: Sequence[Node]) -> None:
        self._node = self._node if self._node in views else views[0]
        runs.stepWith(self._node, views)
        self._keep(self._moment(self._trackers(views), views, self._progress), views)

    def track(self, runs: Runs, views: Sequence[Node]) -> None:
        """Of one run, or of several that have cameras. The selected X-ray is one of them."""
        count, selected = runs.sharedFrameCount(views), views.index(self._node)
        views = [runs.asSequence(view, self._progress) for view in views]
        self._node = self._parameters.radiograph = views[selected]
        trackers, images, solved = self._trackers(views), list[Image](), []
        for frame in range(count):

            def report(done: float, _: str, frame: int = frame) -> None:
                self._progress((frame + done) / count, f"Frame {frame + 1} of {count}")
                if any(view.GetScene() is None or runs.frameCount(view) != count for view in views):
                    raise InputError("the run was changed while it was being tracked")

            report(0, "")
            showFrame(views, frame)
            if all(unlessRefused(partial(self._radiographs.radiograph, view)) for view in views):
                images += self._moment(trackers, views, report)
                solved.append(frame)
            else:
                images += [Image({}, 0)] * len(views)
        if not solved:
            raise InputError("every frame of the run is blank")
        showFrame(views, solved[0])
        self._keep(images, views, isRun=True)

    def _cameras(self, views: Sequence[Node]) -> list[Camera]:
        """None for a lone X-ray that has no camera."""
        if len(views) == 1 and views[0] not in self._radiographs.calibratedNodes:
            return []
        return [self._radiographs.calibration(view) for view in views]

    def _trackers(self, views: Sequence[Node]) -> dict[str, Tracker]:
        return {bone: each.tracker(self._cameras(views)) for bone, each in self._estimators.items()}

    def _moment(self, trackers: dict[str, Tracker], views: Sequence[Node], progress: Progress) -> list[Image]:
        """What the views now show, solved together."""
        radiographs, fingerprints = zip(*map(self._read, views), strict=True)
        images = [Image({}, fingerprint) for fingerprint in fingerprints]
        for bone, tracker, report in with_shares(trackers, progress):
            for view, image, result in zip(views, images, tracker.follow(radiographs, report), strict=True):
                image.results[bone] = with_guesses(result, self._radiographs.guessed(view))
        return images

    def _read(self, node: Node) -> tuple[Radiograph, int]:
        return self._radiographs.radiograph(node), self._radiographs.fingerprint(node)

    def _select(self) -> None:
        parameters = self._parameters
        parameters.live, parameters.ct, parameters.radiograph = False, self._ctNode, self._node

    def _keep(self, images: Sequence[Image], views: Sequence[Node], isRun: bool = False) -> None:
        self._select()
        basis = self._solution.basis.of(self._ctNode, views, self._region) | self._basis
        self._solution.keep(images, self._ctNode, self._whole.ct, views, self._region, basis, isRun)
