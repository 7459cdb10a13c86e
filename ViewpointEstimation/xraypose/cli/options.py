"""Options that several commands share, and the checks on their values."""

import math
from argparse import (
    Action,
    ArgumentParser,
    ArgumentTypeError,
    BooleanOptionalAction,
    Namespace,
    _ActionsContainer,
)
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

CT_HELP = "the CT, in Hounsfield units: NIfTI, NRRD, MetaImage, a DICOM folder or a TIFF stack"
_MOST_NUMBERS = {"--pixel-spacing": 2, "--size": 2, "--angles": 3}


class UsageError(Exception):
    """A wrong call that argparse cannot see by itself."""


class ShowVersion(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"xraypose {version('xraypose')}")
        parser.exit()


def joined_numbers(argv: Sequence[str]) -> list[str]:
    """Make one word of an option's one, two or three numbers. With nargs, it would swallow file names too."""
    words, rest = [], list(argv)
    while rest:
        word, values = rest.pop(0), list[str]()
        while rest and len(values) < _MOST_NUMBERS.get(word, 0) and _is_number(rest[0]):
            if values and Path(rest[0]).exists():  # DICOM files are often named by a number
                break
            values.append(rest.pop(0))
        words.append(f"{word}={' '.join(values)}" if values else word)
    return words


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def within(low: float, high: float, kind: type = float) -> Callable[[str], Any]:
    """An argparse type: a number from `low` to `high`."""

    def parse(text: str) -> Any:
        if not (_is_number(text) and low <= float(text) <= high and kind(float(text)) == float(text)):
            whole = "whole " * (kind is int)
            raise ArgumentTypeError(f"must be a {whole}number from {low} to {high}, not {text!r}")
        return kind(float(text))

    return parse


def pair_of(parse: Callable[[str], Any]) -> Callable[[str], tuple[Any, Any]]:
    """An argparse type: one value for both directions, or one for columns and then one for rows."""

    def parse_pair(text: str) -> tuple[Any, Any]:
        first, _, second = text.partition(" ")
        return parse(first), parse(second or first)

    return parse_pair


LENGTHS = {"coordinate": (-1_000_000, 1_000_000), "distance": (10, 1_000_000), "pixel_spacing": (0.0001, 100)}
coordinate = within(*LENGTHS["coordinate"])
_distance = within(*LENGTHS["distance"])


def add_series(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--series", type=int, metavar="N", help="the Series Number to take from a DICOM folder of several"
    )


def add_ct_options(parser: ArgumentParser) -> None:
    add_series(parser)
    parser.add_argument(
        "--voxel-size",
        type=within(*LENGTHS["pixel_spacing"]),
        nargs=3,
        metavar=("DX", "DY", "DZ"),
        help="for a CT that is a TIFF stack: mm per column, row and page",
    )


def ct_options(arguments: Namespace) -> dict[str, Any]:
    """Keywords for `read_ct`."""
    return {"series": arguments.series, "voxel_size": arguments.voxel_size and tuple(arguments.voxel_size)}


def add_geometry(group: _ActionsContainer) -> None:
    group.add_argument("--sdd", type=_distance, metavar="MM", help="from the source to the detector")
    group.add_argument("--sod", type=_distance, metavar="MM", help="from the source to the patient")
    group.add_argument(
        "--pixel-spacing",
        type=pair_of(within(*LENGTHS["pixel_spacing"])),
        metavar="MM [MM]",
        help="at the detector: one number, or mm per column and then mm per row",
    )
    group.add_argument(
        "--principal-point",
        type=coordinate,
        nargs=2,
        metavar=("COLUMN", "ROW"),
        help="the pixel nearest the source, counted from 0 (default: the middle)",
    )


def add_xray_geometry(group: _ActionsContainer) -> None:
    """`add_geometry`, and what else can be said of an X-ray whose pose is sought."""
    add_geometry(group)
    group.add_argument(
        "--mirrored",
        action=BooleanOptionalAction,
        help="whether the image is a mirror of what the source sees, as PA films are (default: try both)",
    )
    group.add_argument(
        "--localizer",
        action="store_const",
        const=True,
        help="the image is a CT scout that is no longer in DICOM; its spacing and --sdd are to the isocentre",
    )


def xray_geometry(arguments: Namespace) -> dict[str, Any]:
    """Keywords for `Radiograph.with_geometry`."""
    return {name: getattr(arguments, name) for name in ("sdd", "sod", "pixel_spacing", "mirrored")} | {
        "principal_point": arguments.principal_point and tuple(arguments.principal_point),
        "is_localizer": arguments.localizer,
    }
