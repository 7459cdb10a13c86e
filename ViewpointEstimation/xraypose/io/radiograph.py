"""An X-ray image and what is known of how it was taken."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.rotations import CArmAngles

ASSUMED_SDD = 1000.0
ASSUMED_GANTRY_RADIUS = 570.0
LARGEST_GANTRY_RADIUS = 800.0
"""A longer distance on a CT scanner is the one from its source to its detector."""
ASSUMED_DETECTOR_SIDE = 430.0
MIN_IMAGE_SIDE = 16
SCALE_FIELDS = {"sdd", "pixel_spacing"}
"""Together they give the focal length."""


@dataclass(frozen=True, eq=False)
class Radiograph:
    """Pixels as stored, [row, column], with the geometry that was read or given. None means unknown."""

    pixels: np.ndarray
    """High in bone, as far as the header tells. The estimator tries both polarities."""
    pixel_spacing: tuple[float, float] | None = None
    """Millimetres per column and per row, at the detector."""
    sdd: float | None = None
    """Source to detector, in mm; for a localizer, source to isocentre."""
    sod: float | None = None
    """Source to patient, in mm. It only tells the search where to begin."""
    principal_point: tuple[float, float] | None = None
    """The (column, row) nearest the source."""
    mirrored: bool | None = None
    """Set only by the user: the estimator then tries nothing else."""
    likely_mirrored: bool | None = None
    """What the header suggests. It only tells the search where to begin."""
    exposed: np.ndarray | None = None
    """False at pixels that the header marks as shutter, collimator or padding."""
    is_localizer: bool = False
    """A CT scout. Its spacing holds at the isocentre, so its detector is taken to stand there."""
    c_arm_angles: CArmAngles | None = None
    """Where the header puts the detector; the roll is unknown. It only tells the search where to begin."""
    spacing_is_guess: bool = False
    """True if `pixel_spacing` was worked out from something looser, such as the intensifier's size."""

    def __post_init__(self) -> None:
        pixels = np.asarray(self.pixels, dtype=np.float32)
        if pixels.ndim != 2 or min(pixels.shape) < MIN_IMAGE_SIDE:
            raise InputError(
                f"an X-ray must be a 2D image at least {MIN_IMAGE_SIDE} pixels each way, "
                f"but this has the shape {pixels.shape[::-1]}"
            )
        if not np.isfinite(pixels).all():
            raise InputError("the image has pixels that are not finite numbers")
        if self.exposed is not None:  # a mask of 0 and 1 would be taken for indices
            object.__setattr__(self, "exposed", np.asarray(self.exposed, dtype=bool))
        if self.exposed is not None and self.exposed.shape != pixels.shape:
            raise InputError(f"exposed must have the image's shape {pixels.shape}, not {self.exposed.shape}")
        shown = pixels if self.exposed is None else pixels[self.exposed]
        if shown.size == 0 or shown.min() == shown.max():
            raise InputError("the image is blank: every pixel has the same value")
        if self.sod is not None and not 0 < self.sod < np.inf:
            raise InputError(f"sod must be a positive number, not {self.sod}")
        object.__setattr__(self, "pixels", pixels)
        if self.c_arm_angles is not None:
            object.__setattr__(self, "c_arm_angles", CArmAngles(*self.c_arm_angles))
        self.unposed_camera()  # refuses impossible geometry

    @property
    def image_size(self) -> tuple[int, int]:
        """Columns, rows."""
        return self.pixels.shape[1], self.pixels.shape[0]

    @property
    def assumed(self) -> dict[str, Any]:
        """The geometry that is unknown, by name, with the values that stand in for it."""
        defaults = {
            "pixel_spacing": (ASSUMED_DETECTOR_SIDE / max(self.image_size),) * 2,
            "sdd": ASSUMED_GANTRY_RADIUS if self.is_localizer else ASSUMED_SDD,
            "principal_point": tuple((side - 1) / 2 for side in self.image_size),
        }
        guessed = {"pixel_spacing": self.pixel_spacing} if self.spacing_is_guess else {}
        return guessed | {name: value for name, value in defaults.items() if getattr(self, name) is None}

    def with_geometry(self, **given: Any) -> "Radiograph":
        """A copy in which the given fields, unless None, replace what was read."""
        given = {name: value for name, value in given.items() if value is not None}
        if "pixel_spacing" in given:
            given.setdefault("spacing_is_guess", False)
        return replace(self, **given)

    def with_corrections(self, **given: Any) -> "Radiograph":
        """`with_geometry`, for values that a user has copied from a real machine's data sheet or header."""
        corrected = self.with_geometry(**given)
        if corrected.is_localizer and (corrected.sdd or 0) > LARGEST_GANTRY_RADIUS:
            raise InputError(
                f"a CT localizer's distance is from the source to the isocentre, about "
                f"{ASSUMED_GANTRY_RADIUS:g} mm; {corrected.sdd:g} mm must be that to the detector"
            )
        return corrected

    def unposed_camera(self) -> Camera:
        """A camera at the origin with this image's known and assumed geometry."""
        known = {
            "pixel_spacing": self.pixel_spacing,
            "sdd": self.sdd,
            "principal_point": self.principal_point,
        }
        geometry: dict[str, Any] = known | self.assumed
        return Camera.from_pose(
            np.eye(3), np.zeros(3), image_size=self.image_size, mirrored=bool(self.mirrored), **geometry
        )
