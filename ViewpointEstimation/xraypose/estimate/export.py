"""Handing a camera to another program, for the command line and for Slicer's panel."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import TISSUE_HU, Volume
from xraypose.io.earlier_results import check_no_result_is_replaced
from xraypose.io.files import PathLike, check_not_input, make_folder, replacing
from xraypose.io.peers import autoscoper, dicom, diffdrr, itk, nanodrr, plastimatch, rtk, xreg
from xraypose.io.peers.common import Export, Scene
from xraypose.io.radiograph import Radiograph
from xraypose.render.cone import Renderer


class Format(NamedTuple):
    title: str
    export: Callable[[Scene], Export]
    keeps_skew: bool = False


FORMATS = {
    "itk": Format("ITK transform", itk.export),
    "diffdrr": Format("DiffDRR and xvr", diffdrr.export),
    "nanodrr": Format("nanodrr", nanodrr.export, keeps_skew=True),
    "plastimatch": Format("Plastimatch", plastimatch.export),
    "rtk": Format("RTK", rtk.export),
    "xreg": Format("xReg", xreg.export, keeps_skew=True),
    "autoscoper": Format("Autoscoper", autoscoper.export),
    "dicom": Format("DRR as a DICOM RT Image", dicom.export),
}


class Exported(NamedTuple):
    paths: list[Path]
    """The camera's own file comes first."""
    notes: list[str]
    """What the user must be told, a line each."""


def export_camera(
    camera: Camera,
    to: str,
    folder: PathLike,
    name: str,
    *,
    ct: Volume | None = None,
    radiograph: Radiograph | None = None,
    inputs: Iterable[PathLike] = (),
) -> Exported:
    """Write all the files of one of `FORMATS`, or none. Their names are `name` and the format's suffixes.

    "dicom" needs the CT. Some others add the CT or the X-ray, in the form that their program wants, if it is
    given. No file among `inputs` is replaced.
    """
    if to not in FORMATS:
        raise InputError(f"there is no format called {to!r}; choose from {', '.join(FORMATS)}")
    if radiograph and radiograph.image_size != camera.image_size:
        sizes = ("x".join(map(str, each.image_size)) for each in (radiograph, camera))
        raise InputError("the X-ray has {} pixels, but the camera {}".format(*sizes))
    if ct and not camera.front_is_known and not ct.contains(camera.source):
        camera = camera.facing(ct.centre)
    pinhole = replace(camera, table_axis=None)
    drr = Renderer(ct).render(pinhole) if ct and to == "dicom" else None
    made = FORMATS[to].export(Scene(pinhole, ct, radiograph.pixels if radiograph else None, drr))
    paths = [Path(folder, name + suffix) for suffix in made.files]
    inputs = list(inputs)
    check_not_input(paths, inputs)
    check_no_result_is_replaced(paths, but_for=inputs)
    make_folder(Path(folder))
    with ExitStack() as together:
        for path, content in zip(paths, made.files.values(), strict=True):
            scratch = together.enter_context(replacing(path))
            scratch.write_bytes(content.encode() if isinstance(content, str) else content)
    return Exported(paths, _losses(camera, FORMATS[to], ct) + made.notes)


def _losses(camera: Camera, target: Format, ct: Volume | None) -> list[str]:
    notes = []
    if camera.table_axis is not None:
        note = "a CT localizer is not a pinhole image, so this is the nearest pinhole"
        if ct and len(seen := (body := ct.points_above(TISSUE_HU))[camera.sees(body)]):
            moved = (
                replace(camera, table_axis=None).project(seen) - camera.project(seen)
            ) * camera.pixel_spacing
            note += f"; it is up to {np.abs(moved).max():.0f} mm out along the table"
        notes.append(note)
    skew = abs(camera.intrinsics[0, 1] / camera.intrinsics[1, 1]) * camera.image_size[1] / 2
    if skew > 0.1 and not target.keeps_skew:
        notes.append(f"{target.title} ignores the camera's skew, which moves pixels by about {skew:.1f}")
    return notes
