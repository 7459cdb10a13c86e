"""Ranking X-rays by how near their viewpoint is to another."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xraypose.estimate.classify.batch import Classified
from xraypose.estimate.classify.modes import OPPOSITE
from xraypose.geometry.metrics import geodesic_degrees
from xraypose.io.result import Verdict


class Match(NamedTuple):
    path: Path
    frame: int | None
    degrees: float
    verdict: Verdict
    confidence: float


def viewpoint_distance(first: np.ndarray, second: np.ndarray, *, mirror: bool, roll: bool) -> float:
    """Degrees between two rotations.

    With `mirror`, a view also equals its opposite, as it does if one image may be stored mirrored. Without
    `roll`, only the beam's direction counts.
    """
    readings = np.array([first, OPPOSITE @ first] if mirror else [first])
    if roll:
        return float(geodesic_degrees(readings, second).min())
    return float(np.degrees(np.arccos(np.clip(readings[:, 2] @ second[2], -1, 1))).min())


def nearest(
    images: Iterable[Classified], query: np.ndarray, *, mirror: bool = True, roll: bool = True
) -> list[Match]:
    """Nearest to the `query` rotation first. Images that the model does not know are left out."""
    matches = [
        Match(
            each.path,
            each.frame,
            viewpoint_distance(result.rotation, query, mirror=mirror, roll=roll),
            result.verdict,
            result.confidence,
        )
        for each in images
        if (result := each.result) and result.verdict != "failed"
    ]
    return sorted(matches, key=lambda match: match.degrees)
