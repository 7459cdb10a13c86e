"""CSV files that are safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from xraypose.io.files import printable, replacing


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(columns)
    writer.writerows([safe_cell(row.get(column)) for column in columns] for row in rows)
    text = table.getvalue()
    with replacing(path) as scratch:
        # Excel needs the byte order mark to see UTF-8, but it trips up scripts, so plain ASCII goes without.
        scratch.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def safe_cell(value: object) -> object:
    """The value in a form that a spreadsheet shows, and does not run as a formula."""
    if isinstance(value, str):
        text = printable(value)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return round(value, 6) if isinstance(value, float) else value
