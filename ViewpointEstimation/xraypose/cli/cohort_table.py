"""A table of CT and X-ray pairs, as any spreadsheet saves it."""

import csv
import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

from charset_normalizer import from_bytes

from xraypose.cli.options import LENGTHS
from xraypose.errors import InputError
from xraypose.estimate.job import Job
from xraypose.io.files import FileError, first_bytes, reading
from xraypose.io.xray_search import xrays_among

MAX_TABLE_BYTES = 20_000_000
_LARGEST_PLAUSIBLE = 20_000
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SEPARATORS = ",;\t|"
_HEADINGS = {
    "ct": "ct ctpath ctfile ctfolder volume",
    "xray": "xray xrays xraypath xrayfile radiograph image",
    "sdd": "sdd sid sourcetodetector",
    "sod": "sod sourcetopatient",
    "pixel_spacing": "pixelspacing spacing pixelspacingx",
    "pixel_spacing_y": "pixelspacingy",
    "principal_column": "principalcolumn principalpointx",
    "principal_row": "principalrow principalpointy",
    **{name: name for name in ("mirrored", "frame", "series", "start", "result")},
}
_COLUMN_BY_HEADING = {heading: name for name, headings in _HEADINGS.items() for heading in headings.split()}
_RANGES = {
    **dict.fromkeys(("sdd", "sod"), LENGTHS["distance"]),
    **dict.fromkeys(("pixel_spacing", "pixel_spacing_y"), LENGTHS["pixel_spacing"]),
    **dict.fromkeys(("principal_column", "principal_row"), LENGTHS["coordinate"]),
    **dict.fromkeys(("frame", "series"), (0, 2**31)),
}
_EMPTY = ("", "-", "na", "n/a", "#n/a", "nan", "none", "null")
_TRUTH = {
    **dict.fromkeys("true yes y 1 1.0 wahr ja vrai oui verdadero vero".split(), True),  # noqa: SIM905
    **dict.fromkeys("false no n 0 0.0 falsch nein faux non falso".split(), False),  # noqa: SIM905
}


@dataclass
class Cohort:
    jobs: list[Job] = field(default_factory=list)
    refused: list[tuple[Path, FileError]] = field(default_factory=list)
    """The X-rays that make no job, and why."""
    ignored: list[str] = field(default_factory=list)
    """Headings that mean nothing here."""


def read_cohort_table(path: Path, defaults: Job) -> Cohort:
    """A cell that is filled in replaces the value in `defaults`. Paths count from the table's folder."""
    with reading(path):
        rows, start = _rows_and_heading(first_bytes(path, MAX_TABLE_BYTES + 1))
        columns = [_column(heading) for heading in rows[start]]
        _check_headings(rows[start], columns)
    unknown = (heading for heading, name in zip(rows[start], columns, strict=True) if not name)
    cohort = Cohort(ignored=[heading.strip() for heading in unknown if heading.strip()])
    for number, row in enumerate(rows[start + 1 :], start + 2):
        cells = {name: cell.strip() for name, cell in zip(columns, row, strict=False) if name}
        cells = {name: cell for name, cell in cells.items() if cell.lower() not in _EMPTY}
        names_a_ct = "ct" in cells and os.path.lexists(_path(cells["ct"], path.parent))
        if row == rows[start] or not ("xray" in cells or names_a_ct):  # a blank, a note or a total
            continue
        try:
            if any(cell.strip() for cell in row[len(columns) :]):
                raise InputError("it has more cells than the heading; quote any value that holds a comma")
            job = _job(cells, path.parent, defaults)
            cohort.jobs += [replace(job, xray=xray) for xray in xrays_among([job.xray], job.ct)]
        except InputError as error:
            xray = _path(cells["xray"], path.parent) if "xray" in cells else path
            cohort.refused.append((xray, FileError(path, f"row {number}: {error}")))
    if not cohort.jobs and not cohort.refused:
        raise FileError(path, "the table has no rows below its heading")
    return cohort


def _rows_and_heading(content: bytes) -> tuple[list[list[str]], int]:
    for rows in _readings(content):
        for index, row in enumerate(rows[:100]):
            if {"ct", "xray"} <= set(map(_column, row)):
                return rows, index
    raise InputError(
        "this is not a CSV or .xlsx table with the columns ct and xray; for one CT, add its X-rays"
    )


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


