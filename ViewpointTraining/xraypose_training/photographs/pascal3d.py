"""Reads the PASCAL3D+ data set (Xiang et al., 2014), and the pictures of Render for CNN (Su et al., 2015)."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from scipy.io import loadmat
from scipy.spatial.transform import Rotation

from xraypose.errors import InputError
from xraypose.estimate.classify.crops import Crop, Cropper
from xraypose.geometry.rotations import rotation_from_c_arm
from xraypose.io.files import FileError, reading
from xraypose.io.radiograph import MIN_IMAGE_SIDE, Radiograph
from xraypose_training.views import View

SYNSETS = {
    "aeroplane": "02691156",
    "bicycle": "02834778",
    "boat": "02858304",
    "bottle": "02876657",
    "bus": "02924116",
    "car": "02958343",
    "chair": "03001627",
    "diningtable": "04379243",
    "motorbike": "03790512",
    "sofa": "04256520",
    "train": "04468005",
    "tvmonitor": "03211117",
}
"""The data set's categories, and the names of their folders in Render for CNN."""

_VOC_LISTS = Path("PASCAL/VOCdevkit/VOC2012/ImageSets/Main")
_USUAL_FOCAL_PIXELS = 3000.0
_RENDERED_NAME = re.compile(r"_a(-?\d+)_e(-?\d+)_t(-?\d+)_d[^_]*\.(jpe?g|png)$", re.IGNORECASE)


class Sighting(NamedTuple):
    """One object in one picture."""

    path: Path
    angles: tuple[float, float, float]
    """Azimuth, elevation and theta, in degrees."""
    box: tuple[float, float, float, float] | None = None
    """Left, top, right and bottom, from the picture's corner. None for the whole picture."""
    focal_pixels: float = _USUAL_FOCAL_PIXELS


def rotations_of(sightings: list[Sighting]) -> Rotation:
    """Camera from object. The data set's angles are the C-arm's, but that its elevation is the source's."""
    return rotation_from_c_arm(np.array([each.angles for each in sightings]) * (1, -1, 1))


def categories_in(root: Path) -> list[str]:
    folders = (root / "Annotations").glob("*_pascal")
    if not (names := sorted(folder.name.removesuffix("_pascal") for folder in folders)):
        raise FileError(root, "this is no PASCAL3D+ folder: it has no Annotations/CATEGORY_pascal")
    return names


def read_sightings(root: Path, category: str, tick: Callable[[], None], *, test: bool) -> list[Sighting]:
    """The thesis's split: VOC's whole, unhidden validation objects are the test, and the rest is training."""
    if category not in (known := categories_in(root)):
        raise FileError(root, f"there is no category called {category!r} here, only {', '.join(known):.200}")
    with reading(path := root / _VOC_LISTS / ("val.txt" if test else "train.txt")):
        listed = set(path.read_text("utf-8").split())
    files = [each for each in _annotations(root, f"{category}_pascal") if each.stem in listed]
    sightings: list[Sighting] = []
    for file in files if test else files + _annotations(root, f"{category}_imagenet"):
        tick()
        with reading(file):
            sightings += _sightings_in(file, root / "Images" / file.parent.name, category, test)
    if not sightings:
        raise FileError(
            root, f"no {category} with a viewpoint is listed for {'testing' if test else 'training'}"
        )
    return sightings


def _annotations(root: Path, folder: str) -> list[Path]:
    return sorted((root / "Annotations" / folder).glob("*.mat"))


def _sightings_in(file: Path, pictures: Path, category: str, only_whole: bool) -> Iterator[Sighting]:
    record = loadmat(file, simplify_cells=True)["record"]
    objects: Any = record["objects"]
    for each in [objects] if isinstance(objects, dict) else objects:
        view = each.get("viewpoint")
        # With a distance of 0, the object has only a coarse viewpoint.
        if each["class"] != category or not isinstance(view, dict) or not _number(view, "distance"):
            continue
        if only_whole and (_number(each, "truncated") or _number(each, "occluded")):
            continue
        angles = float(view["azimuth"]), float(view["elevation"]), float(view["theta"])
        # Boxes are MATLAB's: they count from 1, and hold their last pixel.
        left, top, right, bottom = (np.asarray(each["bbox"], float) - (1, 1, 0, 0)).tolist()
        if not np.isfinite([*angles, left, top, right, bottom]).all():
            raise InputError("an object's viewpoint or box is not finite")
        focal_pixels = _number(view, "focal") * _number(view, "viewport") or _USUAL_FOCAL_PIXELS
        if min(right - left, bottom - top) >= 1:
            path = pictures / Path(record["filename"]).name
            yield Sighting(path, angles, (left, top, right, bottom), focal_pixels)


def _number(fields: dict[str, Any], name: str) -> float:
    """0 for a field that is absent or empty."""
    return float(np.sum(fields.get(name, 0)))


def read_synthetic(folder: Path, category: str) -> list[Sighting]:
    """Pictures cropped to their object, whose names hold the angles. Their tilt is minus theta."""
    own = (folder / name for name in {category, SYNSETS.get(category, category)})
    named = ((path, _RENDERED_NAME.search(path.name)) for each in own for path in each.rglob("*"))
    sightings = [Sighting(path, (float(m[1]), float(m[2]), -float(m[3]))) for path, m in named if m]
    if not sightings:
        raise FileError(folder / category, "no picture here is named like NAME_a090_e010_t000_d002.jpg")
    return sorted(sightings)


def view_of(sighting: Sighting, side: int) -> View:
    """The box in grey, as `classify` would show it to a network."""
    with reading(sighting.path), Image.open(sighting.path, formats=("JPEG", "PNG")) as picture:
        left, top, right, bottom = np.clip(sighting.box or (0, 0, *picture.size), 0, picture.size * 2).round()
        if right <= left or bottom <= top:
            raise InputError("an object's box lies outside this picture")
        box = picture.crop((left, top, right, bottom)).convert("F")
    longer = max(box.size)
    if (scale := -(-MIN_IMAGE_SIDE // min(box.size))) > 1:
        box = box.resize((box.width * scale, box.height * scale))
    pixels = np.zeros((side, side), np.float32)
    if np.ptp(grey := np.asarray(box)):
        pixels = Cropper(Radiograph(grey), side, mirrored=False).images([Crop()])[0, 0]
    return View(pixels, rotations_of([sighting]).as_matrix()[0], longer / 2 / sighting.focal_pixels, 1.0)
