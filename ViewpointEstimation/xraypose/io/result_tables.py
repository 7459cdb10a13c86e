"""The rows of summary.csv and joints.csv, from a result's JSON."""

from pathlib import Path
from typing import Any

_BARS = {unit: [f"uncertainty_{unit}_{axis}" for axis in "xyz"] for unit in ("degrees", "millimetres")}
_TURNS = [f"about_{axis}" for axis in "ras"]

SUMMARY_COLUMNS = (
    *("image", "frame", "result", "verdict", "confidence", "score"),
    *("primary_angle", "secondary_angle", "roll_angle", "source_r", "source_a", "source_s"),
    *_BARS["degrees"],
    *_BARS["millimetres"],
    *(
        "mirrored",
        "sdd",
        "pixel_spacing_x",
        "pixel_spacing_y",
        "assumed",
        "estimated",
        "reason",
        "ct",
        "bone",
    ),
)
JOINT_COLUMNS = ("image", "frame", "fixed", "moving", "degrees", *_TURNS, "verdict", "result", "ct")


def summary_row(content: dict[str, Any], path: Path) -> dict[str, Any]:
    row = {
        **{column: content.get(column) for column in SUMMARY_COLUMNS},
        **{f"{name}_angle": value for name, value in content["c_arm_angles"].items()},
        **{f"source_{axis}": value for axis, value in zip("ras", content["source"], strict=True)},
        **{f"pixel_spacing_{axis}": side for axis, side in zip("xy", content["pixel_spacing"], strict=True)},
        "result": path.name,
        "overlay": Path(content.get("overlay") or path.with_suffix(".png")).name,
        "verdict": str(content["verdict"]),
        "confidence": float(content["confidence"]),
        "assumed": " ".join(content["assumed"]),
        "estimated": " ".join(content["estimated"]),
    }
    for unit, bars in (content["uncertainty"] or {}).items():
        row.update(zip(_BARS[unit], bars, strict=True))
    return row


def joint_rows(content: dict[str, Any], path: Path) -> list[dict[str, Any]]:
    shared = {column: content[column] for column in ("image", "frame", "ct")} | {"result": path.name}
    return [
        shared | joint | dict(zip(_TURNS, joint["about_ras"], strict=True))
        for joint in content.get("joints", ())
    ]
