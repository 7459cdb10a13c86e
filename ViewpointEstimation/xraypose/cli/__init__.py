"""The `xraypose` command. A command imports what it needs only when it runs, so that --help is instant."""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence

from xraypose.cli import demo, estimate, evaluate, render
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
    for name, module in {"demo": demo, "estimate": estimate, "render": render, "evaluate": evaluate}.items():
        command = commands.add_parser(name, **module.HELP)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args(joined_numbers(sys.argv[1:] if argv is None else argv))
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
