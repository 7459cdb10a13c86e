"""The benchmark's measurements, and its table."""

import csv
from collections import defaultdict
from dataclasses import asdict, dataclass, fields

COLUMNS = {"numba": "Ours", "scipy": "Ours, with only Slicer's packages"}
OURS = "xraypose"
"""The program of a row that does not depend on the back end."""


@dataclass(frozen=True)
class Row:
    task: str
    ct: str
    program: str
    """`OURS`, one of our back ends, or a peer."""
    seconds: float
    error_percent: float | None = None
    sharpness: float | None = None
    error_mm: float | None = None
    megabytes: float | None = None
    note: str = ""
    counts: bool = True
    """False if it is not accurate enough to be compared."""

    @classmethod
    def of_images(cls, task, ct, program, seconds, quality, interpolated, note=""):
        error, sharpness = 100 * quality.error, quality.sharpness
        return cls(
            task, ct, program, seconds, error, sharpness, note=note, counts=quality.is_enough(interpolated)
        )

    @property
    def is_ours(self):
        return self.program in (*COLUMNS, "torch", OURS)

    def __str__(self):
        formats = {"error_percent": "{:.2f} %", "sharpness": "{:.2f}", "error_mm": "{:.2f} mm"}
        formats |= {"megabytes": "{:.0f} MB", "note": "{}"}
        details = [
            text.format(v) for name, text in formats.items() if (v := getattr(self, name)) not in (None, "")
        ]
        details += ["not counted"] * (not self.counts)
        return duration(self.seconds) + f" ({', '.join(details)})" * bool(details)


def duration(seconds):
    value, unit = (1000 * seconds, "ms") if seconds < 0.9995 else (seconds, "s")
    return f"{value:.{0 if value >= 9.95 else 1 if value >= 0.995 else 2}f} {unit}"


def _ratio(value):
    return f"{value:.{1 if value < 99.95 else 0}f}"


def grouped(rows):
    """By task and CT, in the order in which they came."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.task, row.ct].append(row)
    return groups


def markdown(rows):
    headings = ["Task", "CT", *COLUMNS.values(), "Peers", "Times the fastest peer's speed"]
    lines = [headings, ["---"] * len(headings)]
    for (task, ct), group in grouped(rows).items():
        first = [row for row in group if row.is_ours and row.program != "scipy"]
        second = [row for row in group if row.program == "scipy"]
        peers = sorted((row for row in group if not row.is_ours), key=lambda row: row.seconds)
        fastest = next((row.seconds for row in peers if row.counts), None)
        ratios = [_ratio(fastest / row.seconds) if row.counts else "-" for row in first + second if fastest]
        cells = ["<br>".join(map(str, each)) for each in (first, second)]
        lines.append(
            [task, ct, *cells, "<br>".join(f"{row.program} {row}" for row in peers), "; ".join(ratios)]
        )
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, [field.name for field in fields(Row)])
        writer.writeheader()
        writer.writerows(map(asdict, rows))
