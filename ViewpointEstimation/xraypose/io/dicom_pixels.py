"""From a DICOM radiograph's stored values to an image that is high in bone, and its exposed part."""

import numpy as np
from PIL import Image, ImageDraw
from pydicom import Dataset

from xraypose.io.dicom_header import FLUOROSCOPY, header_geometry
from xraypose.io.dicom_tags import (
    frame_tags,
    is_localizer,
    is_padding,
    number,
    numbers,
    positive,
    word,
    words,
)
from xraypose.io.pictures import grey
from xraypose.io.radiograph import Radiograph

try:
    from pydicom.pixels import apply_color_lut, apply_modality_lut
except ModuleNotFoundError:  # Slicer 5.10 has pydicom 2.4
    from pydicom.pixel_data_handlers.util import apply_color_lut, apply_modality_lut  # type: ignore[no-redef]

_EDGES = ("LeftVerticalEdge", "RightVerticalEdge", "UpperHorizontalEdge", "LowerHorizontalEdge")
# CT scanners fill what they did not scan with -2000, -2048 or -3024, and often do not say so.
_UNTAGGED_PADDING = -2000


def radiograph_from_dicom(header: Dataset, stored: np.ndarray, frame: int = 0) -> Radiograph:
    """`stored` is one frame as pydicom gives it: neither rescaled nor inverted."""
    tags = frame_tags(header, frame)
    return Radiograph(
        high_in_bone(tags, stored), exposed=exposed_pixels(tags, stored), **header_geometry(header, frame)
    )


def high_in_bone(tags: Dataset, stored: np.ndarray) -> np.ndarray:
    """As near to line integrals as the header allows. No window is applied, because windows clip."""
    photometric = word(tags, "PhotometricInterpretation")
    if photometric == "PALETTE COLOR":
        stored = apply_color_lut(stored, tags)
    relationship = word(tags, "PixelIntensityRelationship") if stored.ndim == 2 else ""
    sign = number(tags, "PixelIntensityRelationshipSign") if stored.ndim == 2 else None
    values = grey(stored)
    if relationship == "LIN":
        intensity = _highest_stored(tags) - values if sign == -1 else values
        # The floor keeps the noise in unexposed pixels from taking up the whole range.
        return -np.log(np.maximum(intensity, 0) + 1 + intensity.max(initial=0) / 4000)
    if sign:
        return values if sign < 0 else -values
    # With these two, a modality LUT would lead back to linear values (C.8.7.1.1.2).
    if stored.ndim == 2 and not (relationship in ("LOG", "DISP") and tags.get("ModalityLUTSequence")):
        values = _after_modality_lut(tags, stored)
    shown_inverted = photometric == "MONOCHROME1" or word(tags, "PresentationLUTShape") == "INVERSE"
    bone_shown_dark = word(tags, "Modality") in FLUOROSCOPY
    return values if shown_inverted == bone_shown_dark else -values


def _highest_stored(tags: Dataset) -> float:
    bits = int(positive(tags, "BitsStored") or 16) - (tags.get("PixelRepresentation") == 1)
    return 2.0**bits - 1


def _after_modality_lut(tags: Dataset, stored: np.ndarray) -> np.ndarray:
    if tags.get("ModalityLUTSequence"):
        return apply_modality_lut(stored, tags).astype(np.float32)
    slope, intercept = number(tags, "RescaleSlope") or 1, number(tags, "RescaleIntercept") or 0
    return stored.astype(np.float32) * slope + intercept


def exposed_pixels(tags: Dataset, stored: np.ndarray) -> np.ndarray | None:
    """False under the shutter, the collimator and padding; None if they cover nothing, or everything."""
    exposed = np.ones(stored.shape[:2], bool)
    for device in ("Shutter", "Collimator"):
        for shape in words(tags, f"{device}Shape"):
            if (opening := _opening(tags, device, shape)) is not None:
                exposed &= opening
    if stored.ndim == 2 and (padding := is_padding(tags, stored)) is not None:
        exposed &= ~padding
    if stored.ndim == 2 and is_localizer(tags):
        exposed &= _after_modality_lut(tags, stored) > _UNTAGGED_PADDING
    return exposed if exposed.any() and not exposed.all() else None


def _opening(tags: Dataset, device: str, shape: str) -> np.ndarray | None:
    """True inside one shape. Its coordinates count from 1, and pairs are (row, column) (C.7.6.11)."""
    rows, columns = tags.Rows, tags.Columns
    row, column = np.ogrid[1 : rows + 1, 1 : columns + 1]
    if shape == "RECTANGULAR":
        left, right, upper, lower = np.array([number(tags, device + edge) for edge in _EDGES], dtype=float)
        edge = int(device == "Shutter")  # a collimator's edge is itself hidden (C.8.7.3.1.1)
        # Some makers write edges in units of their own. Those are no guide to this image.
        if 0 <= left < right <= columns + 1 and 0 <= upper < lower <= rows + 1:
            return (
                (left < column + edge) & (column - edge < right) & (upper < row + edge) & (row - edge < lower)
            )
    elif shape == "CIRCULAR":
        centre = numbers(tags, f"CenterOfCircular{device}", 2)
        if centre is not None and (radius := positive(tags, f"RadiusOfCircular{device}")):
            return (row - centre[0]) ** 2 <= radius**2 - (column - centre[1]) ** 2
    elif shape == "POLYGONAL":
        vertices = numbers(tags, f"VerticesOfThePolygonal{device}")
        if vertices is not None and vertices.size >= 6 and vertices.size % 2 == 0:
            canvas = Image.new("1", (columns, rows))
            ImageDraw.Draw(canvas).polygon((vertices[::-1] - 1).tolist(), fill=1)
            return np.array(canvas)
    return None
