"""The crops of an X-ray that a classifier is shown."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

from xraypose.io.radiograph import Radiograph
from xraypose.render.warping import warp_many

UPRIGHT_DEGREES = 22.0
"""Most training images are rolled by no more than this."""

_GOLDEN_ANGLE = 137.50776
_SIDES = (1.0, 0.8, 0.9, 0.7, 1.1)
_SHIFT = 0.06
_SHARPENING = 0.8


class Crop(NamedTuple):
    side: float = 1.0
    """As a share of the image's longer side."""
    right: float = 0.0
    """From the image's middle, as a share of its longer side."""
    down: float = 0.0
    roll: float = 0.0
    """Degrees."""


def spread_crops(rolls: np.ndarray) -> list[Crop]:
    """A crop for each roll: the whole image first, then other sizes and places."""
    index = np.arange(len(rolls))
    heading, distance = np.radians(index * _GOLDEN_ANGLE), _SHIFT * np.sqrt(index / max(len(rolls), 1))
    columns = np.resize(_SIDES, len(rolls)), distance * np.cos(heading), distance * np.sin(heading), rolls
    return [Crop(*values) for values in np.column_stack(columns).tolist()]


def unit_range(pixels: np.ndarray) -> np.ndarray:
    """Stretched to run from 0 to 1, but for a few outlying pixels."""
    ordered = np.sort(pixels, axis=None)
    low, high = ordered[[len(ordered) // 200, -1 - len(ordered) // 200]]
    return ((pixels - low) / max(high - low, np.float32(1e-30))).clip(0, 1)


def sharpened(images: np.ndarray) -> np.ndarray:
    """Shrinking and turning blur a crop, while most training images were sharpened."""
    blurred = ndimage.gaussian_filter(images, 1.0, radius=2, axes=(-2, -1))
    return (images + _SHARPENING * (images - blurred)).clip(0, 1)


class Cropper:
    """Cuts square crops of `side` pixels from one radiograph. What lies outside it is black."""

    def __init__(self, radiograph: Radiograph, side: int, mirrored: bool) -> None:
        camera = radiograph.unposed_camera()
        extent = np.multiply(camera.image_size, camera.pixel_spacing)
        size = np.maximum(np.round(extent / extent.max() * side * 2), 1).astype(int).tolist()
        small = _shrunk(radiograph.pixels, size)
        exposed = np.ones_like(small)
        if radiograph.exposed is not None:
            exposed = _shrunk(radiograph.exposed, size)
            small = np.where(exposed > 0.99, small, np.median(small[exposed >= min(exposed.max(), 0.99)]))
        columns = slice(None, None, -1 if mirrored else 1)
        self._pixels, self._exposed = unit_range(small)[:, columns], exposed[:, columns]
        self._side = side
        self._radians_per_side = extent.max() / camera.sdd
        off_axis = ((np.array(camera.image_size) - 1) / 2 - camera.principal_point) * camera.pixel_spacing
        self._middle = off_axis / camera.sdd * (-1 if mirrored else 1, 1)

    def images(self, crops: Sequence[Crop], negative: bool = False) -> np.ndarray:
        """Float32 [crop, 1, row, column]."""
        pixels = (1 - self._pixels if negative else self._pixels) * self._exposed
        scaled = {}
        images = np.empty((len(crops), 1, self._side, self._side), np.float32)
        for image, crop in zip(images, crops, strict=True):
            if crop.side not in scaled:
                size = np.maximum(np.round(np.array(pixels.shape[::-1]) / 2 / crop.side), 1).astype(int)
                scaled[crop.side] = np.pad(_shrunk(pixels, size.tolist()), 1)
            size = np.array(scaled[crop.side].shape[::-1])
            per_side = (size - 2) / pixels.shape[::-1] * 2 * self._side
            cos, sin = np.cos(np.radians(crop.roll)), np.sin(np.radians(crop.roll))
            linear = per_side[:, None] * np.array([[cos, -sin], [sin, cos]]) * crop.side / self._side
            centre = (size - 1) / 2 + per_side * (crop.right, crop.down)
            old_from_new = np.eye(3)
            old_from_new[:2, :2], old_from_new[:2, 2] = (
                linear,
                centre - linear.sum(axis=1) * (self._side - 1) / 2,
            )
            image[:] = warp_many(scaled[crop.side], old_from_new[None], (self._side, self._side))
        return images

    def camera_from_crops(self, crops: Sequence[Crop]) -> Rotation:
        """A crop is, very nearly, what the camera would see if turned to its middle and rolled."""
        right, down = (self._middle + np.array(crops)[:, 1:3] * self._radians_per_side).T
        pans = Rotation.from_rotvec(np.stack([-np.arctan(down), np.arctan(right), 0 * down], axis=1))
        return pans * Rotation.from_euler("z", np.array(crops)[:, 3:], degrees=True)


def _shrunk(pixels: np.ndarray, size: list[int]) -> np.ndarray:
    # A large image is first thinned by slicing, so that the time does not grow with its size.
    row_step, column_step = np.maximum(np.array(pixels.shape) // size[::-1] // 4, 1)
    thinned = pixels[row_step // 2 :: row_step, column_step // 2 :: column_step]
    picture = Image.fromarray(np.ascontiguousarray(thinned, np.float32))
    return np.asarray(picture.resize((size[0], size[1]), Image.Resampling.HAMMING))
