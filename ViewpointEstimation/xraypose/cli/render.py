"""`xraypose render`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xraypose.cli.console import complain, progress_bar, say
from xraypose.cli.options import (
    CT_HELP,
    UsageError,
    add_ct_options,
    add_geometry,
    coordinate,
    ct_options,
    pair_of,
    within,
)
from xraypose.errors import InputError
from xraypose.threads import part_of

if TYPE_CHECKING:
    import numpy as np

    from xraypose.geometry.camera import Camera
    from xraypose.geometry.volume import Volume

HELP: dict[str, Any] = {
    "help": "render an X-ray of a CT (a DRR)",
    "description": "Render a DRR of the CT from a camera file, a named view or C-arm angles.",
    "epilog": "Example: xraypose render ct.nii.gz --angles -30 20 --realistic --out rao30.png",
}
_SUFFIXES = (".png", ".nrrd", ".nii.gz", ".nii", ".mha")
_GEOMETRY = ("sdd", "sod", "pixel_spacing", "principal_point", "size", "isocentre", "mirrored")
_USUAL_SIDE, _USUAL_SDD, _USUAL_MAGNIFICATION = 512, 1000.0, 4 / 3
_LEAST_SHARE_FILLED = 0.1


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("ct", type=Path, metavar="CT", help=CT_HELP)
    parser.add_argument(
        "--out",
        type=Path,
        required=True,
        metavar="IMAGE",
        help=".nrrd, .nii.gz or .mha for float32 line integrals; .png for a windowed picture",
    )
    parser.add_argument("--camera-out", type=Path, metavar="FILE", help="also save the camera, as JSON")
    parser.add_argument(
        "--xray", type=Path, help="for --camera in a format that leaves out the detector: its X-ray"
    )
    add_ct_options(parser)

    view = parser.add_argument_group(
        "view", "Give one of these; the default is AP."
    ).add_mutually_exclusive_group()
    view.add_argument(
        "--camera",
        type=Path,
        metavar="FILE",
        help="a result; any JSON file with projection (3x4, RAS to pixels), image_size and pixel_spacing; "
        "a file in any format of `export`; or a DICOM image with angles and distances",
    )
    view.add_argument("--view", type=_view, metavar="NAME", help="AP, PA, left-lateral or right-lateral")
    view.add_argument(
        "--angles",
        type=_angles,
        metavar="LAO [CRANIAL [ROLL]]",
        help="C-arm angles in degrees; RAO and caudal are negative, and 0 0 is PA",
    )

    group = parser.add_argument_group(
        "geometry",
        f"For --view and --angles. By default the detector is {_USUAL_SDD:.0f} mm from the source, the CT is "
        f"at three quarters of that, and all of it fits in {_USUAL_SIDE} pixels.",
    )
    add_geometry(group)
    group.add_argument(
        "--size", type=pair_of(within(1, 16384, int)), metavar="COLUMNS [ROWS]", help="in pixels"
    )
    group.add_argument(
        "--isocentre",
        type=coordinate,
        nargs=3,
        metavar=("R", "A", "S"),
        help="the point to aim at, in RAS mm (default: the middle of the CT)",
    )
    group.add_argument("--mirrored", action="store_true", help="mirror the image, as PA films are shown")

    group = parser.add_argument_group("method")
    group.add_argument(
        "--method",
        choices=("cone", "fourier"),
        default="cone",
        help="a cone beam (the default), or a parallel beam by the Fourier slice theorem",
    )
    group.add_argument(
        "--full-resolution",
        action="store_true",
        help="use the CT's own voxels, even where they are much finer than a pixel",
    )
    group.add_argument(
        "--interpolation",
        choices=("mixed", "nearest", "linear", "cubic", "sinc"),
        help="for fourier: how the transform is sampled (default: mixed, which is quick and close)",
    )
    group.add_argument(
        "--padding",
        type=within(1, 4),
        metavar="FACTOR",
        help="for fourier: pad the CT to 1 to 4 times its size",
    )
    group.add_argument(
        "--realistic",
        action="store_true",
        help="add a tube spectrum, scatter, noise and display processing; values are then from 0 to 1",
    )
    group.add_argument("--seed", type=within(0, 2**32, int), default=0, metavar="N", help="for the noise")


def run(arguments: Namespace) -> int:
    _check_call(arguments)
    from xraypose.io.camera_files import read_camera
    from xraypose.io.ct import read_ct
    from xraypose.io.drr_files import write_drr
    from xraypose.io.earlier_results import check_no_result_is_replaced
    from xraypose.io.files import check_folder, check_not_input
    from xraypose.io.radiograph_file import read_radiograph
    from xraypose.io.result_files import write_camera
    from xraypose.threads import run_with_progress

    inputs = (arguments.ct, arguments.camera, arguments.xray)
    outputs = list(filter(None, (arguments.out, arguments.camera_out)))
    check_not_input(outputs, filter(None, inputs))
    check_no_result_is_replaced(outputs)
    for path in outputs:
        check_folder(path.parent)
    detector = arguments.xray and read_radiograph(arguments.xray).unposed_camera()
    with progress_bar() as progress:
        ct = read_ct(arguments.ct, part_of(progress, 0, 0.5), **ct_options(arguments))
        if arguments.camera:
            camera = read_camera(arguments.camera, detector=detector, ct=ct)
        else:
            camera = _aimed_camera(ct, arguments)
        if not camera.front_is_known and not ct.contains(camera.source):
            camera = camera.facing(ct.centre)
        image = run_with_progress(
            lambda _: _rendered(ct, camera, arguments), lambda *_: progress(0.5, "Rendering")
        )
    write_drr(arguments.out, image, camera.pixel_spacing)
    if arguments.camera_out:
        write_camera(arguments.camera_out, camera)
    if not arguments.realistic and (filled := (image > 0).mean()) < _LEAST_SHARE_FILLED:
        complain(f"warning: the CT fills {filled:.0%} of the image; check the camera and the pixel spacing")
    (columns, rows), (dx, dy) = camera.image_size, camera.pixel_spacing
    say(f"{arguments.out}: {columns}x{rows} pixels of {dx:.6g} x {dy:.6g} mm, sdd {camera.sdd:.6g} mm")
    return 0


def _view(name: str) -> tuple[float, ...]:
    from xraypose.geometry.rotations import named_view

    try:
        return named_view(name)
    except InputError as error:
        raise ArgumentTypeError(str(error)) from None


def _angles(text: str) -> tuple[float, ...]:
    return tuple(within(-360, 360)(angle) for angle in text.split(" ", 2))


def _check_call(arguments: Namespace) -> None:
    if not arguments.out.name.lower().endswith(_SUFFIXES):
        raise UsageError(f"--out must end in one of {', '.join(_SUFFIXES)}")
    if arguments.camera_out and arguments.camera_out.suffix.lower() != ".json":
        raise UsageError("--camera-out must end in .json")
    if arguments.camera and (given := [name for name in _GEOMETRY if getattr(arguments, name)]):
        raise UsageError(
            f"--{given[0].replace('_', '-')} cannot go with --camera, which holds the whole geometry"
        )
    if arguments.sod and arguments.sdd and arguments.sod > arguments.sdd:
        raise UsageError(
            f"--sod {arguments.sod:g} is more than --sdd {arguments.sdd:g}, which puts the patient "
            "behind the detector; are they swapped?"
        )
    if arguments.xray and not arguments.camera:
        raise UsageError("--xray needs --camera")
    if arguments.method != "fourier" and (arguments.interpolation or arguments.padding):
        raise UsageError("--interpolation and --padding need --method fourier")
    if arguments.realistic and (arguments.method != "cone" or arguments.full_resolution):
        raise UsageError("--realistic cannot go with --method fourier or --full-resolution")


def _aimed_camera(ct: "Volume", arguments: Namespace) -> "Camera":
    """Whichever of the image's size and spacing is not given is chosen so that the whole CT is seen."""
    import numpy as np

    from xraypose.geometry.camera import Camera
    from xraypose.geometry.volume import transform_points

    sdd = arguments.sdd or (arguments.sod * _USUAL_MAGNIFICATION if arguments.sod else _USUAL_SDD)
    sod = arguments.sod or sdd / _USUAL_MAGNIFICATION
    angles = arguments.angles or arguments.view or _view("AP")
    pose = Camera.from_c_arm(*angles, isocentre=arguments.isocentre or ct.centre, sod=sod)
    corners = transform_points(pose.camera_from_ras, ct.corners)
    # A corner beside or behind the source would need an endless detector.
    extent = 2 * sdd * np.abs(corners[:, :2] / np.maximum(corners[:, 2:], sod / 3)).max(axis=0)
    spacing = arguments.pixel_spacing or (float(np.max(extent / (arguments.size or _USUAL_SIDE))),) * 2
    columns, rows = arguments.size or np.ceil(extent / spacing - 1e-6).astype(int).tolist()
    return Camera.from_pose(
        pose.rotation,
        pose.source,
        sdd=sdd,
        image_size=(columns, rows),
        pixel_spacing=spacing,
        principal_point=arguments.principal_point,
        mirrored=arguments.mirrored,
    )


def _rendered(ct: "Volume", camera: "Camera", arguments: Namespace) -> "np.ndarray":
    import numpy as np

    from xraypose.render.cone import Renderer
    from xraypose.render.fourier import FourierRenderer
    from xraypose.render.simulator import Simulator

    if arguments.realistic:
        return Simulator(ct).simulate(camera, np.random.default_rng(arguments.seed))
    voxel_size = 0 if arguments.full_resolution else None
    if arguments.method == "fourier":
        interpolation = arguments.interpolation or "mixed"
        # For one view, loading numba would take longer than it saves.
        fourier = FourierRenderer(
            ct, interpolation, arguments.padding, voxel_size=voxel_size, backend="scipy"
        )
        return fourier.render(camera)
    return Renderer(ct).render(camera, voxel_size=voxel_size)
