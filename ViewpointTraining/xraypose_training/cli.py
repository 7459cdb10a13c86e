"""The `xraypose-train` command. With --progress it needs only what Slicer bundles, torch and the exporter."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

from xraypose.cli.console import quiet_libraries
from xraypose.cli.options import UsageError
from xraypose.errors import InputError
from xraypose.io.files import check_not_input
from xraypose_training import fit_options
from xraypose_training.experiments import command as experiment_command
from xraypose_training.settings import Settings
from xraypose_training.worker import CANCELLED_STATUS, ProgressFile, Stop


def main(argv: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(
        prog="xraypose-train",
        description="Train a network that tells an X-ray's viewpoint in milliseconds, with no CT at hand.",
        epilog="Exit status: 0 if all went well, 1 for an error, 2 for a wrong call, 130 if cancelled.",
    )
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    command = commands.add_parser(
        "fit",
        help="train a classifier on DRRs of one CT or many",
        description="Train a classifier on DRRs that are rendered as it goes. Ctrl+C saves and stops.",
        epilog="Example: xraypose-train fit ct.nii.gz --minutes 2 --out patient.onnx",
    )
    fit_options.add_arguments(command)
    experiment = commands.add_parser("experiment", **experiment_command.HELP)
    experiment_command.add_arguments(experiment)
    arguments = parser.parse_args(argv)
    if "name" in arguments:
        return _experiment(arguments, experiment)
    try:
        fit_options.settings_from(arguments, Settings())
    except InputError as error:
        command.error(str(error))

    report: Callable[[dict[str, Any]], object] = lambda event: None  # noqa: E731
    stop = Stop(arguments.cancel_file, arguments.parent)
    with ExitStack() as stack:
        try:
            stack.enter_context(stop.on_signals())
            if arguments.progress:
                check_not_input(
                    [arguments.progress], [*arguments.cts, *arguments.validate, *arguments.others]
                )
                report = ProgressFile(arguments.progress).write
            elif os.environ.get("RANK", "0") == "0":
                from xraypose_training.terminal import terminal_report

                stack.enter_context(quiet_libraries())
                report = stack.enter_context(terminal_report(arguments.out, arguments.resume))
            if _fit(arguments, report, stop):
                return 0
            outcome = {"event": "cancelled", "message": "stopped; add --resume to go on"}
        except KeyboardInterrupt:
            outcome = {"event": "cancelled", "message": "interrupted; add --resume to go on"}
        except Exception as error:
            message = _explanation(error)
            outcome = {"event": "error", "message": message or f"{type(error).__name__}: {error}"}
            if not message:
                report(outcome)
                raise
        report(outcome)
    print(f"xraypose-train: {outcome['message']}", file=sys.stderr)
    return 1 if outcome["event"] == "error" else CANCELLED_STATUS


def _experiment(arguments: Namespace, parser: ArgumentParser) -> int:
    try:
        with quiet_libraries():
            experiment_command.run(arguments)
    except UsageError as error:
        parser.error(str(error))
    except KeyboardInterrupt:
        return CANCELLED_STATUS
    except Exception as error:
        if not (message := _explanation(error)):
            raise
        print(f"xraypose-train: {message}", file=sys.stderr)
        return 1
    return 0


def _explanation(error: Exception) -> str | None:
    """One line for what a user can put right; None for a fault of the program."""
    if isinstance(error, ModuleNotFoundError) and error.name in ("torch", "onnx", "onnxscript"):
        return f'training needs {error.name}: install xraypose with the extra "train"'
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return "there is not enough memory; choose a smaller --batch-size or --input-size"
    return str(error) if isinstance(error, InputError) else None


def _fit(arguments: Namespace, report: Callable[[dict[str, Any]], object], stop: Stop) -> bool:
    from xraypose_training.checkpoint import saved_settings
    from xraypose_training.fit import Job, fit

    saved = saved_settings(arguments.out) if arguments.resume else None
    passed_on = (
        "resume",
        "note",
        "samples",
        "checkpoint_seconds",
        "device",
        "threads",
        "categories",
        "synthetic",
    )
    job = Job(
        *(arguments.cts, arguments.out, arguments.validate, arguments.others),
        **{name: getattr(arguments, name) for name in passed_on},
    )
    return fit(job, fit_options.settings_from(arguments, saved or Settings()), report, stop)
