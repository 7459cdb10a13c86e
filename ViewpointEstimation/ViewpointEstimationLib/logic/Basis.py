"""What a solve rested on, besides each X-ray's fingerprint, as numbers that survive saving the scene."""

import zlib
from collections.abc import Sequence
from itertools import product

import numpy as np
import slicer

from ViewpointEstimationLib.logic.Images import parentFromIjk, voxelsOf
from ViewpointEstimationLib.logic.Outputs import Outputs
from ViewpointEstimationLib.logic.Parameters import Node
from ViewpointEstimationLib.logic.ParentTransform import ParentTransform
from ViewpointEstimationLib.logic.RadiographInput import RadiographInput
from xraypose.geometry.volume import transform_points

Numbers = dict[str, list[float]]
"""By the name of the input that they describe."""

# Saving a scene rounds its numbers.
SAME_WITHIN_MM = 0.01
_PROBES = np.array(list(product(np.linspace(0.1, 0.9, 4), repeat=3)))
_LEVER_MM = 100.0


class Basis:
    def __init__(self, outputs: Outputs, radiographs: RadiographInput) -> None:
        self._outputs, self._radiographs = outputs, radiographs
        self._checksum: tuple[tuple, int] = (), 0

    def of(self, ct: Node, views: Sequence[Node], region: Node) -> Numbers:
        """A view or a region that is None is left out."""
        numbers = {"The CT": [self._voxels(ct), *self._bend(ct)]}
        for number, view in enumerate(views, 1):
            if view is not None:
                name = f"The geometry of view {number}" if len(views) > 1 else "The X-ray's geometry"
                numbers[name] = self._geometry(view, len(views) > 1)
        # A segment that is touched up is still the same bone. A box that is moved is another.
        if region is not None and region.IsA("vtkMRMLMarkupsROINode"):
            parent = ParentTransform(region, self._outputs)
            nodeFromBox = slicer.util.arrayFromVTKMatrix(region.GetObjectToNodeMatrix())
            points = transform_points(nodeFromBox, (_PROBES - 0.5) * region.GetSize())
            numbers["The region"] = parent.moved(points).ravel().tolist()
        return numbers

    def _voxels(self, ct: Node) -> int:
        voxels, key = voxelsOf(ct), (ct.GetID(), ct.GetImageData().GetMTime())
        if key != self._checksum[0]:
            self._checksum = key, zlib.crc32(np.ascontiguousarray(voxels).data)
        return self._checksum[1]

    def _geometry(self, view: Node, isInRig: bool) -> list[float]:
        radiographs = self._radiographs
        numbers = [float(bool(radiographs.corrections(view).get("is_localizer"))), *self._bend(view)]
        if isInRig and view in radiographs.calibratedNodes:
            camera = radiographs.calibration(view)
            numbers += [*camera.source.tolist(), *(_LEVER_MM * camera.rotation).ravel().tolist()]
        return numbers

    def _bend(self, volume: Node) -> list[float]:
        """Where a parent that is not linear takes some of its points."""
        parent = ParentTransform(volume, self._outputs)
        if parent.isLinear:
            return []
        places = _PROBES * (np.array(voxelsOf(volume).shape[2::-1]) - 1)
        return parent.moved(transform_points(parentFromIjk(volume), places)).ravel().tolist()


def firstChange(then: Numbers, now: Numbers) -> str:
    """The name of an input that differs, or nothing."""
    for name, numbers in now.items():
        before = then.get(name, numbers)
        if len(before) != len(numbers) or not np.allclose(before, numbers, 0, SAME_WITHIN_MM):
            return name
    return ""
