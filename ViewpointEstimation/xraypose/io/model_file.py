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
_METHOD = "quaternion classes"


@dataclass(frozen=True, eq=False)
class ModelDescription:
    classes: np.ndarray
    """Unit quaternions (n, 4), camera from RAS, in the order of the logits."""
    mode_radius: float
    """Degrees: how far one answer's probability spreads."""
    input_size: int
    """Images are this square, from 0 to 1 with bone high, and black outside the X-ray."""
    every_roll: bool
    """Whether it was trained on images turned by any angle."""
    card: dict[str, Any]
    """Its `note`, `training` and `accuracy`."""


def properties(description: Mapping[str, Any]) -> dict[str, str]:
    """The ONNX metadata for a description, which has the names of `ModelDescription` and of its card."""
    classes = np.round(description["classes"], 6).tolist()
    return {_KEY: json.dumps({"format": FORMAT, **description, "classes": classes}, separators=(",", ":"))}


def description_in(metadata: Mapping[str, str]) -> ModelDescription:
    try:
        content = json.loads(metadata[_KEY])
        method, classes = content["method"], np.array(content["classes"], float)
        radius, side = float(content["mode_radius"]), int(content["input_size"])
        lengths = np.linalg.norm(classes, axis=1, keepdims=True)
        sound = (
            classes.shape[1:] == (4,)
            and np.allclose(lengths, 1, atol=1e-3)
            and radius > 0
            and 0 < side < 4096
        )
        card = {name: content[name] for name in ("note", "training", "accuracy")}
        every_roll = bool(content["every_roll"])
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError):
        sound = False
    if not sound:
        raise InputError("the model's description is damaged")
    if method != _METHOD:
        raise InputError(f"this model's method, {method!r:.40}, is from a newer xraypose; update it")
    return ModelDescription(classes / lengths, radius, side, every_roll, card)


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
