"""Fluoroscopy runs as Slicer's sequences: their frames in, and a transform for each frame out."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import slicer

from ViewpointEstimationLib.logic.Images import flatFromIjk, flatFromRas
from ViewpointEstimationLib.logic.Outputs import Outputs, addNode
from ViewpointEstimationLib.logic.Parameters import Node, Parameters
from ViewpointEstimationLib.logic.RadiographInput import RadiographInput
from ViewpointEstimationLib.logic.RadiographNotes import headerOf
from ViewpointEstimationLib.logic.RadiographSource import browserOf, showFrame
from ViewpointEstimationLib.logic.Tables import fillTable
from ViewpointEstimationLib.logic.Transforms import setMatrix
from xraypose.errors import InputError
from xraypose.geometry.rigs import facing_their_crossing, rig_from_ras
from xraypose.io.files import blaming
from xraypose.io.radiograph import Radiograph
from xraypose.io.radiograph_file import RadiographFile, read_radiograph
from xraypose.io.result import Result
from xraypose.io.xray_search import by_number, xrays_among
from xraypose.threads import Progress

Frame = Callable[[], Radiograph]
Frames = Sequence[Mapping[str, Result]]
"""The results of one view of a run: for each frame, by bone."""


def framesIn(path: Path) -> list[Frame]:
    """Those of a file, or a folder's images in the order of the numbers in their names."""
    if not path.is_dir():
        file = RadiographFile(path)
        return [partial(file.radiograph, frame) for frame in range(file.frame_count)]
    files = xrays_among([path], path)
    if len({file.parent for file in files}) > 1:
        with blaming(path):
            raise InputError("its images lie in several folders; choose the folder of one run")
    files.sort(key=by_number)
    return [partial(read_radiograph, file) for file in files]


def unlessRefused(frame: Frame) -> Radiograph | None:
    """Runs often begin or end with blank frames."""
    try:
        return frame()
    except InputError:
        return None


