"""Estimate poses with no main window, and write what `xraypose estimate` writes.

    Slicer --no-splash --no-main-window --python-script EstimateViewpoints.py CT XRAY... --out DIR

Exit status: 0 if every image got a result, 1 if an input was refused, 2 for a wrong call.
Slicer reads this file in the system's encoding, so it must stay ASCII.
"""

import sys
import traceback
from argparse import ArgumentParser
from typing import TYPE_CHECKING

import slicer

if TYPE_CHECKING:
    from xraypose.estimate.batch import Outcome


def estimate(words: list[str]) -> int:
    from xraypose.cli.options import CT_HELP, add_series, add_xray_geometry, joined_numbers, xray_geometry
    from xraypose.errors import InputError
    from xraypose.estimate.batch import estimate_files

    parser = ArgumentParser(prog="EstimateViewpoints.py")
    parser.add_argument("ct", metavar="CT", help=CT_HELP)
    parser.add_argument("xrays", nargs="+", metavar="XRAY")
    parser.add_argument("--out", required=True, metavar="DIR")
    add_series(parser)
    add_xray_geometry(parser)
    given = parser.parse_args(joined_numbers(words))
    geometry = xray_geometry(given)
    try:
        outcomes = estimate_files(given.ct, given.xrays, given.out, geometry, None, tell, series=given.series)
    except InputError as error:
        print(error, file=sys.stderr)
        return 1
    return int(any(outcome.error for outcome in outcomes))


def tell(outcome: "Outcome") -> None:
    if outcome.result and outcome.files:
        print(f"{outcome.files.json}: {outcome.result.verdict}. {outcome.result.reason}")
    else:
        print(outcome.error, file=sys.stderr)


def main() -> None:
    """Slicer would stay open after an exception, so every way out ends in `slicer.util.exit`."""
    status = 1
    try:
        status = estimate(sys.argv[1:])
    except SystemExit as stop:
        status = int(stop.code or 0)
    except Exception:
        traceback.print_exc()
    finally:
        slicer.util.exit(status)


if __name__ == "__main__":
    main()
