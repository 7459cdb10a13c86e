"""`xraypose-train experiment`."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path
from time import perf_counter
from typing import Any

from xraypose.cli.console import progress_bar, say
from xraypose.cli.options import UsageError, within
from xraypose.io.files import printable
from xraypose_training.experiments import EXPERIMENTS
from xraypose_training.experiments.request import DEFAULT_MINUTES, Request
from xraypose_training.fit_options import add_hardware_arguments
from xraypose_training.settings import LIMITS

HELP: dict[str, Any] = {
    "help": "compare the methods of the thesis on your own CTs",
    "description": "Repeat an experiment of the thesis. It writes NAME.csv, with the thesis's figures beside "
    "yours, and plots. Every model gets the same number of steps.",
    "epilog": "Example: xraypose-train experiment azimuth --train a.nii b.nii --test c.nii --out results",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", choices=EXPERIMENTS, metavar="NAME", help="--list names them")
    parser.add_argument("--list", action="store_true", help="name the experiments")
    several: dict[str, Any] = {"type": Path, "nargs": "+", "default": (), "metavar": "CT"}
    parser.add_argument("--train", **several, help="to learn from; for pascal3d, the data set's folder")
    parser.add_argument("--test", **several, help="of other people; pascal3d has its own test set")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the folder for the tables and plots")
    numbers = (
        (
            "minutes",
            within(*LIMITS["minutes"]),
            f"for everything (default: {DEFAULT_MINUTES:g}, unless --steps)",
        ),
        ("steps", within(*LIMITS["steps"], int), "for each model (default: what the minutes allow)"),
        ("repeats", within(1, 100, int), "with other seeds, to show the noise"),
        ("seed", within(0, 2**30, int), "of the first repeat"),
        ("input_size", within(32, 256, int), "in pixels; the thesis has 200"),
        ("batch_size", within(*LIMITS["batch_size"], int), "images a step"),
    )
    for name, kind, text in numbers:
        default = getattr(Request, name)
        text += "" if default is None else f" (default: {default})"
        parser.add_argument(f"--{name.replace('_', '-')}", type=kind, default=default, metavar="N", help=text)
    parser.add_argument(
        "--network",
        default=Request.network,
        metavar="NAME",
        help="small (the default), medium, deep, or a timm model",
    )
    parser.add_argument(
        "--categories", nargs="+", default=(), metavar="NAME", help="for pascal3d (default: all)"
    )
    parser.add_argument(
        "--synthetic", type=Path, metavar="DIR", help="for pascal3d: rendered pictures to add"
    )
    add_hardware_arguments(parser)


def run(arguments: Namespace) -> None:
    started = perf_counter()
    if arguments.list:
        for name, text in EXPERIMENTS.items():
            say(f"{name:<18} {text}")
        return
    photographs = arguments.name == "pascal3d"
    if not (arguments.name and arguments.train and arguments.out and (arguments.test or photographs)):
        raise UsageError("give a NAME, --train, --test and --out; or --list")
    if photographs and (len(arguments.train) > 1 or arguments.test):
        raise UsageError("pascal3d takes one folder after --train, and finds its test set there")
    if not photographs and (arguments.categories or arguments.synthetic):
        raise UsageError("--categories and --synthetic are only for pascal3d")
    from xraypose_training.experiments.runner import run_experiment

    request = Request(**{field.name: getattr(arguments, field.name) for field in fields(Request)})
    with progress_bar() as progress:
        table = run_experiment(request, progress, say, started)
    say(f"See {printable(table)} and the plots beside it")