class Runs:
    def __init__(self, outputs: Outputs, radiographs: RadiographInput) -> None:
        self._outputs, self._radiographs = outputs, radiographs

    def frameCount(self, node: Node) -> int:
        """Of a sequence's proxy, or of a volume that holds a frame in each slice."""
        if browser := browserOf(node):
            return browser.GetSequenceNode(node).GetNumberOfDataNodes()
        return self._radiographs.frameCount(node) if node else 0

    def add(self, frames: Sequence[Frame], name: str, progress: Progress) -> Node:
        """A new sequence of the user's own. Returns its proxy. A frame that cannot be read is left black."""
        firstIndex, first, images, headers = 0, None, [], {}
        for index, frame in enumerate(frames):
            progress(index / len(frames), "Reading the frames")
            radiograph = unlessRefused(frame)
            if radiograph and not first:
                firstIndex, first = index, radiograph
            if radiograph and first and radiograph.image_size != first.image_size:
                raise InputError(f"{name}: frame {index} is not the size of frame {firstIndex}")
            images.append(_compact(radiograph.pixels) if radiograph else None)
            if radiograph:
                headers[str(index)] = headerOf(radiograph)
        first = first or frames[0]()  # which says why it is refused
        sequence, volume = addNode("vtkMRMLSequenceNode", f"{name} frames"), slicer.vtkMRMLScalarVolumeNode()
        sequence.SetIndexName("frame")
        sequence.SetIndexUnit("")
        volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(flatFromIjk(first.pixel_spacing or (1, 1))))
        # Slicer saves a sequence as one array, so the frames must share a type.
        kind = np.result_type(*{image.dtype for image in images if image is not None})
        for index in range(len(images)):
            image, images[index] = images[index], None
            image = np.zeros_like(first.pixels) if image is None else image
            slicer.util.updateVolumeFromArray(volume, image.astype(kind)[None])
            sequence.SetDataNodeAtValue(volume, str(index))
        proxy, browser = (
            self._radiographs.add(first, name),
            addNode("vtkMRMLSequenceBrowserNode", f"{name} player"),
        )
        with slicer.util.NodeModify(Parameters().node):
            self._radiographs.rememberFrames(proxy, headers)
        _play(browser, sequence, proxy)
        browser.SetSelectedItemNumber(firstIndex)
        return proxy

    def sharedFrameCount(self, views: Sequence[Node]) -> int:
        """Refuses views that cannot be stepped through together."""
        counts = {view: self.frameCount(view) for view in views}
        if max(counts.values()) < 2:
            raise InputError("choose an X-ray that has several frames first")
        if len(set(counts.values())) > 1:
            each = ", ".join(f"{view.GetName()} has {count}" for view, count in counts.items())
            raise InputError(f"X-rays with cameras are tracked together and need as many frames, but {each}")
        for view in views:
            if (browser := browserOf(view)) and not _keepsStep(browser.GetSequenceNode(view), browser):
                raise InputError(f"{view.GetName()}: make its sequence the master sequence of its browser")
        return counts[views[0]]

    def stepWith(self, leader: Node, views: Sequence[Node]) -> None:
        """Runs as long as the leader's are of the same moments, so they go to its frame."""
        count, browser = self.frameCount(leader), browserOf(leader)
        frame = browser.GetSelectedItemNumber() if browser else self._radiographs.frame(leader)
        for view in (view for view in views if self.frameCount(view) == count > 1):
            if browserOf(view):
                showFrame([view], frame)
            else:
                self._radiographs.setFrame(view, frame)

    def asSequence(self, node: Node, progress: Progress) -> Node:
        """The node if it is a sequence's proxy, or else the proxy of a new sequence of its slices."""
        if browserOf(node):
            return node
        frames = [
            partial(self._radiographs.radiograph, node, frame) for frame in range(self.frameCount(node))
        ]
        proxy = self.add(frames, f"{node.GetName()} run", progress)
        self._radiographs.moveCalibration(node, proxy)
        return proxy

    def publish(self, views: Sequence[Node], runs: Sequence[Frames]) -> None:
        """For each view and bone, transforms that the view's browser plays; and a table of verdicts."""
        bones = {bone or "CT": bone for results in runs[0] for bone in results}
        toRadiograph, toCalibration = {}, {}
        for number, (view, frames) in enumerate(zip(views, runs, strict=True), 1):
            for name, bone in bones.items():
                matrices = {index: flatFromRas(result.camera) for index, result in _ofBone(frames, bone)}
                toRadiograph[name + f" in view {number}" * (len(views) > 1)] = browserOf(view), matrices
        if views[0] in self._radiographs.calibratedNodes:
            camera = facing_their_crossing([self._radiographs.calibration(view) for view in views])[0]
            for name, bone in bones.items():
                matrices = {
                    index: rig_from_ras(camera, each.camera) for index, each in _ofBone(runs[0], bone)
                }
                toCalibration[name] = browserOf(views[0]), matrices
        self._publishTransforms("tracked", toRadiograph)
        self._publishTransforms("trackedInRig", toCalibration)
        rows = [
            {"Frame": index, "Bone": name, "Verdict": result.verdict, "Confidence": result.confidence}
            | dict(zip(("LAO", "Cranial", "Roll"), result.camera.c_arm_angles, strict=True))
            for name, bone in bones.items()
            for index, result in _ofBone(runs[0], bone)
        ]
        fillTable(self._outputs.make("frames"), rows)

    def _publishTransforms(self, role: str, played: Mapping[str, tuple[Node, dict[int, np.ndarray]]]) -> None:
        """`played` has, by name, a browser and the matrices of its frames."""
        for old in self._outputs.family(f"{role}Sequence").values():
            for each in slicer.util.getNodesByClass("vtkMRMLSequenceBrowserNode"):
                if each.IsSynchronizedSequenceNode(old):
                    each.RemoveSynchronizedSequenceNode(old.GetID())
        proxies, transform = self._outputs.makeFamily(role, played), slicer.vtkMRMLLinearTransformNode()
        for name, sequence in self._outputs.makeFamily(f"{role}Sequence", played).items():
            browser, matrices = played[name]
            master = browser.GetMasterSequenceNode()
            sequence.RemoveAllDataNodes()
            sequence.SetIndexName(master.GetIndexName())
            sequence.SetIndexUnit(master.GetIndexUnit())
            sequence.SetIndexType(master.GetIndexType())
            for index, matrix in matrices.items():
                setMatrix(transform, matrix)
                sequence.SetDataNodeAtValue(transform, master.GetNthIndexValue(index))
            _play(browser, sequence, proxies[name])


def _keepsStep(sequence: Node, browser: Node) -> bool:
    """Whether the browser's item numbers are also the sequence's."""
    own, masters = (
        [each.GetNthIndexValue(index) for index in range(each.GetNumberOfDataNodes())]
        for each in (sequence, browser.GetMasterSequenceNode())
    )
    return own == masters


def _ofBone(frames: Frames, bone: str) -> list[tuple[int, Result]]:
    return [(index, results[bone]) for index, results in enumerate(frames) if results]


def _play(browser: Node, sequence: Node, proxy: Node) -> None:
    # As one change, or Slicer would make a proxy of its own in between.
    with slicer.util.NodeModify(browser):
        browser.AddProxyNode(proxy, sequence, False)
        browser.SetOverwriteProxyName(sequence, False)
        browser.SetSaveChanges(sequence, False)
    browser.Modified()


def _compact(pixels: np.ndarray) -> np.ndarray:
    """A long run in 32 bits would take gigabytes."""
    tries = (
        pixels.clip(np.iinfo(kind).min, np.iinfo(kind).max).astype(kind) for kind in (np.uint16, np.int16)
    )
    return next((small for small in tries if np.array_equal(small, pixels)), pixels)
