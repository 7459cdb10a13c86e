"""Masks and label maps, as one small volume for each bone."""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from xraypose.errors import InputError
from xraypose.geometry.volume import Volume, transform_points
from xraypose.io.files import FileError, PathLike, printable, reading
from xraypose.io.limits import MAX_BONES, MAX_CT_VOXELS, MAX_LABEL
from xraypose.io.result_names import name_key, safe_name, without_suffix
from xraypose.io.volume_files import is_volume_file, read_layers

_MOST_LISTED = 12


class _Segment(NamedTuple):
    name: str
    label: int
    layer: np.ndarray
    box: tuple[slice, ...]


def read_masks(paths: Sequence[PathLike], labels: Sequence[str | int] = ()) -> dict[str, Volume]:
    """Each bone of the files, cropped to itself, by a name that is safe in a file's name.

    `labels` chooses bones by name or by label value. Empty segments are passed over.
    """
    wanted = {name_key(safe_name(str(label))): str(label) for label in labels}
    masks: dict[str, Volume] = {}
    unmet, offered = set(wanted), []
    for path in dict.fromkeys(map(Path, paths)):
        with reading(path):
            segments, ras_from_ijk = _segments(path, has_company=len(paths) > 1)
            for segment in segments:
                offered.append(segment.name)
                keys = {name_key(segment.name), str(segment.label)}
                if wanted and not keys & wanted.keys():
                    continue
                if len(masks) == MAX_BONES:
                    raise InputError(f"there are more than {MAX_BONES} labels; choose some with --labels")
                unmet -= keys
                masks[_unused(segment.name, masks)] = _cropped(segment, ras_from_ijk)
    if unmet:
        missing = printable(", ".join(label for key, label in wanted.items() if key in unmet))
        listed = ", ".join(offered[:_MOST_LISTED]) + ", ..." * (len(offered) > _MOST_LISTED)
        raise FileError(paths[-1], f"nothing is labelled {missing}; the labels are {listed}")
    return masks


def _segments(path: Path, has_company: bool) -> tuple[list[_Segment], np.ndarray]:
    if not is_volume_file(path):
        raise InputError("a mask must be a NIfTI, NRRD or MetaImage file")
    voxels, ras_from_ijk, notes = read_layers(path, _check_size)
    layers = [_as_labels(layer) for layer in np.moveaxis(voxels, -1, 0)]
    boxes = [
        {label: box for label, box in enumerate(ndimage.find_objects(each), 1) if box} for each in layers
    ]
    stem = safe_name(re.sub(r"(?i)\.seg$", "", without_suffix(path.name)))
    if "Segment0_ID" in notes or "Segment0_Name" in notes:
        segments = [
            _Segment(safe_name(name) or str(label), label, layers[layer], boxes[layer][label])
            for name, layer, label in _slicer_segments(notes, boxes)
            if label in boxes[layer]
        ]
    elif len(layers) > 1:
        raise InputError("the file has several values a voxel, but does not list Slicer's segments")
    else:
        prefix = f"{stem}_" * has_company
        segments = [
            _Segment(stem if stem and len(boxes[0]) == 1 else f"{prefix}{label}", label, layers[0], box)
            for label, box in boxes[0].items()
        ]
    if not segments:
        raise InputError("the mask is empty")
    return segments, ras_from_ijk


def _slicer_segments(notes: dict[str, str], boxes: Sequence[dict]) -> Iterator[tuple[str, int, int]]:
    """Name, layer and label. Older files say neither of the last two, and give each segment a layer."""
    numbers = {int(match[1]) for key in notes if (match := re.fullmatch(r"Segment(\d+)_(ID|Name)", key))}
    for number in sorted(numbers):
        prefix = f"Segment{number}_"
        layer = int(notes.get(f"{prefix}Layer", 0 if f"{prefix}LabelValue" in notes else number))
        if layer < len(boxes):
            label = int(notes.get(f"{prefix}LabelValue", max(boxes[layer], default=1)))
            yield notes.get(f"{prefix}Name", ""), layer, label


def _check_size(size: Sequence[int]) -> None:
    if prod(size) > MAX_CT_VOXELS:
        raise InputError(f"the mask has {prod(size):,} voxels, and the limit is {MAX_CT_VOXELS:,}")


def _as_labels(layer: np.ndarray) -> np.ndarray:
    """Fractions from 0 to 1, as a network or a resampling leaves them, are inside from a half."""
    is_float = layer.dtype.kind == "f"
    if is_float:
        layer = np.nan_to_num(layer, copy=False)
    low, high = layer.min(), layer.max()
    if is_float and low > -0.5 and high < 1.5:
        return (layer >= 0.5).view(np.uint8)
    if low < 0 or high > MAX_LABEL or (is_float and any((plane % 1).any() for plane in layer)):
        raise InputError(f"this is not a mask: its voxels must be whole numbers from 0 to {MAX_LABEL}")
    return layer.astype(np.uint8 if high < 256 else np.uint16, copy=False)


def _cropped(segment: _Segment, ras_from_ijk: np.ndarray) -> Volume:
    """With a rim of one voxel, so that even a single slice is a volume."""
    affine = ras_from_ijk.copy()
    affine[:3, 3] = transform_points(ras_from_ijk, np.array([side.start - 1 for side in segment.box[::-1]]))
    return Volume(np.pad(segment.layer[segment.box] == segment.label, 1), affine)


def _unused(name: str, taken: dict[str, Volume]) -> str:
    keys = set(map(name_key, taken))
    variants = (name if number == 1 else f"{name}_{number}" for number in count(1))
    return next(each for each in variants if name_key(each) not in keys)
