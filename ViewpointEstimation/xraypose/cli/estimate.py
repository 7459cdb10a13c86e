"""`xraypose estimate`."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xraypose.cli.console import complain, progress_bar, say
from xraypose.cli.options import CT_HELP, UsageError, add_ct_options, add_geometry, ct_options, within

if TYPE_CHECKING:
    from xraypose.cli.cohort_table import Cohort
    from xraypose.estimate.batch import Outcome

HELP: dict[str, Any] = {
    "help": "find from where each X-ray was taken, relative to a CT",
    "usage": "%(prog)s CT XRAY... --out DIR [options]\n       %(prog)s TABLE|FOLDER --out DIR [options]",
    "description": "Find from where each X-ray was taken, relative to its CT. Each image, or frame, gets "
    "NAME.json (the pose and its verdict), NAME.tfm (for Slicer and ITK), NAME.png (to check it by eye), "
    "a row in summary.csv and a place in overlays.html. A bad image does not stop the rest, and the same "
    "call resumes an interrupted run.",
    "epilog": "Example: xraypose estimate ct.nii.gz film.png --sdd 1020 --pixel-spacing 0.194 --out poses",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "ct",
        type=Path,
        metavar="CT",
        help=f"{CT_HELP}. With no XRAY: a CSV or .xlsx table with the columns ct and xray, or a folder in "
        "which each X-ray goes with the nearest CT",
    )
    parser.add_argument(
        "xrays", type=Path, nargs="*", metavar="XRAY", help="DICOM, PNG, JPEG or TIFF, or a folder of them"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    parser.add_argument(
        "--start",
        type=Path,
        metavar="FILE",
        help="refine from this camera instead of searching: a result, or a file in any format of `export`",
    )
    parser.add_argument(
        "--model",
        type=Path,
        metavar="FILE",
        help="a classifier from xraypose-train, whose answers are tried first",
    )
    add_ct_options(parser)
    group = parser.add_argument_group(
        "geometry", "These replace what a DICOM header says. What is still unknown is listed as assumed."
    )
    add_geometry(group)
    group.add_argument(
        "--mirrored",
        action=BooleanOptionalAction,
        help="whether the image is a mirror of what the source sees, as PA films are (default: try both)",
    )
    group = parser.add_argument_group("many images")
    group.add_argument("--redo", action="store_true", help="also do the images that an earlier run finished")
    where = group.add_mutually_exclusive_group()
    where.add_argument(
        "--workers",
        type=within(1, 1024, int),
        metavar="N",
        help="images at a time (default: one a core, as far as memory allows)",
    )
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster with this scheduler")


def run(arguments: Namespace) -> int:
    from xraypose.cli.workers import start_workers
    from xraypose.estimate.batch import run_jobs
    from xraypose.io.files import printable
    from xraypose.threads import run_with_progress

    if arguments.model:  # a bad one is refused once, not for every image
        from xraypose.estimate.classifier import Classifier

        Classifier(arguments.model, crops=1)
    tally = Counter[str]()
    with progress_bar() as progress:
        cohort = run_with_progress(lambda _: _cohort(arguments), lambda *_: progress(0, "Finding the files"))
        if cohort.ignored:
            complain(f"note: these columns are not used: {printable(', '.join(cohort.ignored))}")
        page = run_jobs(
            cohort.jobs,
            arguments.out,
            progress,
            partial(_tell, tally),
            refused=cohort.refused,
            redo=arguments.redo,
            start_workers=partial(start_workers, count=arguments.workers, scheduler=arguments.scheduler),
        )
    if tally["kept"]:
        say(f"{tally['kept']} kept from an earlier run; --redo does them again")
    if solved := tally["new"] + tally["kept"]:
        say(f"{solved} of {tally.total()} have a result; see {printable(page)} and summary.csv")
    return 1 if tally["refused"] else 0


def _cohort(arguments: Namespace) -> "Cohort":
    from xraypose.cli.cohort_table import Cohort, read_cohort_table
    from xraypose.estimate.job import Job
    from xraypose.io.volume_files import is_volume_file
    from xraypose.io.xray_search import pairs_in, xrays_among

    geometry = {name: getattr(arguments, name) for name in ("sdd", "sod", "pixel_spacing", "mirrored")}
    geometry["principal_point"] = arguments.principal_point and tuple(arguments.principal_point)
    common = Job(
        arguments.ct,
        Path(),
        geometry=geometry,
        start=arguments.start,
        model=arguments.model,
        **ct_options(arguments),
    )
    if arguments.xrays:
        return Cohort([replace(common, xray=xray) for xray in xrays_among(arguments.xrays, arguments.ct)])
    if is_volume_file(arguments.ct):
        raise UsageError("name at least one XRAY after the CT")
    if not arguments.ct.is_dir():
        return read_cohort_table(arguments.ct, common)
    pairs = pairs_in(arguments.ct)
    return Cohort(
        [replace(common, ct=ct, xray=xray) for xray, ct in pairs if isinstance(ct, Path)],
        [(xray, error) for xray, error in pairs if not isinstance(error, Path)],
    )


def _tell(tally: Counter[str], outcome: "Outcome") -> None:
    from xraypose.io.files import printable
    from xraypose.io.overlay import pose_in_words

    if outcome.result and outcome.files:
        tally["kept" if outcome.kept else "new"] += 1
        result = outcome.result
        heading = f"{printable(outcome.files.json)}: {result.verdict} (confidence {result.confidence:.2f})"
        say(
            f"{heading}, kept" if outcome.kept else f"{heading}\n  {result.reason}\n  {pose_in_words(result)}"
        )
    else:
        tally["refused"] += 1
        complain(str(outcome.error))
