"""Results and cameras as JSON, and poses as ITK transforms. docs/files.md describes both."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from xraypose.errors import InputError
from xraypose.geometry.camera import Camera
from xraypose.geometry.volume import RAS_FROM_LPS
from xraypose.io.files import PathLike, blaming, first_bytes, make_folder, replacing
from xraypose.io.limits import MAX_CAMERA_FILE_BYTES
from xraypose.io.result import Alternative, Result, Uncertainty, Verdict

FORMAT = 1
_CAMERA_KEYS = ("projection", "image_size", "pixel_spacing")


def camera_to_json(camera: Camera) -> dict[str, Any]:
    return {
        "rotation": camera.rotation.tolist(),
        "quaternion": camera.quaternion.tolist(),
        "mirrored": camera.mirrored,
        "source": camera.source.tolist(),
        "projection": camera.projection.tolist(),
        "image_size": list(camera.image_size),
        "pixel_spacing": list(camera.pixel_spacing),
        "sdd": camera.sdd,
        "principal_point": list(camera.principal_point),
        "table_axis": camera.table_axis,
        "c_arm_angles": camera.c_arm_angles._asdict(),
    }


def camera_from_json(content: dict[str, Any]) -> Camera:
    """The projection is what counts. `mirrored`, if present, settles its sign."""
    if missing := [key for key in _CAMERA_KEYS if key not in content]:
        raise InputError(f"a camera needs {', '.join(_CAMERA_KEYS)}, but this has no {' or '.join(missing)}")
    mirrored = content.get("mirrored")
    if mirrored not in (True, False, None):
        raise InputError("mirrored must be true or false")
    table_axis = content.get("table_axis")
    if table_axis not in (0, 1, None):
        raise InputError("table_axis must be 0, 1 or null")
    try:
        camera = Camera.from_projection(*(content[key] for key in _CAMERA_KEYS), mirrored=mirrored)
    except OverflowError:
        raise InputError("one of the camera's numbers is too large") from None
    return camera if table_axis is None else replace(camera, table_axis=int(table_axis))


def result_to_json(result: Result) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "verdict": result.verdict,
        "reason": result.reason,
        "confidence": float(result.confidence),
        "score": float(result.score),
        **camera_to_json(result.camera),
        "inverted": bool(result.inverted),
        "assumed": {name: np.asarray(value).tolist() for name, value in result.assumed.items()},
        "estimated": list(result.estimated),
        "uncertainty": result.uncertainty and {k: list(v) for k, v in vars(result.uncertainty).items()},
        "alternatives": [
            {"score": float(other.score), **camera_to_json(other.camera)} for other in result.alternatives
        ],
    }


def result_from_json(content: dict[str, Any]) -> Result:
    try:
        if content["verdict"] not in get_args(Verdict):
            raise InputError(f"verdict must be one of {', '.join(get_args(Verdict))}")
        bars = content["uncertainty"]
        return Result(
            camera=camera_from_json(content),
            verdict=content["verdict"],
            reason=str(content["reason"]),
            confidence=float(content["confidence"]),
            score=float(content["score"]),
            inverted=bool(content["inverted"]),
            alternatives=tuple(
                Alternative(camera_from_json(other), float(other["score"]))
                for other in content["alternatives"]
            ),
            assumed=dict(content["assumed"]),
            estimated=tuple(map(str, content["estimated"])),
            uncertainty=bars
            and Uncertainty(*(tuple(map(float, bars[k])) for k in ("degrees", "millimetres"))),
        )
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"this is not a whole result: it has no {error.args[0]}") from None
    except (TypeError, ValueError, OverflowError):
        raise InputError("this is not a result: one of its values is of the wrong kind") from None


def write_camera(path: PathLike, camera: Camera) -> None:
    make_folder(Path(path).parent)
    write_json(path, {"format": FORMAT, **camera_to_json(camera)})


def read_result(path: PathLike) -> Result:
    """A result as `xraypose estimate` wrote it."""
    with blaming(path):
        return result_from_json(read_json(path))


def read_json(path: PathLike) -> dict[str, Any]:
    with blaming(path):
        text = first_bytes(Path(path), MAX_CAMERA_FILE_BYTES + 1)
        if len(text) > MAX_CAMERA_FILE_BYTES:
            raise InputError(
                f"a camera or a result is a JSON file of at most {MAX_CAMERA_FILE_BYTES:,} bytes"
            )
        try:
            content = json.loads(text)
        except json.JSONDecodeError as error:
            raise InputError(f"this is not valid JSON (line {error.lineno}, column {error.colno})") from None
        except (ValueError, RecursionError):
            raise InputError("this is not a JSON file") from None
        if not isinstance(content, dict):
            raise InputError(f"the JSON must be an object with the keys {', '.join(_CAMERA_KEYS)}")
        if content.get("format", FORMAT) != FORMAT:
            raise InputError(
                f"only format {FORMAT} can be read, not {content['format']!r:.20}; update xraypose"
            )
        return content


def write_json(path: PathLike, content: dict[str, Any]) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json_text(content), encoding="ascii")


def json_text(content: dict[str, Any]) -> str:
    """One key a line, which keeps a matrix readable."""
    lines = (f"  {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in content.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def tfm_text(camera: Camera) -> str:
    """The rigid ITK transform from a CT point in LPS to the radiograph's own frame."""
    return transform_text(camera.radiograph_from_ras @ RAS_FROM_LPS)


def transform_text(matrix: np.ndarray) -> str:
    parameters = [*matrix[:3, :3].ravel().tolist(), *matrix[:3, 3].tolist()]
    return (
        "#Insight Transform File V1.0\n#Transform 0\nTransform: AffineTransform_double_3_3\n"
        f"Parameters: {' '.join(map(repr, parameters))}\nFixedParameters: 0 0 0\n"
    )
