"""`xraypose estimate`."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xraypose.cli.console import complain, progress_bar, say
from xraypose.cli.options import (
    CT_HELP,
    UsageError,
    add_ct_options,
    add_xray_geometry,
    ct_options,
    within,
    xray_geometry,
)

if TYPE_CHECKING:
    from xraypose.cli.cohort_table import Cohort
    from xraypose.estimate.batch import Outcome
    from xraypose.estimate.job import Job

HELP: dict[str, Any] = {
    "help": "find from where each X-ray was taken, relative to a CT",
    "usage": "%(prog)s CT XRAY... --out DIR [options]\n       %(prog)s TABLE|FOLDER --out DIR [options]",
    "description": "Find from where each X-ray was taken, relative to its CT. Each image, or frame, gets "
    "NAME.json (the pose and its verdict), NAME.tfm (for Slicer and ITK), NAME.png (to check it by eye), "
    "a row in summary.csv and a place in overlays.html. A bad image does not stop the rest, and the same "
    "call resumes an interrupted run. Image-intensifier pictures must be undistorted first.",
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
    parser.add_argument(
        "--points",
        type=Path,
        nargs="+",
        default=[],
        metavar="FILE",
        help="refine from three or more matching points: for each XRAY, a table with the headings column, "
        "row, R, A, S. Add a Slicer .mrk.json or .fcsv of the CT's points, and the tables need only "
        "column and row",
    )
    add_ct_options(parser)
    _add_bones_views_and_runs(parser)
    group = parser.add_argument_group(
        "geometry", "These replace what a DICOM header says. What is still unknown is listed as assumed."
    )
    add_xray_geometry(group)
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


def _add_bones_views_and_runs(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("bones, views and runs")
    group.add_argument(
        "--mask",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="register only what this mask, label map or .seg.nrrd marks; may be repeated. Several bones "
        "each get NAME.BONE.json, .tfm and .png, and the angles between them go to joints.csv",
    )
    group.add_argument(
        "--labels",
        nargs="+",
        default=[],
        metavar="LABEL",
        help="the bones to take, by name or number (default: all)",
    )
    group.add_argument(
        "--cameras",
        type=Path,
        nargs="+",
        default=[],
        metavar="FILE",
        help="solve the X-rays together, given a calibration for each, in any format of `export`. "
        "Multi-frame files, and folders of numbered files, are matched in order; --run tracks the latter",
    )
    group.add_argument(
        "--run",
        dest="as_run",
        action="store_true",
        help="the X-rays are the numbered frames of one run: track the pose through them",
    )
    group.add_argument(
        "--no-track",
        dest="track",
        action="store_false",
        help="search in every frame of a multi-frame file, instead of tracking the pose",
    )


def run(arguments: Namespace) -> int:
    from xraypose.cli.workers import start_workers
    from xraypose.estimate.batch import run_jobs
    from xraypose.estimate.cohort.job_list import WrongCall
    from xraypose.io.files import printable
    from xraypose.threads import run_with_progress

    tally = Counter[str]()
    with progress_bar() as progress:
        try:
            cohort = run_with_progress(
                lambda _: _cohort(arguments), lambda *_: progress(0, "Finding the files")
            )
        except WrongCall as error:
            raise UsageError(str(error)) from None
        if arguments.model:  # a bad one is refused once, not for every image
            from xraypose.estimate.classify.classifier import Classifier

            Classifier(arguments.model, crops=1)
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
    from xraypose.cli.cohort_table import Cohort
    from xraypose.cli.points_table import read_points
    from xraypose.estimate.cohort.job_list import check_options, jobs_for
    from xraypose.estimate.job import Job

    common = Job(
        arguments.ct,
        Path(),
        geometry=xray_geometry(arguments),
        start=arguments.start,
        model=arguments.model,
        masks=tuple(arguments.mask),
        labels=tuple(arguments.labels),
        cameras=tuple(arguments.cameras),
        track=arguments.track,
        **ct_options(arguments),
    )
    if not arguments.xrays:
        if arguments.cameras or arguments.points or arguments.as_run:
            raise UsageError(
                "--cameras, --points and --run need the CT and then each XRAY to be named before them"
            )
        cohort = _paired(arguments, common)
        if arguments.mask and len({job.ct for job in cohort.jobs}) > 1:
            raise UsageError("a --mask belongs to one CT; for several, give the table a column called mask")
        # A table may give the masks.
        check_options(
            replace(common, masks=next((job.masks for job in cohort.jobs if job.masks), common.masks))
        )
        return cohort
    check_options(common, arguments.points, arguments.as_run)
    markups = [path for path in arguments.points if path.suffix.lower() in (".json", ".fcsv")]
    tables = [path for path in arguments.points if path not in markups]
    if len(markups) > 1 or (markups and not tables):
        raise UsageError("--points takes a table for each X-ray, and at most one markups file, for the CT")
    points = [read_points(table, *markups) for table in tables]
    return Cohort(jobs_for(common, arguments.xrays, points, arguments.as_run))


def _paired(arguments: Namespace, common: "Job") -> "Cohort":
    """From a table of pairs, or a folder of subjects."""
    from xraypose.cli.cohort_table import Cohort, read_cohort_table
    from xraypose.io.volume_files import is_volume_file
    from xraypose.io.xray_search import pairs_in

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
    from xraypose.io.overlay import pose_in_words, uncertainty_in_words

    if outcome.result and outcome.files:
        tally["kept" if outcome.kept else "new"] += 1
        result = outcome.result
        heading = f"{printable(outcome.files.json)}: {result.verdict} (confidence {result.confidence:.2f})"
        lines = [heading, result.reason, pose_in_words(result)]
        if result.uncertainty and result.verdict != "failed":
            lines.append(uncertainty_in_words(result.uncertainty))
        say(f"{heading}, kept" if outcome.kept else "\n  ".join(lines))
    else:
        tally["refused"] += 1
        complain(str(outcome.error))
