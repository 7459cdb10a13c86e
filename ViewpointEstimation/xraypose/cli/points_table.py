"""Matching points on an X-ray and its CT, as users type them into a table."""

from collections.abc import Sequence
from pathlib import Path

from xraypose.cli.options import LENGTHS
from xraypose.cli.spreadsheet import bare_heading, number_in, rows_and_heading
from xraypose.errors import InputError
from xraypose.estimate.job import MatchedPoints
from xraypose.io.files import reading
from xraypose.io.markups import read_markups

_PIXEL, _RAS, _LPS = ("column", "row"), ("r", "a", "s"), ("l", "p", "s")
_FEWEST, _MOST = 3, 1000
_SUMMARIES = {"total", "totals", "sum", "mean", "average"}


def read_points(path: Path, markups: Path | None = None) -> MatchedPoints:
    """With `markups`, which holds the CT's points in the same order, the table needs only the pixels."""
    in_ct = read_markups(markups).tolist() if markups else None
    with reading(path):
        for names in [_PIXEL] if markups else [_PIXEL + _RAS, _PIXEL + _LPS]:
            if found := rows_and_heading(path, _column, set(names)):
                break
        else:
            wanted = "column and row" if markups else "column, row, R, A and S"
            raise InputError(f"this is not a CSV or .xlsx table with the headings {wanted}")
        rows, start = found
        columns = [_column(heading) for heading in rows[start]]
        if repeated := [name for name in names if columns.count(name) > 1]:
            raise InputError(f"several columns give {repeated[0]}; keep one")
        points = []
        for number, row in enumerate(rows[start + 1 :], start + 2):
            try:
                points += _point(row, columns, names)
            except InputError as error:
                raise InputError(f"row {number}: {error}") from None
        if not _FEWEST <= len(points) <= _MOST:
            raise InputError(f"{_FEWEST} to {_MOST} points are needed, but the table has {len(points)}")
        if in_ct is None:
            side = -1 if "l" in names else 1
            return tuple((column, row, side * x, side * y, z) for column, row, x, y, z in points)
        if len(in_ct) != len(points):
            raise InputError(f"the table has {len(points)} points, but the markups file has {len(in_ct)}")
        return tuple((*pixel, *point) for pixel, point in zip(points, in_ct, strict=True))


def _column(heading: str) -> str:
    return "column" if (name := bare_heading(heading)) == "col" else name


def _point(row: list[str], columns: list[str], names: Sequence[str]) -> list[tuple[float, ...]]:
    """Empty for a blank or a total. Slicer shows 3 decimals, so only a pixel's comma may mark thousands."""
    cells = dict.fromkeys(names, "") | dict(zip(columns, map(str.strip, row), strict=False))
    if not any(cells[name] for name in names) or _SUMMARIES & set(map(bare_heading, row)):
        return []
    if any(cell.strip() for cell in row[len(columns) :]):
        raise InputError("it has more cells than the heading; quote any value that holds a comma")
    return [
        tuple(
            number_in(
                cells[name], name, *LENGTHS["coordinate"], grouped=name in _PIXEL and "," in cells[name]
            )
            for name in names
        )
    ]
