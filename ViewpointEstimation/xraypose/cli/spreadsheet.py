"""Tables and their numbers, as any spreadsheet saves them."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from unicodedata import normalize

from charset_normalizer import from_bytes

from xraypose.errors import InputError
from xraypose.io.files import first_bytes

MAX_TABLE_BYTES = 20_000_000
_LARGEST_PLAUSIBLE = 20_000
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = ",;\t|"


def rows_and_heading(
    path: Path, column: Callable[[str], str | None], needed: set[str]
) -> tuple[list[list[str]], int] | None:
    """The rows, and the place of the first in which `column` finds all the `needed` names."""
    for rows in _readings(first_bytes(path, MAX_TABLE_BYTES + 1)):
        for index, row in enumerate(rows[:100]):
            if needed <= set(map(column, row)):
                return rows, index
    return None


def bare_heading(heading: str) -> str:
    """In lower case, with no spaces, punctuation or unit."""
    return re.sub(r"[\W_]|(?<![a-z])(mm|px|pixels)\b", "", heading.lower())


def number_in(
    cell: str, name: str, low: float, high: float, *, counts: bool = False, grouped: bool = True
) -> float:
    """Either mark may be the decimal one. With two plausible readings, as of 1,024 pixels, it is refused.

    It must be whole if it `counts`, and may have marks between thousands if `grouped`.
    """
    text = re.sub(r"[\s'\u2019]|(mm|px)$", "", normalize("NFKC", cell).lower()).replace("\u2212", "-")
    readings = set()
    for decimal, thousands in (".,", ",."):
        whole = rf"\d*|[1-9]\d{{0,2}}(\{thousands}\d{{3}})+" if grouped else r"\d*"
        if re.fullmatch(rf"[-+]?(?=\{decimal}?\d)({whole})(\{decimal}\d*)?(e[-+]?\d+)?", text):
            readings.add(float(text.replace(thousands, "").replace(decimal, ".")))
    if len(readings) > 1:
        readings = {value for value in readings if abs(value) <= _LARGEST_PLAUSIBLE}
    plausible = [value for value in readings if low <= value <= high and not (counts and value % 1)]
    if len(plausible) > 1:
        raise InputError(
            f"{name} {cell!r} may be {min(plausible):.4f} or {max(plausible):.0f}; write one of those"
        )
    if not plausible:
        kind = "whole number" if counts else "number"
        raise InputError(f"{name} must be a {kind} from {low} to {high}, not {cell!r:.40}")
    return plausible[0]


def _readings(content: bytes) -> Iterator[list[list[str]]]:
    """Each sheet of a workbook, or the text split at each separator in turn."""
    if len(content) > MAX_TABLE_BYTES:
        return
    if content.startswith(b"PK\3\4") and b"xl/workbook" in content:
        from openpyxl import load_workbook

        for sheet in load_workbook(io.BytesIO(content), read_only=True, data_only=True):
            yield [[_shown(value) for value in row] for row in sheet.iter_rows(values_only=True)]
    elif text := str(from_bytes(content, cp_isolation=_ENCODINGS, threshold=1).best() or ""):
        for separator in _SEPARATORS:
            yield list(
                csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
            )


def _shown(value: object) -> str:
    """A workbook's number is written so that its point cannot be taken for a mark between thousands."""
    return "" if value is None else f"{value:.15e}" if isinstance(value, float) else str(value)
