"""`xraypose estimate`."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xraypose.cli.console import complain, progress_bar, say
from xraypose.cli.options import CT_HELP, add_geometry, add_series

if TYPE_CHECKING:
    from xraypose.estimate.batch import Outcome

HELP: dict[str, Any] = {
    "help": "find from where each X-ray was taken, relative to a CT",
    "description": "Find from where each X-ray was taken, relative to the CT. Each image, or frame, gets "
    "NAME.json (the pose and its verdict), NAME.tfm (for Slicer and ITK), NAME.png (to check it by eye) "
    "and a row in summary.csv. A bad image does not stop the rest.",
    "epilog": "Example: xraypose estimate ct.nii.gz film.png --sdd 1020 --pixel-spacing 0.194 --out poses",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("ct", type=Path, metavar="CT", help=CT_HELP)
    parser.add_argument("xrays", type=Path, nargs="+", metavar="XRAY", help="DICOM, PNG, JPEG or TIFF")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    add_series(parser)
    group = parser.add_argument_group(
        "geometry", "These replace what a DICOM header says. What is still unknown is listed as assumed."
    )
    add_geometry(group)
    group.add_argument(
        "--mirrored",
        action=BooleanOptionalAction,
        help="whether the image is a mirror of what the source sees, as PA films are (default: try both)",
    )


def run(arguments: Namespace) -> int:
    from xraypose.estimate.batch import estimate_files

    geometry = {name: getattr(arguments, name) for name in ("sdd", "sod", "pixel_spacing", "mirrored")}
    geometry["principal_point"] = arguments.principal_point and tuple(arguments.principal_point)
    with progress_bar() as progress:
        outcomes = estimate_files(
            arguments.ct, arguments.xrays, arguments.out, geometry, progress, _tell, series=arguments.series
        )
    solved = sum(outcome.error is None for outcome in outcomes)
    if solved:
        say(f"{solved} of {len(outcomes)} have a result; see {arguments.out / 'summary.csv'}")
    return 0 if solved == len(outcomes) else 1


def _tell(outcome: "Outcome") -> None:
    from xraypose.io.files import printable
    from xraypose.io.overlay import pose_in_words

    if outcome.result and outcome.files:
        result = outcome.result
        say(f"{printable(outcome.files.json)}: {result.verdict} (confidence {result.confidence:.2f})")
        say(f"  {result.reason}\n  {pose_in_words(result)}")
    else:
        complain(str(outcome.error))
