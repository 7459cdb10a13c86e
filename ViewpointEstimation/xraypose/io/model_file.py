"""A model is one ONNX file: a graph of standard operators, and a description in JSON among its metadata.

Its doc string, near the start of the file, holds the format and a checksum. Both are checked before any of
the rest is parsed, so damage to a single weight is noticed too.
"""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from xraypose.errors import InputError
from xraypose.io.files import first_bytes, replacing

FORMAT = 1
MAX_MODEL_BYTES = 2_000_000_000
INPUT, OUTPUTS = "images", ("logits", "familiarity")
BUILT_IN_MODEL_PATH = Path(__file__).parents[1] / "data" / "chest.onnx"

_BLANK = "0" * 64
UNSEALED = f"xraypose model, format {FORMAT}, sha256 {_BLANK}"
_SEAL = re.compile(rb"xraypose model, format (\d{1,9}), sha256 ([0-9a-f]{64})")
_SEAL_WITHIN_BYTES = 1000
_KEY = "xraypose"
_DAMAGED = "the model's description is damaged"
_PER_CATEGORY = "categories"
_CHOOSING = ("quaternion classes", "azimuth classes", "nearest neighbour")
METHODS = (*_CHOOSING, "euler classes", "quaternion regression", "azimuth regression")


@dataclass(frozen=True, eq=False)
class Readout:
    """How to read a network's outputs."""

    method: str
    classes: np.ndarray | None
    """For a method that chooses among rotations: unit quaternions (n, 4), camera from RAS, in order."""
    mode_radius: float
    """Degrees: how far one answer's probability spreads."""
    best_class: bool = False
    """Whether to answer with the likeliest class, and not with the mean of those around it."""


@dataclass(frozen=True, eq=False)
class ModelDescription:
    readouts: dict[str, Readout]
    """By category of object, in the order of the outputs. A model of CTs has one, whose name is empty."""
    input_size: int
    """Images are this square, from 0 to 1 with bone high, and black outside the X-ray."""
    every_roll: bool
    """Whether it was trained on images turned by any angle."""
    plain: bool
    """Whether it was trained with no zoom, processing or borders, and saw nothing to turn down."""
    card: dict[str, Any]
    """Its `note`, `training` and `accuracy`."""


def properties(description: ModelDescription) -> dict[str, str]:
    """The ONNX metadata for a description."""
    readouts = {
        name: vars(each) | {"classes": None if each.classes is None else each.classes.round(6).tolist()}
        for name, each in description.readouts.items()
    }
    content = readouts.get("") or {"method": _PER_CATEGORY, _PER_CATEGORY: readouts}
    content |= {name: getattr(description, name) for name in ("input_size", "every_roll", "plain")}
    return {_KEY: json.dumps({"format": FORMAT, **content, **description.card}, separators=(",", ":"))}


def description_in(metadata: Mapping[str, str]) -> ModelDescription:
    try:
        content = json.loads(metadata[_KEY])
        parts = content[_PER_CATEGORY] if content["method"] == _PER_CATEGORY else {"": content}
        description = ModelDescription(
            {name: _readout(part) for name, part in parts.items()},
            int(content["input_size"]),
            bool(content["every_roll"]),
            bool(content.get("plain")),
            {name: content[name] for name in ("note", "training", "accuracy")},
        )
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError):
        raise InputError(_DAMAGED) from None
    if not (description.readouts and 0 < description.input_size < 4096):
        raise InputError(_DAMAGED)
    return description


def _readout(content: Mapping[str, Any]) -> Readout:
    if (method := content["method"]) not in METHODS:
        raise InputError(f"this model's method, {method!r:.40}, is from a newer xraypose; update it")
    classes, radius = None, float(content["mode_radius"])
    if not radius > 0:
        raise InputError(_DAMAGED)
    if method in _CHOOSING:
        classes = np.array(content["classes"], float)
        lengths = np.linalg.norm(classes, axis=1, keepdims=True)
        if classes.shape[1:] != (4,) or not np.allclose(lengths, 1, atol=1e-3):
            raise InputError(_DAMAGED)
        classes /= lengths
    return Readout(method, classes, radius, bool(content.get("best_class")))


def write_sealed(path: Path, model: bytes) -> None:
    """Write a serialised model whose doc string is `UNSEALED`."""
    sealed = UNSEALED.replace(_BLANK, hashlib.sha256(model).hexdigest())
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write(model.replace(UNSEALED.encode(), sealed.encode(), 1))
        file.flush()
        os.fsync(file.fileno())


def read_sealed(path: Path) -> bytes:
    """The bytes of a whole model of this format."""
    seal = _SEAL.search(first_bytes(path, _SEAL_WITHIN_BYTES))
    if not seal:
        raise InputError("this is not a model that xraypose-train wrote")
    if int(seal[1]) != FORMAT:
        raise InputError(
            f"this model has format {int(seal[1])}, and only {FORMAT} can be read; update xraypose"
        )
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise InputError(f"a model is a file of at most {MAX_MODEL_BYTES:,} bytes")
    model = path.read_bytes()
    if hashlib.sha256(model.replace(seal[0], UNSEALED.encode(), 1)).hexdigest().encode() != seal[2]:
        raise InputError("the model is damaged or truncated: its checksum does not match")
    return model


def short_checksum(model: bytes) -> str:
    """Of what `read_sealed` gave. It stands for the model in results, as a file's name may be a patient's."""
    seal = _SEAL.search(model)
    assert seal
    return seal[2][:12].decode()
