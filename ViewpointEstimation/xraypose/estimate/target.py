"""The X-ray as the estimator sees it: its local structure, at any scale."""

from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from xraypose.estimate.edges import WORKING_SIDE
from xraypose.estimate.features import SMOOTHING, Window, blur
from xraypose.estimate.field import exposed_field, unpadded_field
from xraypose.estimate.metal import without_metal
from xraypose.geometry.camera import Camera
from xraypose.io.radiograph import SCALE_FIELDS, Radiograph
from xraypose.render.arrays import Array
from xraypose.render.kernel import kernel_for
from xraypose.render.pyramid import area_weights

# A DRR is blurred by its two interpolations; this many pixels of blur gives the X-ray the same.
_RENDERING_BLUR = 0.55
_LARGEST_SIDE = 1024


def _resampled(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    if image.shape[::-1] == size:
        return image
    across, down = map(area_weights, image.shape[::-1], size)
    return np.ascontiguousarray((across @ (down @ image).T).T)


BLOCK = 10
"""Blocks of a level this many pixels wide are nearly independent of each other."""


@dataclass(frozen=True, eq=False)
class TargetLevel:
    """The X-ray at one scale, or a part of that."""

    window: Window
    features: np.ndarray
    """Of unit contrast, and zero outside the exposed field."""
    energy: float
    """The whole level's sum of squared features."""
    own_from_stored: np.ndarray
    """3x3, from the pixels of the stored image."""
    pixel_spacing: tuple[float, float]
    whole_size: tuple[int, int]
    origin: tuple[int, int] = (0, 0)
    _placed: dict[str, tuple[Window, Array]] = field(default_factory=dict, init=False)
    _parts: dict[tuple[int, ...], "TargetLevel"] = field(default_factory=dict, init=False)

    @property
    def size(self) -> tuple[int, int]:
        return self.features.shape[1], self.features.shape[0]

    def placed(self, backend: str) -> tuple[Window, Array]:
        """The window and the features, where the back end works."""
        if backend not in self._placed:
            place = kernel_for(backend).place
            self._placed[backend] = Window(place(self.window.weight)), place(self.features)
        return self._placed[backend]

    def part(self, low: np.ndarray, high: np.ndarray) -> "TargetLevel":
        """The whole blocks that hold the pixels from one (column, row) to another."""
        start = np.clip(low, 0, np.maximum(np.subtract(self.size, BLOCK), 0)).astype(int) // BLOCK * BLOCK
        stop = np.clip(np.ceil(high / BLOCK) * BLOCK, start + BLOCK, self.size).astype(int)
        left, top, right, bottom = box = (*start.tolist(), *stop.tolist())
        if box not in self._parts:
            area = np.s_[top:bottom, left:right]
            self._parts[box] = replace(
                self,
                window=Window(self.window.weight[area]),
                features=self.features[area],
                own_from_stored=self.own_from_stored - [[0, 0, left], [0, 0, top], [0, 0, 0]],
                origin=(left, top),
            )
        return self._parts[box]


class Target:
    """One radiograph. Every level covers its whole field of view, in pixels that are square or nearly.

    `calibration` gives intrinsics that the radiograph's own fields cannot hold. `field_of` is an earlier
    frame of the same run, whose exposed field is taken over.
    """

    def __init__(
        self, radiograph: Radiograph, calibration: Camera | None = None, field_of: "Target | None" = None
    ) -> None:
        self.radiograph = radiograph
        self.camera = calibration or radiograph.unposed_camera()
        """Its pose means nothing."""
        self.focal_length_is_open = not radiograph.is_localizer and bool(
            SCALE_FIELDS & set(radiograph.assumed)
        )
        self._extent = np.multiply(self.camera.image_size, self.camera.pixel_spacing)
        self._finest_pixel = max(min(self.camera.pixel_spacing), self._extent.max() / _LARGEST_SIDE)
        pixels = radiograph.pixels
        marked = np.ones(pixels.shape, bool) if radiograph.exposed is None else radiograph.exposed
        low, high = (
            float(pixels.min(where=marked, initial=np.inf)),
            float(pixels.max(where=marked, initial=-np.inf)),
        )
        scaled = np.where(marked, (pixels - np.float32(low)) / np.float32(high - low), np.float32(0))
        size = self._size(self._finest_pixel)
        self._pixels = _resampled(scaled, size)
        self._exposed: np.ndarray = field_of._exposed if field_of else self._find_field(marked, size)
        self._levels: dict[tuple[int, int], TargetLevel] = {}
        self.width = float(np.sqrt(self._extent.prod() * max(self._exposed.mean(), 0.01)))
        """The side, in mm on the detector, of a square as large as the exposed field."""

    def level(self, pixel_size: float) -> TargetLevel:
        """With pixels of about `pixel_size` mm on the detector, or as near as the image allows."""
        size = self._size(max(pixel_size, self._finest_pixel))
        if size not in self._levels:
            share = _resampled(self._exposed, size)
            image = _resampled(self._pixels * self._exposed, size) / np.maximum(share, np.float32(1e-3))
            window = Window(np.clip(2 * share - 1, 0, 1))
            detail = window.high_pass(
                window.high_pass(window.mean(image, float(np.hypot(_RENDERING_BLUR, SMOOTHING))))
            )
            # The means are one-sided at the field's edge, where a mere slope then passes for structure.
            window = Window(window.weight * np.clip(4 * blur(window.weight, 1.5) - 2.7, 0, 1))
            features = detail * window.contrast_gain(detail)
            resized = self.camera.resized(size)
            own_from_stored = resized.intrinsics @ np.linalg.inv(self.camera.intrinsics)
            self._levels[size] = TargetLevel(
                window, features, float((features**2).sum()), own_from_stored, resized.pixel_spacing, size
            )
        return self._levels[size]

    @cached_property
    def bounds(self) -> np.ndarray:
        """The field's lowest and highest (right, down), in mm on the detector from the image's middle."""
        lines = (self._exposed.max(axis=axis) for axis in (0, 1))
        shares = [(line.argmax() / len(line), 1 - line[::-1].argmax() / len(line)) for line in lines]
        return (np.transpose(shares) - 0.5) * self._extent

    @cached_property
    def with_metal_painted_out(self) -> "Target":
        painted = copy(self)
        painted._pixels, painted._levels = without_metal(self._pixels, self._exposed), {}
        return painted

    def posed_as(self, start: Camera) -> list[Camera]:
        """This image's camera at the pose of `start`; for a localizer, one for each way the table may run."""
        mirrored = start.mirrored if self.radiograph.mirrored is None else self.radiograph.mirrored
        camera = replace(self.camera, rotation=start.rotation, source=start.source).with_mirror(mirrored)
        if self.focal_length_is_open and start.image_size == camera.image_size:
            zoom = start.intrinsics[1, 1] / camera.intrinsics[1, 1]
            camera = replace(camera, intrinsics=camera.intrinsics * [zoom, zoom, 1])
        return (
            [replace(camera, table_axis=axis) for axis in (0, 1)]
            if self.radiograph.is_localizer
            else [camera]
        )

    def _find_field(self, marked: np.ndarray, size: tuple[int, int]) -> np.ndarray:
        if self.radiograph.is_localizer:
            found = unpadded_field(self.radiograph.pixels)
        else:
            found = exposed_field(_resampled(self._pixels, self._size(self._extent.max() / WORKING_SIDE)))
        shares = [_resampled(mask.astype(np.float32), size) for mask in (marked, found)]
        return (np.minimum(*shares) > 0.99).astype(np.float32)

    def _size(self, pixel_size: float) -> tuple[int, int]:
        columns, rows = np.maximum(np.round(self._extent / pixel_size), 8).astype(int).tolist()
        return columns, rows
