"""What a DICOM header says of a radiograph's geometry. Section numbers are those of PS3.3."""

from typing import Any

import numpy as np
from pydicom import Dataset
from scipy.spatial.transform import Rotation

from xraypose.geometry.rotations import CArmAngles, c_arm_from_rotation, named_view, rotation_from_c_arm
from xraypose.io.dicom_rt import rt_is_mirrored, rt_principal_point, rt_rotation
from xraypose.io.dicom_tags import frame_tags, is_localizer, number, numbers, positive, spacing, word, words
from xraypose.io.radiograph import ASSUMED_DETECTOR_SIDE, LARGEST_GANTRY_RADIUS

FLUOROSCOPY = ("XA", "RF")
_VIEW_BY_POSITION = {"AP": "AP", "PA": "PA", "LL": "left-lateral", "RL": "right-lateral"}
_RAS_BY_LETTER = dict(zip("RAHLPF", np.vstack([np.eye(3), -np.eye(3)]), strict=True))


def header_geometry(header: Dataset, frame: int = 0) -> dict[str, Any]:
    """Keywords for `Radiograph`: all but its pixels and `exposed`. None stands for unknown."""
    tags = frame_tags(header, frame)
    if is_localizer(tags):
        # Its spacing holds at the isocentre, so that is where its detector is taken to stand.
        distance = positive(tags, "DistanceSourceToPatient")
        distance = distance if distance and distance <= LARGEST_GANTRY_RADIUS else None
        pixel_spacing = _pair(spacing(tags, "PixelSpacing"))
        return {"pixel_spacing": pixel_spacing, "sdd": distance, "sod": distance, "is_localizer": True}
    sdd, sod = _distances(tags)
    stated = _pair(_detector_spacing(tags, sdd / sod if sdd and sod else None))
    pixel_spacing = stated or _pair(_guessed_spacing(tags))
    return {
        "pixel_spacing": pixel_spacing,
        "spacing_is_guess": stated is None and pixel_spacing is not None,
        "c_arm_angles": header_angles(tags, frame),
        "sdd": sdd,
        "sod": sod,
        "principal_point": pixel_spacing and _principal_point(tags, pixel_spacing),
        "likely_mirrored": _likely_mirrored(tags),
    } | (_tilted_beam(tags, sdd, pixel_spacing) if sdd and pixel_spacing else {})


def header_angles(tags: Dataset, frame: int = 0) -> CArmAngles | None:
    """Where the header puts the detector, relative to the patient. It is often a few degrees out."""
    if (rotation := rt_rotation(tags)) is not None:
        return c_arm_from_rotation(Rotation.from_matrix(rotation))
    primary = number(tags, "PositionerPrimaryAngle")
    if primary is not None and word(tags, "PositionerType") in ("", "CARM"):
        secondary = number(tags, "PositionerSecondaryAngle") or 0.0
        return CArmAngles(
            primary + _swept(tags, "Primary", frame), secondary + _swept(tags, "Secondary", frame)
        )
    view = _VIEW_BY_POSITION.get(word(tags, "ViewPosition"))
    return named_view(view) if view else None


def _swept(tags: Dataset, which: str, frame: int) -> float:
    """A rotating C-arm gives one step for all frames, or each frame's offset (C.8.7.5.1.3)."""
    steps = numbers(tags, f"Positioner{which}AngleIncrement")
    if steps is None:
        return 0.0
    return float(steps[0] * frame if steps.size == 1 else steps[min(frame, steps.size - 1)])


def _pair(values: np.ndarray | None) -> tuple[float, float] | None:
    return None if values is None else (float(values[0]), float(values[1]))


def _distances(tags: Dataset) -> tuple[float | None, float | None]:
    """From the source to the detector, and to the patient."""
    sdd = positive(tags, "RTImageSID", "DistanceSourceToDetector", "RadiationMachineSAD")
    sod = positive(tags, "RadiationMachineSAD", "DistanceSourceToIsocenter", "DistanceSourceToPatient")
    if magnification := positive(tags, "EstimatedRadiographicMagnificationFactor"):
        sdd, sod = sdd or (sod and sod * magnification), sod or (sdd and sdd / magnification)
    return sdd, None if sdd and sod and sod > sdd else sod


