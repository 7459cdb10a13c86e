"""The folder into which results go."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from xraypose.io.earlier_results import (
    NOT_A_RESULT,
    Stamp,
    gives_way,
    is_substitute,
    mark_superseded,
    remove_result,
    set_aside_unless_substituted,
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
        self._contents: dict[str, Callable[[], str]] = {}
        self._written: dict[str, list[dict[str, Any]]] = defaultdict(list)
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
        name_is_given: bool = False,
    ) -> ResultPaths:
        """Write all of a result's files, or none.

        `overlay` is a PNG file, `image` and `ct` are names with no folder, and `more` has further JSON keys.
        If the user gave the name, another X-ray's result makes way too.
        """
        make_folder(self.path)
        for stem in _variants(name, "-"):
            json_path, tfm_path = self.path / f"{stem}.json", self.path / f"{stem}.tfm"
            is_free = self._is_free(json_path) and self._is_free(tfm_path)
            if is_free and gives_way(json_path, tfm_path, None if name_is_given else stamp):
                break
        about = {"image": image, "frame": frame, "ct": ct, **(more or {}), "stamp": stamp and stamp._asdict()}
        if stamp:
            set_aside_unless_substituted(json_path, about)
            self.note_content(stamp.file, lambda: stamp.content)
        # A picture that is not an overlay is someone's X-ray, whether or not it is an input this time.
        pictures = (self.path / f"{each}.png" for each in _variants(stem, ".overlay"))
        png_path = next(
            each for each in pictures if self._is_free(each) and (not identity(each) or is_overlay(each))
        )
        content = result_to_json(result) | {"overlay": png_path.name} | about
        # The JSON lands last, so that it vouches for the other two.
        with replacing(json_path) as json, replacing(tfm_path) as tfm, replacing(png_path) as png:
            json.write_text(json_text(content), encoding="ascii")
            tfm.write_text(tfm_text(result.camera), encoding="ascii")
            png.write_bytes(overlay)
        paths = ResultPaths(json_path, tfm_path, png_path)
        self.keep(paths)
        if stamp:
            self._written[stamp.image].append({key: about.get(key) for key in ("stamp", "ct", "bone")})
        return paths

    def finished(self, stamp: Stamp, name: str | None = None) -> list[tuple[ResultPaths, Stamp]]:
        """The files of a job from an earlier run, if all of them are there, and under that `name`."""
        own = re.compile(".*" if name is None else re.escape(name) + r"(\..*|-\d{1,3})?", re.DOTALL)
        found = [each for each in self._earlier.get(stamp.inputs, []) if own.fullmatch(each[0].json.stem)]
        return found if found and len(found) >= found[0][1].results else []

    def keep(self, paths: ResultPaths) -> None:
        """No later result of this run replaces these."""
        self._taken.update(name_key(each.name) for each in paths)

    def note_content(self, file: str, content: Callable[[], str]) -> None:
        """As in `Stamp`. Results from when that file held something else are superseded.

        `content` is called only if there are any, so that a huge file is still refused at once.
        """
        self._contents[file] = content

    def note_refusal(self, image: str, frame: int | None, ct: str | None, cause: str) -> None:
        self._refusals.append({"image": image, "frame": frame, "ct": ct, "verdict": REFUSED, "reason": cause})

    def write_summary(self) -> None:
        """The tables and the page: every result that still holds, from any run, and what this run refused.

        One refused image alone begins no table, and a mistyped name changes none.
        """
        if self._taken or len(self._refusals) > 1 or (self._contents and self.summary_path.exists()):
            make_folder(self.path)
            rows, joints = [], []
            for path in self._json_files():
                with suppress(*NOT_A_RESULT):
                    if self._still_holds(path, content := read_json(path)):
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

    def _still_holds(self, path: Path, content: dict[str, Any]) -> bool:
        """If this run has shown that it does not, it is marked, or removed if it was set aside and redone."""
        if content.get("stamp") and self._is_free(path):
            stamp = Stamp(**content["stamp"])
            substitutes = [new for new in self._written.get(stamp.image, ()) if is_substitute(new, content)]
            if substitutes and content.get("set_aside"):
                remove_result(path, content)
                return False
            has_changed = self._contents.get(stamp.file, str)() not in ("", stamp.content)
            if has_changed or any(new["stamp"]["inputs"] == stamp.inputs for new in substitutes):
                mark_superseded(path, content)
                return False
        return not content.get("superseded")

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
