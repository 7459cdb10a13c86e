"""What the formats share."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import Volume

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


@dataclass(frozen=True)
class Context:
    """What a format may leave out."""

    detector: Camera | None = None
    """The X-ray's own size, spacing, sdd and principal point. Its pose does not matter."""
    ct: Volume | None = None

    def needed_detector(self, format_name: str) -> Camera:
        if self.detector is None:
            raise InputError(f"{format_name} does not describe the whole detector, so it needs its X-ray")
        return self.detector


def numbers_in(text: str, count: int, what: str) -> np.ndarray:
    """Exactly `count` numbers, whatever lies between them."""
    found = np.array(_NUMBER.findall(text), float)
    if found.size != count or not np.isfinite(found).all():
        raise InputError(f"{what} must have {count} finite numbers, but has {np.isfinite(found).sum()}")
    return found


def lines_of(rows: Iterable[Iterable[float]], separator: str = " ") -> str:
    return "".join(separator.join(f"{value + 0:.15g}" for value in row) + "\n" for row in rows)


def unmirrored(camera: Camera) -> Camera:
    """The camera of the same image with its columns reversed, if it was mirrored."""
    if not camera.mirrored:
        return camera
    flip = np.array([[-1, 0, camera.image_size[0] - 1], [0, 1, 0], [0, 0, 1]])
    intrinsics = flip @ camera.intrinsics
    return Camera(camera.rotation, camera.source, intrinsics, camera.image_size, camera.pixel_spacing)
