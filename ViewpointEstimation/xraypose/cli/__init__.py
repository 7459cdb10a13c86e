"""The `xraypose` command. A command imports what it needs only when it runs, so that --help is instant."""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

from xraypose.cli import classify, demo, estimate, evaluate, export, render, retrieve
from xraypose.cli.console import complain, quiet_libraries
from xraypose.cli.options import ShowVersion, UsageError, joined_numbers
from xraypose.errors import InputError

_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(
        prog="xraypose",
        description="The pose of an X-ray from a CT, with no starting guess, no training and no GPU.",
        epilog="Exit status: 0 if all went well, 1 if an input was refused, 2 for a wrong call. "
        "This is research software, not a medical device.",
    )
    parser.add_argument("--version", action=ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND", required=True)
    for module in (demo, estimate, classify, retrieve, render, export, evaluate):
        command = commands.add_parser(module.__name__.rpartition(".")[2], **module.HELP)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments, rest = parser.parse_known_args(joined_numbers(sys.argv[1:] if argv is None else argv))
    if rest and (arguments.command != "estimate" or any(word.startswith("-") for word in rest)):
        commands.choices[arguments.command].error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:  # argparse stops looking for optional positionals at the first option
        arguments.xrays += map(Path, rest)
    try:
        with quiet_libraries():
            return arguments.run(arguments)
    except UsageError as error:
        commands.choices[arguments.command].error(str(error))
    except InputError as error:
        complain(str(error))
    except MemoryError:
        complain("there is not enough memory for this; crop or shrink the CT, or ask for a smaller image")
    except KeyboardInterrupt:
        complain("interrupted")
        return _INTERRUPTED
    return 1
