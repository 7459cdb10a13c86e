"""`xraypose evaluate`."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xraypose.cli.console import complain, progress_bar, say
from xraypose.cli.options import CT_HELP, UsageError, add_ct_options, ct_options, within
from xraypose.errors import InputError

if TYPE_CHECKING:
    from xraypose.estimate.evaluation import Score, Summary

HELP: dict[str, Any] = {
    "help": "measure the accuracy on simulated X-rays of your own CTs",
    "description": "Simulate realistic X-rays of each CT at seeded random poses, estimate each pose, and "
    "report the errors. Writes cases.csv, and accuracy.png, a plot of accuracy against threshold. Real "
    "X-rays are harder than simulated ones, so take the figures as the best to expect.",
    "epilog": "Example: xraypose evaluate ct.nii.gz --cases 40 --out evaluation",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("cts", type=Path, nargs="+", metavar="CT", help=CT_HELP)
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("xraypose-evaluation"),
        metavar="DIR",
        help="the folder for the table and the plot (default: %(default)s)",
    )
    parser.add_argument(
        "--cases",
        type=within(1, 100_000, int),
        default=20,
        metavar="N",
        help="for each CT (default: %(default)s)",
    )
    parser.add_argument(
        "--seed",
        type=within(0, 2**32, int),
        default=0,
        metavar="N",
        help="for the poses and the noise (default: 0)",
    )
    add_ct_options(parser)
    group = parser.add_argument_group("harder cases")
    group.add_argument(
        "--motion",
        type=within(0, 50),
        metavar="MM",
        help="the most that soft tissue has moved since the CT (default: 0)",
    )
    for name, what in (("mirrored", "are mirrored"), ("negative", "show bone dark")):
        group.add_argument(
            f"--{name}",
            type=within(0, 1),
            metavar="SHARE",
            help=f"of the images that {what}, from 0 to 1 (default: 0)",
        )
    group.add_argument(
        "--field",
        type=within(0.1, 10),
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="the range of the image's longer side, as multiples of the anatomy's size (default: 0.8 1.5)",
    )


def run(arguments: Namespace) -> int:
    from xraypose.cli.accuracy_plot import save_accuracy_plot
    from xraypose.estimate.evaluation import summarise
    from xraypose.io.files import make_folder, printable
    from xraypose.io.result_names import result_names
    from xraypose.io.tables import check_own_csv, write_csv

    if arguments.field and arguments.field[0] > arguments.field[1]:
        raise UsageError("--field takes the lower number first")
    make_folder(arguments.out)
    table, plot = arguments.out / "cases.csv", arguments.out / "accuracy.png"
    check_own_csv(table, ("ct", "case", "kind"), "evaluate")
    scores: list[Score] = []
    rows: list[dict[str, Any]] = []
    status = 0
    for path, name in zip(arguments.cts, result_names(arguments.cts), strict=True):
        try:
            found = _scores(path, arguments)
        except InputError as error:
            complain(str(error))
            status = 1
            continue
        say(_in_words(printable(path), summarise(found)))
        scores += found
        rows += [{"ct": name, "case": number, **asdict(each)} for number, each in enumerate(found)]
        write_csv(table, list(rows[0]), rows)  # after every CT, so that an interruption loses only the last
        save_accuracy_plot(scores, plot)
    if len(scores) > arguments.cases:
        say(_in_words("All together", summarise(scores)))
    if scores:
        say(f"Cases  {table}\nPlot   {plot}")
    return status


def _scores(path: Path, arguments: Namespace) -> "list[Score]":
    from xraypose.estimate.cases import Conditions
    from xraypose.estimate.evaluation import evaluate
    from xraypose.io.ct import read_ct
    from xraypose.io.files import blaming

    given = {name: getattr(arguments, name) for name in ("motion", "mirrored", "negative")}
    given["field"] = arguments.field and tuple(arguments.field)
    conditions = Conditions(**{name: value for name, value in given.items() if value is not None})
    with progress_bar() as progress, blaming(path):
        ct = read_ct(path, lambda _, step: progress(0, step), **ct_options(arguments))
        return evaluate(ct, arguments.cases, arguments.seed, conditions, progress=progress)


def _in_words(title: str, summary: "Summary") -> str:
    return (
        f"{title}: {summary.count} cases\n"
        f"  Median angle                  {summary.median_angle:.2f} degrees\n"
        f"  Within 30 degrees             {summary.within_30_degrees:.1%}\n"
        f"  Median projected error        {summary.median_projected_error:.2f} mm on the detector\n"
        f"  Median 3D error               {summary.median_spatial_error:.2f} mm\n"
        f"  Within 2 mm and 2 degrees     {summary.within_2_mm_and_2_degrees:.1%} by the projected error\n"
        f"  Called reliable               {summary.reliable:.1%} ({summary.reliable_but_wrong} wrong)\n"
        f"  Median time                   {summary.median_seconds:.1f} s"
    )
