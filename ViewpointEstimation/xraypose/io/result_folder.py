"""The folder into which results go."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from xraypose.io.earlier_results import (
    NOT_A_RESULT,
    Stamp,
    gives_way,
    mark_superseded,
    set_aside_if_of_another,
)
from xraypose.io.files import (
    SCRATCH_PREFIX,
    PathLike,
    blaming,
    check_folder,
    identity,
    make_folder,
    replacing,
)
from xraypose.io.overlay import is_overlay
from xraypose.io.overlay_page import REFUSED, is_overlay_page, write_overlay_page
from xraypose.io.result import Result
from xraypose.io.result_files import json_text, read_json, result_to_json, tfm_text
from xraypose.io.result_names import name_key
from xraypose.io.result_tables import JOINT_COLUMNS, SUMMARY_COLUMNS, joint_rows, summary_row
from xraypose.io.tables import check_own_csv, has_heading, write_csv


class ResultPaths(NamedTuple):
    json: Path
    tfm: Path
    overlay: Path


class ResultFolder:
    """A result replaces an earlier one of the same name and X-ray, and never any of `inputs`."""

    def __init__(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        self.path = Path(path)
        self.summary_path = self.path / "summary.csv"
        self._inputs = {identity(each) for each in inputs} - {None}
        self._taken: set[str] = set()
        self._refusals: list[dict[str, Any]] = []
        self._contents: dict[str, str] = {}
        self._written: set[tuple[str, str, str | None]] = set()
        check_folder(self.path)
        self._leftovers = list(self.path.glob(f"{SCRATCH_PREFIX}????????*"))
        pages = (self.path / f"{name}.html" for name in _variants("overlays", "-"))
        self.page_path = next(page for page in pages if not identity(page) or is_overlay_page(page))
        check_own_csv(self.summary_path, SUMMARY_COLUMNS[:6], "estimate")
        with blaming(self.path):
            tables = (self.path / f"{name}.csv" for name in _variants("joints", "-"))
            self.joints_path = next(t for t in tables if not t.is_dir() and has_heading(t, JOINT_COLUMNS[:4]))

    def write(
        self,
        name: str,
        result: Result,
        overlay: bytes,
        *,
        image: str,
        frame: int | None = None,
        ct: str | None = None,
        stamp: Stamp | None = None,
        more: Mapping[str, Any] | None = None,
    ) -> ResultPaths:
        """Write all of a result's files, or none.

        `overlay` is a PNG file, `image` and `ct` are names with no folder, and `more` has further JSON keys.
        """
        make_folder(self.path)
        for stem in _variants(name, "-"):
            json_path, tfm_path = self.path / f"{stem}.json", self.path / f"{stem}.tfm"
            if self._is_free(json_path) and self._is_free(tfm_path) and gives_way(json_path, tfm_path, stamp):
                break
        if stamp:
            bone = (more or {}).get("bone")
            set_aside_if_of_another(json_path, stamp, bone)
            self.note_content(stamp.file, stamp.content)
        # A picture that is not an overlay is someone's X-ray, whether or not it is an input this time.
        pictures = (self.path / f"{each}.png" for each in _variants(stem, ".overlay"))
        png_path = next(
            each for each in pictures if self._is_free(each) and (not identity(each) or is_overlay(each))
        )
        about = {"image": image, "frame": frame, "ct": ct, "overlay": png_path.name, **(more or {})}
        content = result_to_json(result) | about | {"stamp": stamp and stamp._asdict()}
        # The JSON lands last, so that it vouches for the other two.
        with replacing(json_path) as json, replacing(tfm_path) as tfm, replacing(png_path) as png:
            json.write_text(json_text(content), encoding="ascii")
            tfm.write_text(tfm_text(result.camera), encoding="ascii")
            png.write_bytes(overlay)
        paths = ResultPaths(json_path, tfm_path, png_path)
        self.keep(paths)
        if stamp:
            self._written.add((stamp.inputs, stamp.image, bone))
        return paths

    def finished(self, stamp: Stamp, name: str | None = None) -> list[tuple[ResultPaths, Stamp]]:
        """The files of a job from an earlier run, if all of them are there, and under that `name`."""
        own = re.compile(".*" if name is None else re.escape(name) + r"(\..*|-\d+)?", re.DOTALL)
        found = [each for each in self._earlier.get(stamp.inputs, []) if own.fullmatch(each[0].json.stem)]
        return found if found and len(found) >= found[0][1].results else []

    def keep(self, paths: ResultPaths) -> None:
        """No later result of this run replaces these."""
        self._taken.update(name_key(each.name) for each in paths)

    def note_content(self, file: str, content: str) -> None:
        """As in `Stamp`. Results from when that file held something else are superseded."""
        if content:
            self._contents[file] = content

    def note_refusal(self, image: str, frame: int | None, ct: str | None, cause: str) -> None:
        self._refusals.append({"image": image, "frame": frame, "ct": ct, "verdict": REFUSED, "reason": cause})

    def write_summary(self) -> None:
        """The tables and the page: every result that still holds, from any run, and what this run refused.

        One refused image alone begins no table.
        """
        if self._taken or len(self._refusals) > (0 if self.summary_path.exists() else 1):
            make_folder(self.path)
            rows, joints = [], []
            for path in self._json_files():
                with suppress(*NOT_A_RESULT):
                    if (content := read_json(path)).get("superseded"):
                        continue
                    if self._supersedes(path, content):
                        mark_superseded(path, content)
                    else:
                        rows.append(summary_row(content, path))
                        joints += joint_rows(content, path)
            rows += self._refusals
            if joints or self.joints_path.exists():
                write_csv(self.joints_path, JOINT_COLUMNS, joints)
            write_overlay_page(self.page_path, rows)
            write_csv(self.summary_path, SUMMARY_COLUMNS, rows)
            for leftover in self._leftovers:  # of a run that was killed as it wrote
                with suppress(OSError):
                    leftover.unlink()

    def _supersedes(self, path: Path, content: dict[str, Any]) -> bool:
        """Whether this run found the result's X-ray changed, or did its very job under another name."""
        if not (content.get("stamp") and self._is_free(path)):
            return False
        stamp = Stamp(**content["stamp"])
        has_changed = self._contents.get(stamp.file, stamp.content) != stamp.content
        return has_changed or (stamp.inputs, stamp.image, content.get("bone")) in self._written

    def _is_free(self, path: Path) -> bool:
        return name_key(path.name) not in self._taken and identity(path) not in self._inputs

    def _json_files(self) -> list[Path]:
        return sorted(path for path in self.path.glob("*.json") if not path.name.startswith(SCRATCH_PREFIX))

    @cached_property
    def _earlier(self) -> dict[str, list[tuple[ResultPaths, Stamp]]]:
        earlier = defaultdict(list)
        for path in self._json_files():
            with suppress(*NOT_A_RESULT):
                content = read_json(path)
                stamp = Stamp(**content["stamp"])
                paths = ResultPaths(path, path.with_suffix(".tfm"), path.with_name(content["overlay"]))
                if all(map(identity, paths)) and not content.keys() & {"superseded", "set_aside"}:
                    earlier[stamp.inputs].append((paths, stamp._replace(results=int(stamp.results))))
        return earlier


def _variants(name: str, mark: str) -> Iterator[str]:
    yield name
    for number in count(1):
        yield f"{name}{mark}{number}"
