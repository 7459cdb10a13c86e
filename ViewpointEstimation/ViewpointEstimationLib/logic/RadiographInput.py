"""A radiograph node as xraypose sees it: its pixels, its header's geometry and the user's corrections."""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ViewpointEstimationLib.logic import RadiographSource as source
from ViewpointEstimationLib.logic.Images import contentKey, flatFromIjk, parentFromIjk, setPicture, voxelsOf
from ViewpointEstimationLib.logic.Outputs import Outputs, addNode
from ViewpointEstimationLib.logic.Parameters import Node, Parameters
from ViewpointEstimationLib.logic.ParentTransform import ParentTransform
from ViewpointEstimationLib.logic.RadiographNotes import RadiographNotes, withTuples
from xraypose.errors import InputError
from xraypose.estimate.cohort.camera_inputs import guessed_in
from xraypose.estimate.rig import calibrated
from xraypose.geometry.camera import Camera
from xraypose.io.files import blaming
from xraypose.io.pictures import grey
from xraypose.io.radiograph import Radiograph
from xraypose.io.radiograph_file import grid_spacing
from xraypose.io.result_files import camera_from_json, camera_to_json

_FINGERPRINT_STEP = 8
_CALIBRATED = ("sdd", "pixel_spacing", "principal_point", "mirrored")