def _column(heading: str) -> str | None:
    return _COLUMN_BY_HEADING.get(re.sub(r"[\W_]|(?<![a-z])(mm|px|pixels)\b", "", heading.lower()))


def _check_headings(headings: list[str], columns: list[str | None]) -> None:
    for heading, name in zip(headings, columns, strict=True):
        if name and columns.count(name) > 1:
            raise InputError(f"several columns give {name}; keep one")
        unit = re.fullmatch(r"(.+?)[\W_]+(cm|m|in|inch|inches|[uµ]m)\W*", heading.lower())
        if unit and _column(unit[1]) in _RANGES:
            raise InputError(f"the column {heading!r} must be in millimetres")


def _job(cells: dict[str, str], folder: Path, defaults: Job) -> Job:
    if missing := [name for name in ("ct", "xray") if name not in cells]:
        raise InputError(f"it has no {' or '.join(missing)}")
    values: dict[str, Any] = {name: _number(name, cell) for name, cell in cells.items() if name in _RANGES}
    geometry: dict[str, Any] = {name: values[name] for name in ("sdd", "sod") if name in values}
    if values.keys() & {"pixel_spacing", "pixel_spacing_y"}:
        geometry["pixel_spacing"] = _pair({"pixel_spacing_y": values.get("pixel_spacing")} | values, "pixel")
    if values.keys() & {"principal_column", "principal_row"}:
        geometry["principal_point"] = _pair(values, "principal")
    if "mirrored" in cells:
        if cells["mirrored"].lower() not in _TRUTH:
            raise InputError(f"mirrored must be true or false, not {cells['mirrored']!r:.40}")
        geometry["mirrored"] = _TRUTH[cells["mirrored"].lower()]
    if re.search(r'[\\/:*?"<>|\x00-\x1f]|^\.', name := cells.get("result", "")):
        raise InputError(f"result must be a plain file name, not {name!r:.40}")
    fields: dict[str, Any] = {
        name: _path(cells[name], folder) for name in cells.keys() & {"ct", "xray", "start"}
    }
    fields |= {name: int(values[name]) for name in values.keys() & {"frame", "series"}}
    return replace(defaults, geometry={**defaults.geometry, **geometry}, name=name, **fields)


def _pair(values: dict[str, Any], prefix: str) -> tuple[float, float]:
    first, second = (name for name in _RANGES if name.startswith(prefix))
    if first not in values or second not in values:
        raise InputError(f"it needs both {first} and {second}")
    return values[first], values[second]


def _path(cell: str, folder: Path) -> Path:
    """Windows copies a path with quotes round it, and writes it with backslashes."""
    text = os.fsdecode(cell.strip('"').replace("\0", "").encode())  # whatever the locale
    text = os.path.expanduser(text)  # noqa: PTH111 (it never raises)
    return folder / (text if os.path.lexists(folder / text) else text.replace("\\", "/"))


def _number(name: str, cell: str) -> float:
    """Either mark may be the decimal one. With two plausible readings, as of 1,024 pixels, it is refused."""
    text = re.sub(r"[\s'\u2019]|(mm|px)$", "", normalize("NFKC", cell).lower()).replace("\u2212", "-")
    readings = set()
    for decimal, thousands in (".,", ",."):
        whole = rf"\d*|[1-9]\d{{0,2}}(\{thousands}\d{{3}})+"
        if re.fullmatch(rf"[-+]?(?=\{decimal}?\d)({whole})(\{decimal}\d*)?(e[-+]?\d+)?", text):
            readings.add(float(text.replace(thousands, "").replace(decimal, ".")))
    low, high = _RANGES[name]
    if len(readings) > 1:
        readings = {value for value in readings if abs(value) <= _LARGEST_PLAUSIBLE}
    counts = name in ("frame", "series")
    plausible = [value for value in readings if low <= value <= high and not (counts and value % 1)]
    if len(plausible) > 1:
        raise InputError(
            f"{name} {cell!r} may be {min(plausible):.4f} or {max(plausible):.0f}; write one of those"
        )
    if not plausible:
        kind = "whole number" if counts else "number"
        raise InputError(f"{name} must be a {kind} from {low} to {high}, not {cell!r:.40}")
    return plausible[0]
