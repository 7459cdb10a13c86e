"""`xraypose retrieve`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xraypose.cli.classify import add_model_options, classifier_from
from xraypose.cli.console import complain, progress_bar, say
from xraypose.cli.options import UsageError, within
from xraypose.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from xraypose.estimate.classify.batch import Classified
    from xraypose.estimate.classify.classifier import Classifier

HELP: dict[str, Any] = {
    "help": "find the X-rays whose viewpoint is nearest to an image's or to a named view",
    "description": "List the X-rays in a folder, nearest viewpoint first. It needs no CT. A view and its "
    "opposite count as one, because either image may be stored mirrored.",
    "epilog": "Example: xraypose retrieve films/ --view left-lateral --top 5",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("xrays", type=Path, nargs="+", metavar="FOLDER", help="X-rays, or folders of them")
    query = parser.add_mutually_exclusive_group(required=True)
    query.add_argument("--query", type=Path, metavar="XRAY", help="an image whose viewpoint is sought")
    query.add_argument("--view", metavar="NAME", help="AP, PA, left-lateral or right-lateral")
    parser.add_argument("--top", type=within(1, 10**9, int), default=10, metavar="N", help="(default: 10)")
    parser.add_argument("--any-roll", action="store_true", help="ignore how an image is turned in its plane")
    parser.add_argument("--sided", action="store_true", help="tell a view from its opposite, as AP from PA")
    parser.add_argument("--out", type=Path, metavar="FILE.csv", help="also write the list here")
    add_model_options(parser)


def run(arguments: Namespace) -> int:
    from xraypose.estimate.classify.batch import classify_each, distinct_xrays
    from xraypose.estimate.classify.retrieve import Match, nearest
    from xraypose.io.files import identity, make_folder, printable
    from xraypose.io.tables import check_own_csv, write_csv

    if arguments.out:
        if arguments.out.suffix.lower() != ".csv":
            raise UsageError("--out must end in .csv")
        check_own_csv(arguments.out, Match._fields, "retrieve")
    classifier = classifier_from(arguments)
    query = _query(arguments, classifier)
    itself = arguments.query and identity(arguments.query)
    xrays = [path for path in distinct_xrays(arguments.xrays) if not itself or identity(path) != itself]
    if arguments.out:
        make_folder(arguments.out.parent)
    verdicts: list[str] = []
    with progress_bar() as progress:
        images = _noting(classify_each(classifier, xrays, progress=progress), verdicts)
        matches = nearest(images, query, mirror=not arguments.sided, roll=not arguments.any_roll)
    matches = matches[: arguments.top]
    for match in matches:
        frame = "" if match.frame is None else f", frame {match.frame}"
        say(f"{match.degrees:5.1f} degrees  {match.verdict:<9}  {printable(match.path)}{frame}")
    if unknown := verdicts.count("failed"):
        complain(f"note: {unknown} left out, as unlike the anatomy that the model was trained on")
    if arguments.out:
        rows = (match._asdict() | {"path": str(match.path)} for match in matches)
        write_csv(arguments.out, Match._fields, rows)
    return 1 if "refused" in verdicts else 0


def _query(arguments: Namespace, classifier: "Classifier") -> "np.ndarray":
    from xraypose.geometry.rotations import named_view, rotation_from_c_arm
    from xraypose.io.files import FileError
    from xraypose.io.radiograph_file import read_radiograph

    if arguments.view is not None:
        try:
            return rotation_from_c_arm(named_view(arguments.view)).as_matrix()
        except InputError as error:
            raise UsageError(str(error)) from None
    result = classifier.classify(read_radiograph(arguments.query))
    if result.verdict == "failed":
        raise FileError(arguments.query, "this is unlike the anatomy that the model was trained on")
    if result.verdict != "reliable":
        complain(f"note: the query is {result.verdict}. {result.reason}")
    return result.rotation


def _noting(images: Iterable["Classified"], verdicts: list[str]) -> Iterator["Classified"]:
    for image in images:
        verdicts.append(image.result.verdict if image.result else "refused")
        if image.error:
            complain(str(image.error))
        yield image