class RadiographInput:
    def __init__(self, parameters: Parameters, outputs: Outputs) -> None:
        self._outputs = outputs
        self._notes = RadiographNotes(parameters)
        self._key: tuple = ()
        self._fingerprints: dict[str, tuple[tuple, int]] = {}
        self._asRead: Radiograph | None = None
        self._corrected: tuple[dict[str, Any], Radiograph] | None = None

    def radiograph(self, node: Node, frame: int | None = None) -> Radiograph:
        """With the user's corrections; by default, the chosen frame."""
        if node is None:
            raise InputError("choose an X-ray first")
        parent, corrections = ParentTransform(node, self._outputs), self.corrections(node)
        frame = self.frame(node) if frame is None else frame
        key = (*contentKey(node), frame, parent.isLinear or parent.key)
        with blaming(node.GetName() or "the X-ray"):
            if self._asRead is None or key != self._key:
                self._asRead, self._key, self._corrected = self._read(node, frame, parent), key, None
            if self._corrected is None or self._corrected[0] != corrections:
                self._corrected = corrections, self._asRead.with_geometry(**corrections)
        return self._corrected[1]

    def fingerprint(self, node: Node) -> int:
        """Differs if the frame, the pixels or the geometry do, and survives saving the scene."""
        if node is None:
            raise InputError("choose an X-ray first")
        # Kept, or each look at a rig would read all of its files again.
        key = (*contentKey(node), self.frame(node), self.corrections(node))
        if self._fingerprints.get(node.GetID(), (None,))[0] != key:
            geometry = self.radiograph(node).unposed_camera()
            numbers = np.append(geometry.intrinsics, geometry.pixel_spacing).astype(np.float32)
            pixels = voxelsOf(node)[self.frame(node), ::_FINGERPRINT_STEP, ::_FINGERPRINT_STEP]
            self._fingerprints[node.GetID()] = key, zlib.crc32(pixels.tobytes() + numbers.tobytes())
        return self._fingerprints[node.GetID()][1]

    def corrections(self, node: Node) -> dict[str, Any]:
        """The fields of `Radiograph` that the user has given. They belong to this node alone."""
        return withTuples(self._notes.read(node, "corrections", {}))

    def correct(self, node: Node, **geometry: Any) -> None:
        """Give sdd, sod, pixel_spacing, principal_point, mirrored or is_localizer. None takes one back."""
        if any(value is not None for value in geometry.values()):
            self.radiograph(node).with_corrections(**geometry)  # refuses impossible values
        scales = [name for name in ("pixel_spacing", "sdd") if geometry.get(name) is not None]
        if scales and set(scales) <= set(self.guessed(node)):
            # The camera gave the rays, so either of the two settles the other.
            camera = self.calibration(node)
            ratios = np.ravel(np.divide(geometry[scales[0]], getattr(camera, scales[0])))
            scale = max(ratios, key=lambda ratio: abs(ratio - 1))
            self.calibrate(node, replace(camera, pixel_spacing=scale * np.array(camera.pixel_spacing)))
            geometry = {name: value for name, value in geometry.items() if name not in scales}
        self._give(node, geometry)

    @property
    def calibratedNodes(self) -> list[Node]:
        return self._notes.nodesWith("camera")

    def calibration(self, node: Node) -> Camera:
        if not (content := self._notes.read(node, "camera")):
            raise InputError(f"{node.GetName()}: this X-ray has no camera")
        return camera_from_json(content)

    def guessed(self, node: Node) -> list[str]:
        """The names of what its camera's file left out, and nothing else gave."""
        return self._notes.read(node, "guessed", [])

    def calibrate(self, node: Node, camera: Camera | None) -> None:
        """Give the X-ray its camera in a rig, and with it that camera's geometry. None takes both back."""
        radiograph = camera and calibrated(self.radiograph(node), camera)
        if camera is None or node in self.calibratedNodes:
            self._give(node, dict.fromkeys(_CALIBRATED))
        self._notes.write(node, "guessed", guessed_in(camera, self.radiograph(node)) if camera else [])
        # Which way a bare matrix looks, and so its mirror, is known only when the other views are.
        unknown = {"mirrored": None} if camera and not camera.front_is_known else {}
        if radiograph:
            self._give(node, {name: getattr(radiograph, name) for name in _CALIBRATED} | unknown)
        self._notes.write(node, "camera", camera and camera_to_json(camera) | unknown)

    def moveCalibration(self, node: Node, heir: Node) -> None:
        if node in self.calibratedNodes:
            self.calibrate(heir, self.calibration(node))
            self._notes.write(heir, "guessed", self.guessed(node))
            self.calibrate(node, None)

    def frameCount(self, node: Node) -> int:
        """Of a run that was loaded as one volume, a frame to a slice. A sequence's proxy has one."""
        return node.GetImageData().GetDimensions()[2] if node.GetImageData() else 0

    def frame(self, node: Node) -> int:
        return max(0, min(self._notes.read(node, "frame", 0), self.frameCount(node) - 1))

    def setFrame(self, node: Node, frame: int) -> None:
        if not 0 <= frame < self.frameCount(node):
            raise InputError(f"there is no frame {frame}; the frames are 0 to {self.frameCount(node) - 1}")
        self._notes.write(node, "frame", frame)

    def add(self, radiograph: Radiograph, name: str) -> Node:
        """A new node of the user's own, placed as Slicer would load it."""
        node = addNode("vtkMRMLScalarVolumeNode", name)
        setPicture(node, radiograph.pixels, flatFromIjk(radiograph.pixel_spacing or (1.0, 1.0)))
        self._notes.rememberHeader(node, radiograph)
        return node

    def rememberFrames(self, proxy: Node, headers: Mapping[str, dict[str, Any]]) -> None:
        """What `headerOf` gave for each frame of a sequence, by its index value."""
        for value, header in headers.items():
            self._notes.rememberFrame(proxy, value, header)

    def _give(self, node: Node, geometry: dict[str, Any]) -> None:
        given = {
            name: np.asarray(value).tolist() for name, value in (self.corrections(node) | geometry).items()
        }
        self._notes.write(node, "corrections", {name: v for name, v in given.items() if v is not None})

    def _read(self, node: Node, frame: int, parent: ParentTransform) -> Radiograph:
        voxels = voxelsOf(node)[frame]
        pixels = grey(voxels[..., 0] if voxels.ndim == 3 and voxels.shape[2] < 3 else voxels)
        radiograph = self._withHeader(node, pixels, frame)
        # A linear parent only says where the image is shown. Any other also corrects its distortion.
        if parent.isLinear:
            return radiograph
        images = [
            radiograph.pixels,
            np.ones_like(pixels) if radiograph.exposed is None else radiograph.exposed,
        ]
        bent, exposed = (
            parent.resampled(image.astype(np.float32)[None], parentFromIjk(node), 0, grow=False)[0][0]
            for image in images
        )
        return replace(radiograph, pixels=bent, exposed=exposed > 0.99)

    def _withHeader(self, node: Node, pixels: np.ndarray, frame: int) -> Radiograph:
        """While the node still shows its file, the file is read as on the command line.

        That makes up for whatever Slicer's readers did on the way, such as inverting MONOCHROME1.
        """
        nodeSpacing = node.GetSpacing()[:2]
        path, shown = source.sourceFile(node), source.sequenceFrame(node)
        if path and (inFile := source.radiographInFile(path, shown[1] if shown else frame, pixels)):
            wasResampled = inFile.pixel_spacing and inFile.pixels.shape != pixels.shape
            if wasResampled or source.spacingWasSetByHand(node, path):
                inFile = inFile.with_geometry(pixel_spacing=nodeSpacing)
            unchanged = source.sameImage(pixels, inFile.pixels)
            self._notes.rememberHeader(node, inFile if unchanged else replace(inFile, exposed=None))
            if unchanged:
                return inFile
        geometry: dict[str, Any] = {"pixel_spacing": grid_spacing(*nodeSpacing)}
        return Radiograph(pixels, **geometry | self._notes.headerGeometry(node, pixels.shape[::-1]))
