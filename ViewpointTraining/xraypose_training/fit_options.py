"""The options of `xraypose-train fit`."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace, _ActionsContainer, _ArgumentGroup
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from xraypose.cli.options import within
from xraypose_training.settings import CHOICES, LIMITS, Settings, ViewRange


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "cts", type=Path, nargs="+", metavar="CT", help="NIfTI, NRRD, MetaImage or a DICOM folder, in HU"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL.onnx", help="the model to write")
    parser.add_argument(
        "--resume", action="store_true", help="go on from the last checkpoint, with its settings"
    )
    parser.add_argument(
        "--note", default="", metavar="TEXT", help="kept in the model, such as the data's credit"
    )

    group = parser.add_argument_group("budget", "With none, training ends when validation stops improving.")
    _setting(group, "minutes", "N", "of training; reading and writing come on top")
    _setting(group, "steps", "N", "unlike minutes, this gives the same model every time", int)
    _setting(group, "seed", "N", "for the weights, the views and the split", int)

    group = parser.add_argument_group("patients")
    several: dict[str, Any] = {"type": Path, "nargs": "+", "default": (), "metavar": "CT"}
    group.add_argument("--validate", **several, help="CTs of other people, to measure the model on")
    _setting(
        group, "validation_share", "SHARE", "of three or more patients, held out if --validate is not given"
    )
    group.add_argument("--others", **several, help="CTs of other anatomy, which the model should turn down")
    _setting(group, "variety", "X", "how much bodies are reshaped (default: 0 for one CT, else 1)")

    group = parser.add_argument_group("photographs", "In place of CTs, give one PASCAL3D+ folder.")
    group.add_argument("--categories", nargs="+", default=(), metavar="NAME", help="each gets its own head")
    group.add_argument("--synthetic", type=Path, metavar="DIR", help="rendered pictures to add")
    group.add_argument("--jitter", action=BooleanOptionalAction, help="flips and small turns (default: on)")

    group = parser.add_argument_group("model", "docs/experiments.md compares the choices.")
    _choice(group, "method", "what the network gives")
    _setting(group, "classes", "N", "the number of rotations to choose among", int)
    _choice(group, "sampler", "how they are spread")
    _choice(group, "labels", "how the classes near the true one are weighted")
    _setting(group, "label_width", "DEGREES", "of the soft labels (default: 0.45 of the gap between classes)")
    _choice(group, "head", "of quaternion classes")
    _choice(group, "decoder", "the mean of the classes around a peak, or the best alone")
    group.add_argument(
        "--network", metavar="NAME", help="small (the default), medium, deep, or a timm model's name"
    )
    _setting(group, "input_size", "PIXELS", "the side of the network's input", int)
    _setting(group, "batch_size", "N", "images a step, in each process", int)
    _setting(group, "learning_rate", "X", "(default: what suits the network)")

    group = parser.add_argument_group("views", "Angles are the C-arm's, in degrees; by default, all of them.")
    _choice(group, "renderer", "the last two have parallel rays")
    pair: dict[str, Any] = {"type": within(-360, 360), "nargs": 2, "metavar": ("LOW", "HIGH")}
    group.add_argument("--primary", **pair, help="0 is PA, 90 left lateral and 180 AP")
    group.add_argument("--secondary", **pair, help="cranial is positive")
    group.add_argument("--roll", **pair, help="about the beam")
    low, high = Settings.field
    group.add_argument("--field", **pair, help=f"the image's side over the anatomy's (default: {low} {high})")
    _setting(group, "shift", "SHARE", "of the anatomy's size, by which the aim may be off")
    _setting(group, "reuse", "N", "images cut from each rendered view, unless --minutes sets the pace", int)
    _setting(group, "realistic", "SHARE", "of views that pass through the X-ray simulator")
    _setting(group, "standard_views", "SHARE", "of views taken like a clinic's frontal and lateral films")
    switch: dict[str, Any] = {"action": "store_true", "default": None}
    group.add_argument("--plain", **switch, help="only shift and roll the images, as the thesis does")
    group.add_argument("--on-grid", **switch, help="take views only at the sampler's rotations")

    group = parser.add_argument_group("running")
    add_hardware_arguments(group)
    group.add_argument(
        "--checkpoint-seconds",
        type=within(0, 1e6),
        default=30.0,
        metavar="N",
        help="between saves (default: 30)",
    )
    group.add_argument("--samples", type=Path, metavar="FILE.png", help="write some of the training images")
    group.add_argument(
        "--progress", type=Path, metavar="FILE", help="add JSON lines to this, and draw no bar"
    )
    group.add_argument("--cancel-file", type=Path, metavar="FILE", help="save and stop once this exists")
    group.add_argument(
        "--parent", type=within(1, 2**31 - 1, int), metavar="PID", help="stop when this one ends"
    )


def add_hardware_arguments(group: _ActionsContainer) -> None:
    group.add_argument(
        "--device", choices=("auto", "cpu", "cuda", "mps"), default="auto", help="(default: auto)"
    )
    group.add_argument(
        "--threads", type=within(1, 1024, int), metavar="N", help="for torch (default: all cores)"
    )


def _setting(group: _ArgumentGroup, name: str, metavar: str, text: str, kind: type = float) -> None:
    default = getattr(Settings, name)
    group.add_argument(
        f"--{name.replace('_', '-')}",
        type=within(*LIMITS[name], kind),
        metavar=metavar,
        help=text if default is None else f"{text} (default: {default:g})",
    )


def _choice(group: _ArgumentGroup, name: str, text: str) -> None:
    group.add_argument(
        f"--{name}", choices=CHOICES[name], help=f"{text} (default: {getattr(Settings, name)})"
    )


def settings_from(arguments: Namespace, base: Settings) -> Settings:
    """`base`, with what was given in its place."""

    def given(kind: type) -> dict[str, Any]:
        values = ((field.name, getattr(arguments, field.name, None)) for field in fields(kind))
        return {name: tuple(v) if isinstance(v, list) else v for name, v in values if v is not None}

    if arguments.minutes or arguments.steps:
        base = replace(base, minutes=None, steps=None)
    views = base.views
    if views.everything:
        views = Settings.widest_views(arguments.method or base.method, arguments.sampler or base.sampler)
    return replace(base, views=replace(views, **given(ViewRange)), **given(Settings))
