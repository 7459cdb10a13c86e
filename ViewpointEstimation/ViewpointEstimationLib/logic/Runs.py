"""Fluoroscopy runs as Slicer's sequences: their frames in, and a transform for each frame out."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import slicer

from ViewpointEstimationLib.logic.Images import flatFromIjk, flatFromRas
from ViewpointEstimationLib.logic.Outputs import Outputs, addNode
from ViewpointEstimationLib.logic.Parameters import Node
from ViewpointEstimationLib.logic.RadiographInput import RadiographInput
from ViewpointEstimationLib.logic.Tables import fillTable
from ViewpointEstimationLib.logic.Transforms import setMatrix
from xraypose.errors import InputError
from xraypose.io.files import blaming
from xraypose.io.radiograph import Radiograph
from xraypose.io.radiograph_file import RadiographFile, read_radiograph
from xraypose.io.result import Result
from xraypose.io.xray_search import by_number, xrays_among
from xraypose.threads import Progress

Frame = Callable[[], Radiograph]


def browserOf(node: Node) -> Node:
    """The sequence browser that plays this node, if there is one."""
    browsers = slicer.util.getNodesByClass("vtkMRMLSequenceBrowserNode") if node else []
    return next((browser for browser in browsers if browser.GetSequenceNode(node)), None)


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
        firstIndex, first, images = 0, None, []
        for index, frame in enumerate(frames):
            progress(index / len(frames), "Reading the frames")
            radiograph = unlessRefused(frame)
            if radiograph and not first:
                firstIndex, first = index, radiograph
            if radiograph and first and radiograph.image_size != first.image_size:
                raise InputError(f"{name}: frame {index} is not the size of frame {firstIndex}")
            images.append(_compact(radiograph.pixels) if radiograph else None)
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
        _play(browser, sequence, proxy)
        browser.SetSelectedItemNumber(firstIndex)
        return proxy

    def asSequence(self, node: Node, progress: Progress) -> Node:
        """The node if it is a sequence's proxy, or else the proxy of a new sequence of its slices."""
        if self.frameCount(node) < 2:
            raise InputError("choose an X-ray that has several frames first")
        if browserOf(node):
            return node
        frames = [
            partial(self._radiographs.radiograph, node, frame) for frame in range(self.frameCount(node))
        ]
        return self.add(frames, f"{node.GetName()} run", progress)

    def frames(self, proxy: Node) -> Iterator[tuple[int, Radiograph]]:
        """Steps the browser through the frames that can be read, and yields each with its number."""
        browser = browserOf(proxy)
        if browser.GetSequenceNode(proxy) is not browser.GetMasterSequenceNode():
            raise InputError("the X-ray's sequence must be the master sequence of its browser")
        for index in range(self.frameCount(proxy)):
            browser.SetSelectedItemNumber(index)
            if radiograph := unlessRefused(partial(self._radiographs.radiograph, proxy)):
                yield index, radiograph

    def publish(self, proxy: Node, frames: Sequence[Mapping[str, Result]]) -> None:
        """For each bone, a sequence of transforms that the run's browser plays; and a table of verdicts."""
        browser = browserOf(proxy)
        master, transform = browser.GetMasterSequenceNode(), slicer.vtkMRMLLinearTransformNode()
        bones = {bone or "CT": bone for results in frames for bone in results}
        for old in self._outputs.family("trackedSequence").values():
            for each in slicer.util.getNodesByClass("vtkMRMLSequenceBrowserNode"):
                if each.IsSynchronizedSequenceNode(old):
                    each.RemoveSynchronizedSequenceNode(old.GetID())
        proxies = self._outputs.makeFamily("tracked", bones)
        for name, sequence in self._outputs.makeFamily("trackedSequence", bones).items():
            sequence.RemoveAllDataNodes()
            sequence.SetIndexName(master.GetIndexName())
            sequence.SetIndexUnit(master.GetIndexUnit())
            sequence.SetIndexType(master.GetIndexType())
            for index, result in _ofBone(frames, bones[name]):
                setMatrix(transform, flatFromRas(result.camera))
                sequence.SetDataNodeAtValue(transform, master.GetNthIndexValue(index))
            _play(browser, sequence, proxies[name])
        rows = [
            {"Frame": index, "Bone": name, "Verdict": result.verdict, "Confidence": result.confidence}
            | dict(zip(("LAO", "Cranial", "Roll"), result.camera.c_arm_angles, strict=True))
            for name, bone in bones.items()
            for index, result in _ofBone(frames, bone)
        ]
        fillTable(self._outputs.make("frames"), rows)


def _ofBone(frames: Iterable[Mapping[str, Result]], bone: str) -> list[tuple[int, Result]]:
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
