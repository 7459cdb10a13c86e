"""The folder into which results go."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from xraypose.errors import InputError
from xraypose.io.files import (
    FileError,
    PathLike,
    blaming,
    check_folder,
    first_bytes,
    identity,
    make_folder,
    replacing,
)
from xraypose.io.overlay import is_overlay, save_overlay
from xraypose.io.result import Result
from xraypose.io.result_files import json_text, read_json, result_to_json, tfm_text
from xraypose.io.result_names import name_key
from xraypose.io.tables import write_csv

_SUMMARY_COLUMNS = (
    *("image", "frame", "result", "verdict", "confidence", "score"),
    *("primary_angle", "secondary_angle", "roll_angle", "source_r", "source_a", "source_s"),
    *("mirrored", "sdd", "assumed", "reason"),
)


class ResultPaths(NamedTuple):
    json: Path
    tfm: Path
    overlay: Path


class ResultFolder:
    """A result replaces one of the same name from an earlier run. It never replaces any of `inputs`."""

    def __init__(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        self.path = Path(path)
        self.summary_path = self.path / "summary.csv"
        self._inputs = {identity(each) for each in inputs} - {None}
        self._written: set[str] = set()
        check_folder(self.path)
        with blaming(self.summary_path):
            if self.summary_path.exists() and self.summary_path.stat().st_size:
                heading = first_bytes(self.summary_path, 100).splitlines()[0]
                if not all(column.encode() in heading for column in _SUMMARY_COLUMNS[:4]):
                    raise InputError("xraypose did not write this file; move it, or choose another folder")

    def write(
        self, name: str, result: Result, overlay: Image.Image, *, image: str, frame: int | None = None
    ) -> ResultPaths:
        """Write all of a result's files, or none. `image` is the name of the radiograph's file."""
        make_folder(self.path)
        for stem in _variants(name, "-"):
            json_path, tfm_path = self.path / f"{stem}.json", self.path / f"{stem}.tfm"
            if self._is_free(json_path) and self._is_free(tfm_path):
                break
        # A picture that is not an overlay is someone's X-ray, whether or not it is an input this time.
        pictures = (self.path / f"{each}.png" for each in _variants(stem, ".overlay"))
        png_path = next(
            each for each in pictures if self._is_free(each) and (not identity(each) or is_overlay(each))
        )
        content = result_to_json(result) | {"image": image, "frame": frame}
        with replacing(json_path) as json, replacing(tfm_path) as tfm, replacing(png_path) as png:
            json.write_text(json_text(content), encoding="ascii")
            tfm.write_text(tfm_text(result.camera), encoding="ascii")
            save_overlay(overlay, png)
        paths = ResultPaths(json_path, tfm_path, png_path)
        self._written.update(name_key(each.name) for each in paths)
        return paths

    def write_summary(self) -> None:
        """One row for every result in the folder, from this run or an earlier one."""
        if self._written:
            write_csv(self.summary_path, _SUMMARY_COLUMNS, self._summary_rows())

    def _is_free(self, path: Path) -> bool:
        return name_key(path.name) not in self._written and identity(path) not in self._inputs

    def _summary_rows(self) -> Iterator[dict[str, Any]]:
        for path in sorted(self.path.glob("*.json")):
            with suppress(FileError, KeyError, TypeError, ValueError, AttributeError):  # other JSON files
                yield _summary_row(read_json(path)) | {"result": path.name}


def _variants(name: str, mark: str) -> Iterator[str]:
    yield name
    for number in count(1):
        yield f"{name}{mark}{number}"


def _summary_row(content: dict[str, Any]) -> dict[str, Any]:
    return {
        **content,
        **{f"{name}_angle": value for name, value in content["c_arm_angles"].items()},
        **{f"source_{axis}": value for axis, value in zip("ras", content["source"], strict=True)},
        "verdict": content["verdict"],
        "assumed": " ".join(content["assumed"]),
    }
