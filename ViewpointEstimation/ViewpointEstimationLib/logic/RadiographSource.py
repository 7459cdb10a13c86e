"""The file that a radiograph node was loaded from. It holds the header, which Slicer does not keep."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import slicer

from ViewpointEstimationLib.logic.Parameters import Node
from xraypose.errors import InputError
from xraypose.io.dicom_file import DicomFile, is_dicom
from xraypose.io.dicom_header import header_geometry
from xraypose.io.files import blaming, reading
from xraypose.io.pictures import is_picture
from xraypose.io.radiograph import Radiograph
from xraypose.io.radiograph_file import RadiographFile
from xraypose.io.volume_files import itk_name

_COMPARED_PIXELS_ACROSS = 700
# Two decoders of a lossy file differ by a grey level or two.
_SAME_WITHIN = 0.02


def browserOf(node: Node) -> Node:
    """The sequence browser that plays this node, if there is one."""
    browsers = slicer.util.getNodesByClass("vtkMRMLSequenceBrowserNode") if node else []
    return next((browser for browser in browsers if browser.GetSequenceNode(node)), None)


def showFrame(views: Iterable[Node], frame: int) -> None:
    for browser in filter(None, map(browserOf, views)):
        browser.SetSelectedItemNumber(frame)


def sequenceFrame(node: Node) -> tuple[Node, int] | None:
    """If the node is a sequence's proxy, the node in the sequence that it shows, and the number of that."""
    if browser := browserOf(node):
        sequence, frame = browser.GetSequenceNode(node), browser.GetSelectedItemNumber()
        if 0 <= frame < sequence.GetNumberOfDataNodes():
            return sequence.GetNthDataNode(frame), frame
    return None


def frameKey(node: Node) -> str:
    """For the frame that a proxy shows, a word that stays when other frames are removed; else empty."""
    shown = sequenceFrame(node)
    return browserOf(node).GetSequenceNode(node).GetNthIndexValue(shown[1]) if shown else ""


def sourceFile(node: Node) -> Path | None:
    """The DICOM or picture file, if it is still there. The DICOM module knows it by its instance UID."""
    shown = sequenceFrame(node)
    uids = (shown[0] if shown else node).GetAttribute("DICOM.instanceUIDs")
    database, storage = getattr(slicer, "dicomDatabase", None), node.GetStorageNode()
    names = [
        uids and database and database.fileForInstance(uids.split()[0]),
        storage and storage.GetFileName(),
    ]
    for path in (Path(name) for name in names if name):
        try:
            with blaming(path):
                if is_dicom(path) or is_picture(path):
                    return path
        except InputError:
            continue
    return None


def radiographInFile(path: Path, frame: int, shown: np.ndarray) -> Radiograph | None:
    """The file as the command line reads it; None if that is refused.

    If only Slicer can decode a DICOM file, the pixels that it shows are given the file's geometry.
    """
    try:
        file = RadiographFile(path)
        frame = frame if file.frame_count > 1 else 0  # a sequence may have a file for each frame
        with suppress(InputError):
            return file.radiograph(frame)
        with reading(path):
            return (
                Radiograph(shown, **header_geometry(DicomFile(path).header, frame))
                if is_dicom(path)
                else None
            )
    except InputError:
        return None


def spacingWasSetByHand(node: Node, path: Path) -> bool:
    """Slicer gives a picture 1 mm or its printing size, which mean nothing. Any other spacing was typed."""
    if is_dicom(path):
        return False
    reader = sitk.ImageFileReader()
    reader.SetFileName(itk_name(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError:
        return False
    return not np.allclose(node.GetSpacing()[:2], reader.GetSpacing()[:2], 1e-4)


def sameImage(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether one is a rising or falling function of the other, as rescaling and inverting on load give."""
    if first.shape != second.shape:
        return False
    step = max(1, max(first.shape) // _COMPARED_PIXELS_ACROSS)
    ordered = second[::step, ::step].ravel()[first[::step, ::step].ravel().argsort()]
    disorder = min((np.maximum.accumulate(values) - values).max() for values in (ordered, -ordered))
    return bool(disorder <= _SAME_WITHIN * np.ptp(ordered))
