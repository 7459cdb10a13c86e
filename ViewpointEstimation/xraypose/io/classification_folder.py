"""The folder into which classifications go."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

from xraypose.io.classification import Classification, classification_to_json
from xraypose.io.earlier_results import mark_superseded
from xraypose.io.files import FileError, check_folder, make_folder
from xraypose.io.result_files import read_json, write_json
from xraypose.io.result_names import name_key
from xraypose.io.tables import check_own_csv, write_csv

_COLUMNS = (
    *("image", "frame", "result", "verdict", "confidence", "familiarity"),
    *("primary_angle", "secondary_angle", "roll_angle", "mirrored", "reason", "model"),
)


class ClassificationFolder:
    """A result replaces an earlier classification of the same X-ray, and no other file."""

    def __init__(self, path: Path) -> None:
        self.path, self.summary_path = path, path / "summary.csv"
        self._written: set[str] = set()
        self._files: set[str] = set()
        self._refusals: list[dict[str, Any]] = []
        check_folder(path)
        check_own_csv(self.summary_path, _COLUMNS[:6], "classify")

    def write(
        self, name: str, result: Classification, *, image: str, frame: int | None, origin: str, file: str
    ) -> Path:
        """`image` is the X-ray's name, and `file` and `origin` are digests of where it and the frame are."""
        make_folder(self.path)
        paths = (self.path / f"{stem}.json" for stem in chain([name], (f"{name}-{n}" for n in count(1))))
        path = next(each for each in paths if self._is_free(each, origin))
        about = {"image": image, "frame": frame, "origin": origin, "file": file}
        write_json(path, classification_to_json(result) | about)
        self._written.add(name_key(path.name))
        return path

    def note_refusal(self, image: str, frame: int | None, cause: str) -> None:
        self._refusals.append({"image": image, "frame": frame, "verdict": "refused", "reason": cause})

    def note_done(self, file: str) -> None:
        """All of that file's frames were tried, so a result that was not written again no longer holds."""
        self._files.add(file)

    def write_summary(self) -> None:
        """What this run refused, and every other image's classification in the folder, from any run.

        One refused image alone begins no table, and a mistyped name changes none.
        """
        if self._written or len(self._refusals) > 1 or (self._files and self.summary_path.exists()):
            make_folder(self.path)
            write_csv(self.summary_path, _COLUMNS, [*self._rows(), *self._refusals])

    def _is_free(self, path: Path, origin: str) -> bool:
        with suppress(FileError):
            return not path.exists() or (
                name_key(path.name) not in self._written and read_json(path).get("origin") == origin
            )
        return False

    def _rows(self) -> Iterator[dict[str, Any]]:
        for path in sorted(self.path.glob("*.json")):
            with suppress(FileError, KeyError, AttributeError):  # other JSON files
                content = read_json(path)
                angles = {f"{name}_angle": value for name, value in content["c_arm_angles"].items()}
                row = content | angles | {"result": path.name, "familiarity": content["familiarity"]}
                file = str(content.get("file", content.get("origin")))
                if file in self._files and name_key(path.name) not in self._written:
                    mark_superseded(path, content)
                elif not content.get("superseded"):
                    yield row
