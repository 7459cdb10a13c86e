"""`xraypose export`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from xraypose.cli.console import complain, progress_bar, say
from xraypose.cli.options import CT_HELP, UsageError, add_ct_options, ct_options
from xraypose.errors import InputError

HELP: dict[str, Any] = {
    "help": "write a pose for another program, or its DRR as DICOM",
    "description": "Write each camera in another program's format. It may be a result, or be in any of "
    "these formats itself. A bad file does not stop the rest.",
    "epilog": "Example: xraypose export poses/film.json --to diffdrr --ct ct.nii.gz --out exports",
}
FORMATS = ("itk", "diffdrr", "nanodrr", "plastimatch", "rtk", "xreg", "autoscoper", "dicom")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("cameras", type=Path, nargs="+", metavar="RESULT", help="a result or a camera file")
    parser.add_argument(
        "--to",
        "--format",
        type=str.lower,
        choices=(*FORMATS, "xvr", "all"),
        action="append",
        required=True,
        metavar="FORMAT",
        help=f"{', '.join(FORMATS)} or all; xvr is diffdrr. It may be repeated",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the files")
    parser.add_argument(
        "--ct", type=Path, help=f"{CT_HELP}. dicom and xvr need it; plastimatch and autoscoper get a copy"
    )
    parser.add_argument("--xray", type=Path, help="the X-ray; rtk, xreg and autoscoper get a copy")
    add_ct_options(parser)


def run(arguments: Namespace) -> int:
    if not arguments.ct and (needy := {"dicom", "xvr", "all"} & set(arguments.to)):
        raise UsageError(f"--to {min(needy)} needs --ct")
    if arguments.xray and len(arguments.cameras) > 1:
        raise UsageError("--xray goes with one result at a time")
    from xraypose.estimate.export import export_camera
    from xraypose.io.camera_files import read_camera
    from xraypose.io.ct import read_ct
    from xraypose.io.files import blaming, check_folder, printable
    from xraypose.io.result_names import result_names

    check_folder(arguments.out)
    asked = {"diffdrr" if name == "xvr" else name for name in arguments.to}
    formats = [name for name in FORMATS if asked & {name, "all"}]
    inputs = [path for path in (*arguments.cameras, arguments.ct, arguments.xray) if path]
    stems = [path.parent / path.stem for path in arguments.cameras]
    names = result_names(stems if len(set(stems)) == len(stems) else arguments.cameras)
    status = 0
    with progress_bar() as progress:
        ct = arguments.ct and read_ct(
            arguments.ct, lambda _, step: progress(0, step), **ct_options(arguments)
        )
        for index, (path, name) in enumerate(zip(arguments.cameras, names, strict=True)):
            progress(index / len(names), "Exporting")
            try:
                with blaming(path):
                    radiograph, notes = _about(path, arguments.xray, arguments.ct)
                    camera = read_camera(path, detector=radiograph and radiograph.unposed_camera(), ct=ct)
                    for to in formats:
                        made = export_camera(
                            camera, to, arguments.out, name, ct=ct, radiograph=radiograph, inputs=inputs
                        )
                        say("\n".join(map(printable, made.paths)))
                        notes += made.notes
                for note in dict.fromkeys(notes):
                    complain(f"note: {printable(path)}: {note}")
            except InputError as error:
                complain(str(error))
                status = 1
    return status


def _about(camera_path: Path, xray_path: Path | None, ct_path: Path | None) -> tuple[Any, list[str]]:
    """The X-ray, in the frame and the polarity that a result speaks of, and notes on what is doubtful."""
    from xraypose.estimate.cohort.stamps import content_of
    from xraypose.io.earlier_results import result_in
    from xraypose.io.files import printable
    from xraypose.io.radiograph_file import read_radiograph
    from xraypose.io.result_names import could_be_named

    result = result_in(camera_path)
    radiograph = read_radiograph(xray_path, result.get("frame")) if xray_path else None
    if radiograph and result.get("inverted"):
        radiograph = radiograph.with_geometry(pixels=radiograph.pixels.max() - radiograph.pixels)
    verdict = result.get("verdict")
    notes = [f"its verdict is {verdict}"] * (verdict in ("ambiguous", "failed"))
    if result.get("superseded"):
        notes.append("a later run superseded it")
    stamp = result.get("stamp")
    if (
        xray_path
        and isinstance(stamp, dict)
        and stamp.get("content") not in (None, "", content_of(xray_path))
    ):
        notes.append(f"it was found with another X-ray file than {printable(xray_path)}")
    if ct_path and (name := str(result.get("ct") or "")) and not could_be_named(ct_path, name):
        notes.append(f"it was found with {printable(name)}, not with {printable(ct_path)}")
    return radiograph, notes