def _detector_spacing(tags: Dataset, magnification: float | None) -> np.ndarray | None:
    imager, plain = spacing(tags, "ImagerPixelSpacing"), spacing(tags, "PixelSpacing")
    # Correcting for magnification only ever shrinks PixelSpacing (10.7.1.1). One that is much the larger
    # means that the image was reduced, and that ImagerPixelSpacing was left as it was.
    if imager is not None and plain is not None and plain.min() > 1.5 * imager.max():
        imager = None
    if plain is not None and word(tags, "PixelSpacingCalibrationType"):
        plain = plain * (positive(tags, "EstimatedRadiographicMagnificationFactor") or magnification or 1)
    found = (
        spacing(tags, "ImagePlanePixelSpacing"),
        imager,
        plain,
        spacing(tags, "NominalScannedPixelSpacing"),
    )
    return next((pair for pair in found if pair is not None), None)


def _guessed_spacing(tags: Dataset) -> np.ndarray | None:
    """The field's size over the number of pixels. A round field is taken to span the shorter side."""
    size = np.array([tags.Columns, tags.Rows])
    shape = spacing(tags, "PixelAspectRatio")
    shape = np.ones(2) if shape is None else shape
    for keyword in ("FieldOfViewDimensionsInFloat", "FieldOfViewDimensions", "IntensifierSize"):
        if (field := spacing(tags, keyword)) is not None:
            return field / size if tags[keyword].VM == 2 else field * shape / (size * shape).min()
    return None if shape[0] == shape[1] else ASSUMED_DETECTOR_SIDE * shape / (size * shape).max()


def _principal_point(tags: Dataset, pixel_spacing: tuple[float, float]) -> tuple[float, float] | None:
    """Only RT Images and Enhanced XA record it."""
    return _pair(rt_principal_point(tags, pixel_spacing)) or _pair(_isocentre_pixel(tags, pixel_spacing))


def _isocentre_pixel(tags: Dataset, pixel_spacing: tuple[float, float]) -> np.ndarray | None:
    """The image is a part of the detector, binned, turned clockwise, then flipped (C.8.11.4, C.8.19.5)."""
    isocentre, origin = (
        numbers(tags, "PositionOfIsocenterProjection", 2),
        numbers(tags, "FieldOfViewOrigin", 2),
    )
    element = spacing(tags, "DetectorElementSpacing")
    if isocentre is None or origin is None or element is None:
        return None
    size = np.array([tags.Columns, tags.Rows])
    turns = round((number(tags, "FieldOfViewRotation") or 0) / 90) % 4
    x, y = ((isocentre - origin)[::-1] + 0.5) * element - np.roll(size * pixel_spacing, turns) / 2
    for _ in range(turns):
        x, y = -y, x
    if word(tags, "FieldOfViewHorizontalFlip") == "YES":
        x = -x
    return np.divide((x, y), pixel_spacing) + (size - 1) / 2


def _tilted_beam(tags: Dataset, sdd: float, pixel_spacing: tuple[float, float]) -> dict[str, Any]:
    """A beam that meets the image's middle at a slant has its source over another pixel (C.8.7.5.1.4)."""
    primary, secondary = np.radians(
        [number(tags, f"Detector{n}Angle") or 0 for n in ("Primary", "Secondary")]
    )
    if not 0 < max(abs(primary), abs(secondary)) < np.pi / 3:
        return {}
    along = sdd * np.array([np.sin(primary) * np.cos(secondary), -np.sin(secondary)])
    middle = (np.array([tags.Columns, tags.Rows]) - 1) / 2
    return {
        "sdd": float(sdd * np.cos(primary) * np.cos(secondary)),
        "principal_point": _pair(middle - along / pixel_spacing),
    }


def _likely_mirrored(tags: Dataset) -> bool | None:
    """Whether the image is shown as from behind the detector, rather than as the source sees it."""
    modality, angles = word(tags, "Modality"), header_angles(tags)
    if modality == "RTIMAGE":
        return rt_is_mirrored(tags)
    axes = [_RAS_BY_LETTER.get(letters[:1]) for letters in words(tags, "PatientOrientation")]
    if angles and len(axes) == 2 and axes[0] is not None and axes[1] is not None:
        along_beam = np.cross(axes[0], axes[1]) @ rotation_from_c_arm(angles).as_matrix()[2]
        if abs(along_beam) > 0.3:
            return bool(along_beam < 0)
    if modality in FLUOROSCOPY:
        return True
    # By custom a frontal film is shown as if facing the patient, whichever way the beam went.
    return {"AP": False, "PA": True}.get(word(tags, "ViewPosition"))
