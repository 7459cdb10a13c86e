"""What the formats share."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import RAS_FROM_LPS, Volume, transform_points
from xraypose.io.hounsfield import AIR_HU
from xraypose.io.limits import check_ct_size

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


@dataclass(frozen=True)
class Context:
    """What a camera file may leave out."""

    path: Path
    detector: Camera | None = None
    """The X-ray's own size, spacing, sdd and principal point. Its pose does not matter."""
    ct: Volume | None = None

    def needed_detector(self, kind: str) -> Camera:
        if self.detector is None:
            raise InputError(f"{kind} does not describe the whole detector, so its X-ray is needed too")
        return self.detector

    def needed_centre(self, kind: str) -> np.ndarray:
        if self.ct is None:
            raise InputError(f"{kind} is placed by the middle of the CT, so the CT is needed too")
        return self.ct.centre


@dataclass(frozen=True)
class Scene:
    """What is exported. Only some formats use the CT and the images, which are [row, column]."""

    camera: Camera
    ct: Volume | None = None
    xray: np.ndarray | None = None
    drr: np.ndarray | None = None

    @property
    def isocentre_distance(self) -> float:
        """From the source, along the beam's axis: to the depth of the CT's middle, if that is in the beam."""
        depth = 0.0 if self.ct is None else float(self.camera.depth(self.ct.centre))
        return depth if 0 < depth <= self.camera.sdd else 0.75 * self.camera.sdd


@dataclass(frozen=True)
class Export:
    """The contents of files, by what follows the name; the camera's comes first."""

    files: dict[str, str | bytes]
    notes: list[str] = field(default_factory=list)
    """What the user must know to use them."""


def numbers_in(text: str, count: int, what: str) -> np.ndarray:
    """Exactly `count` numbers, whatever lies between them."""
    found = np.array(_NUMBER.findall(text), float)
    if found.size != count or not np.isfinite(found).all():
        raise InputError(f"{what} must have {count} finite numbers, but has {np.isfinite(found).sum()}")
    return found


def array_in(content: Any, key: str, *shape: int) -> np.ndarray:
    """One value of a JSON object or an HDF5 group, with any axes of length one dropped."""
    try:
        value = content[key]
        if np.size(value) == np.prod(shape):
            array = np.array(value, float).reshape(shape)
            if np.isfinite(array).all():
                return array
    except (KeyError, TypeError, ValueError, OverflowError):
        pass
    raise InputError(f"{key} must be {'x'.join(map(str, shape)) + ' numbers' if shape else 'a number'}")


def lines_of(rows: Iterable[Iterable[float]], separator: str = " ") -> str:
    return "".join(separator.join(f"{value + 0:.15g}" for value in row) + "\n" for row in rows)


def camera_from_front(projection: np.ndarray, size: Any, spacing: Any) -> Camera:
    """From a 3x4 matrix, RAS to pixels, whose third coordinate is positive in front of the source."""
    mirrored = bool(np.linalg.det(projection[:, :3]) < 0)
    return Camera.from_projection(projection, tuple(size), tuple(spacing), mirrored=mirrored)


def signed_spacing(camera: Camera) -> np.ndarray:
    """Millimetres along the camera's x and y per column and per row, true to both focal lengths."""
    return camera.sdd / np.diag(camera.intrinsics)[:2]


def principal_offset(camera: Camera) -> np.ndarray:
    """From the image's middle to the principal point, in mm along the camera's x and y."""
    return (camera.principal_point - (np.array(camera.image_size) - 1) / 2) * signed_spacing(camera)


def unmirrored(camera: Camera) -> Camera:
    """The camera of the same image with its columns reversed, if it was mirrored."""
    flip = np.array([[-1, 0, camera.image_size[0] - 1], [0, 1, 0], [0, 0, 1]])
    return replace(camera, intrinsics=flip @ camera.intrinsics) if camera.mirrored else camera


def along_lps(ct: Volume) -> Volume:
    """The CT on a grid whose i, j and k run along L, P and S. Only an oblique or sheared one is blurred."""
    lps_from_old = RAS_FROM_LPS @ ct.ras_from_ijk
    steps = np.abs(lps_from_old[:3, :3])
    spacing = ct.spacing[np.argmax(steps / ct.spacing, axis=1)]
    extent = steps @ (ct.size - 1)
    size = np.ceil(extent / spacing - 1e-3).astype(int) + 1
    check_ct_size(size.tolist())
    lps_from_new = np.diag([*spacing, 1])
    lps_from_new[:3, 3] = transform_points(RAS_FROM_LPS, ct.centre) - (size - 1) / 2 * spacing
    old_from_new = np.linalg.solve(lps_from_old, lps_from_new)
    voxels = ndimage.affine_transform(
        np.maximum(ct.voxels, AIR_HU),
        old_from_new[2::-1, 2::-1],
        old_from_new[2::-1, 3],
        output_shape=size[::-1],
        order=1,
        mode="grid-constant",
        cval=AIR_HU,
    )
    return Volume(voxels, RAS_FROM_LPS @ lps_from_new)
