"""CSV files that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from xraypose.errors import InputError
from xraypose.io.files import blaming, first_bytes, printable, replacing


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(columns)
    writer.writerows([safe_cell(row.get(column)) for column in columns] for row in rows)
    text = table.getvalue()
    with replacing(path) as scratch:
        # Excel needs the byte order mark to see UTF-8, but it trips up scripts, so plain ASCII goes without.
        scratch.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def has_heading(path: Path, columns: Iterable[str]) -> bool:
    """Also true where there is nothing to lose."""
    if not path.exists() or not path.stat().st_size:
        return True
    heading = first_bytes(path, 100).splitlines()[0]
    return all(column.encode() in heading for column in columns)


def check_own_csv(path: Path, columns: Iterable[str], command: str) -> None:
    """Refuse to replace a table that lacks these columns."""
    with blaming(path):
        if not has_heading(path, columns):
            raise InputError(f"`{command}` did not write this file; move it, or write somewhere else")


def safe_cell(value: object) -> object:
    """The value in a form that a spreadsheet shows, and does not run as a formula."""
    if isinstance(value, str):
        text = printable(value)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return round(value, 6) if isinstance(value, float) else value
