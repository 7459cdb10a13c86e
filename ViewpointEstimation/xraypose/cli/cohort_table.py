"""A table of CT and X-ray pairs, as any spreadsheet saves it."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from xraypose.cli.options import LENGTHS
from xraypose.cli.points_table import read_points
from xraypose.cli.spreadsheet import bare_heading, number_in, rows_and_heading
from xraypose.errors import InputError
from xraypose.estimate.job import Job
from xraypose.io.files import FileError, reading
from xraypose.io.xray_search import xrays_among

_HEADINGS = {
    "ct": "ct ctpath ctfile ctfolder volume",
    "xray": "xray xrays xraypath xrayfile radiograph image",
    "sdd": "sdd sid sourcetodetector",
    "sod": "sod sourcetopatient",
    "pixel_spacing": "pixelspacing spacing pixelspacingx",
    "pixel_spacing_y": "pixelspacingy",
    "principal_column": "principalcolumn principalpointx",
    "principal_row": "principalrow principalpointy",
    **{name: name for name in ("mirrored", "frame", "series", "start", "mask", "points", "result")},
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
        if not (found := rows_and_heading(path, _column, {"ct", "xray"})):
            raise InputError(
                "this is not a CSV or .xlsx table with the columns ct and xray; for one CT, add its X-rays"
            )
        rows, start = found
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
            # The cause goes into the results, where a folder's name has no place.
            cause = FileError(Path(error.path).name, error.cause) if isinstance(error, FileError) else error
            cohort.refused.append((xray, FileError(path, f"row {number}: {cause}")))
    if not cohort.jobs and not cohort.refused:
        raise FileError(path, "the table has no rows below its heading")
    return cohort


def _column(heading: str) -> str | None:
    return _COLUMN_BY_HEADING.get(bare_heading(heading))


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
    values: dict[str, Any] = {
        name: number_in(cell, name, *_RANGES[name], counts=name in ("frame", "series"))
        for name, cell in cells.items()
        if name in _RANGES
    }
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
    if "mask" in cells:
        fields["masks"] = (_path(cells["mask"], folder),)
    if "points" in cells:
        if "start" in cells:
            raise InputError("it has both start and points; keep one")
        fields |= {"points": read_points(_path(cells["points"], folder)), "start": None}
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
