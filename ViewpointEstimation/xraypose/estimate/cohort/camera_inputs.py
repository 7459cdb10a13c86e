"""Cameras that the user gives: one to start from, or the calibrations of several views."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.rigs import facing_their_crossing
from xraypose.geometry.volume import Volume
from xraypose.io.camera_files import read_camera
from xraypose.io.earlier_results import result_in
from xraypose.io.files import blaming
from xraypose.io.radiograph import SCALE_FIELDS, Radiograph
from xraypose.io.result import Result


def camera_for(radiograph: Radiograph, path: Path, ct: Volume) -> Camera:
    camera = read_camera(path, detector=radiograph.unposed_camera(), ct=ct)
    with blaming(path):
        if camera.image_size != radiograph.image_size:
            sizes = ("x".join(map(str, each.image_size)) for each in (camera, radiograph))
            raise InputError("this camera has {} pixels, but the X-ray {}".format(*sizes))
    return camera


def assumed_in(path: Path) -> set[str]:
    """If the camera is a result, the geometry that it only assumed or fitted. That is no calibration."""
    assumed = result_in(path).get("assumed")
    return {*SCALE_FIELDS, "principal_point"} & set(assumed if isinstance(assumed, dict) else ())


def completed_by(radiograph: Radiograph, start: Camera, its_guesses: set[str]) -> Radiograph:
    """The geometry that neither the header nor the user gave comes from the starting camera, if it knew."""
    unknown = radiograph.assumed.keys() - its_guesses
    if _borrows_detector(start, radiograph):
        return radiograph
    offered = {name: getattr(start, name) for name in (*SCALE_FIELDS, "principal_point")}
    if not its_guesses & SCALE_FIELDS:
        # Its focal length is known, and must hold whichever of the two is given.
        focal_lengths = np.abs(np.diag(start.intrinsics)[:2])
        sdd = radiograph.sdd or start.sdd
        if "sdd" in unknown and "pixel_spacing" not in unknown:
            sdd = float(np.mean(focal_lengths * np.array(radiograph.pixel_spacing)))
        offered |= {"sdd": sdd, "pixel_spacing": tuple((sdd / focal_lengths).tolist())}
    return radiograph.with_geometry(**{name: value for name, value in offered.items() if name in unknown})


def calibrations_for(radiographs: Sequence[Radiograph], paths: Sequence[Path], ct: Volume) -> list[Camera]:
    return facing_their_crossing([camera_for(*pair, ct) for pair in zip(radiographs, paths, strict=True)])


def guessed_in(calibration: Camera, radiograph: Radiograph) -> list[str]:
    """The names of what the calibration's format left out, and nothing else gave."""
    if _borrows_detector(calibration, radiograph):
        return sorted(radiograph.assumed)
    guess = radiograph.assumed.get("pixel_spacing")
    return ["pixel_spacing", "sdd"] if guess and np.isclose(guess[0], calibration.pixel_spacing[0]) else []


def with_guesses(result: Result, names: Sequence[str]) -> Result:
    return replace(result, assumed=result.assumed | {name: getattr(result.camera, name) for name in names})


def _borrows_detector(camera: Camera, radiograph: Radiograph) -> bool:
    """Whether its file had no detector of its own, so that what was assumed still is."""
    return np.allclose(np.abs(camera.intrinsics), np.abs(radiograph.unposed_camera().intrinsics), atol=1e-3)
