"""`xraypose classify`."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xraypose.cli.console import complain, progress_bar, say
from xraypose.cli.options import within

if TYPE_CHECKING:
    from xraypose.estimate.classify.batch import Classified
    from xraypose.estimate.classify.classifier import Classifier

HELP: dict[str, Any] = {
    "help": "tell each X-ray's viewpoint with a trained network and no CT",
    "description": "Tell from which direction each X-ray was taken, with no CT. Each image, or frame, gets "
    "NAME.json and a row in summary.csv. A bad image does not stop the rest.",
    "epilog": "Example: xraypose classify films/ --out views",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "xrays", type=Path, nargs="+", metavar="XRAY", help="DICOM, PNG, JPEG or TIFF, or a folder of them"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for the results")
    add_model_options(parser)
    parser.add_argument(
        "--mirrored",
        action=BooleanOptionalAction,
        help="whether the image is a mirror of what the source sees, as PA films are "
        "(default: only if its header suggests so)",
    )


def add_model_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--model", type=Path, metavar="FILE", help="from xraypose-train (default: the built-in chest model)"
    )
    parser.add_argument(
        "--crops",
        type=within(1, 256, int),
        metavar="N",
        help="views of each image; fewer is quicker but rougher",
    )
    parser.add_argument(
        "--pooling",
        metavar="NAME",
        help="how crops give one answer: vote (the default), or the thesis's centre, entropy, average or "
        "autoencoder",
    )
    parser.add_argument("--autoencoder", type=Path, metavar="FILE", help="the model for that pooling")
    parser.add_argument(
        "--category", metavar="NAME", help="what the pictures show, for a model of photographs"
    )


def classifier_from(arguments: Namespace) -> "Classifier":
    from xraypose.estimate.classify.classifier import DEFAULT_CROPS, Classifier

    choices = {name: getattr(arguments, name) for name in ("pooling", "autoencoder", "category")}
    return Classifier(arguments.model, crops=arguments.crops or DEFAULT_CROPS, **choices)


def run(arguments: Namespace) -> int:
    from xraypose.estimate.classify.batch import classify_files
    from xraypose.io.files import printable

    classifier, tally = classifier_from(arguments), Counter[str]()
    geometry = {"mirrored": arguments.mirrored}
    with progress_bar() as progress:
        summary = classify_files(
            classifier, arguments.xrays, arguments.out, geometry, progress, partial(_tell, tally)
        )
    if tally["done"]:
        say(f"{tally['done']} of {tally.total()} have a result; see {printable(summary)}")
    return 1 if tally["refused"] else 0


def _tell(tally: Counter[str], image: "Classified") -> None:
    from xraypose.io.files import printable
    from xraypose.io.overlay import angles_in_words

    if (result := image.result) and image.file:
        tally["done"] += 1
        say(f"{printable(image.file)}: {result.verdict} (confidence {result.confidence:.2f})")
        say(f"  {result.reason}\n  {angles_in_words(result.modes[0].c_arm_angles, result.mirrored)}")
    else:
        tally["refused"] += 1
        complain(str(image.error))
