"""The folder into which results go."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from xraypose.io.files import (
    SCRATCH_PREFIX,
    FileError,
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

_NOT_A_RESULT = (FileError, KeyError, TypeError, ValueError, AttributeError)


class ResultPaths(NamedTuple):
    json: Path
    tfm: Path
    overlay: Path


class Stamp(NamedTuple):
    """Kept in each result, so that a later run knows what it came from."""

    image: str
    """A digest of where the X-ray is."""
    inputs: str
    """A digest of the state of all the job's files, and of its options."""
    results: int = 1
    """How many the job gave."""


class ResultFolder:
    """A result replaces an earlier one of the same name and X-ray, and never any of `inputs`."""

    def __init__(self, path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
        self.path = Path(path)
        self.summary_path = self.path / "summary.csv"
        self._inputs = {identity(each) for each in inputs} - {None}
        self._taken: set[str] = set()
        self._refusals: list[dict[str, Any]] = []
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
            if (
                self._is_free(json_path)
                and self._is_free(tfm_path)
                and _gives_way(json_path, tfm_path, stamp)
            ):
                break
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
        return paths

    def finished(self, stamp: Stamp) -> list[tuple[ResultPaths, Stamp]]:
        """The files of a job from an earlier run, if all of them are there."""
        found = self._earlier.get(stamp.inputs, [])
        return found if found and len(found) >= found[0][1].results else []

    def keep(self, paths: ResultPaths) -> None:
        """No later result of this run replaces these."""
        self._taken.update(name_key(each.name) for each in paths)

    def note_refusal(self, image: str, frame: int | None, ct: str | None, cause: str) -> None:
        self._refusals.append({"image": image, "frame": frame, "ct": ct, "verdict": REFUSED, "reason": cause})

    def write_summary(self) -> None:
        """The tables and the page: every result in the folder, from any run, and what this run refused.

        One refused image alone leaves no trace.
        """
        if self._taken or len(self._refusals) > 1:
            make_folder(self.path)
            rows, joints = [], []
            for path in self._json_files():
                with suppress(*_NOT_A_RESULT):
                    rows.append(summary_row(content := read_json(path), path))
                    joints += joint_rows(content, path)
            rows += self._refusals
            if joints or self.joints_path.exists():
                write_csv(self.joints_path, JOINT_COLUMNS, joints)
            write_overlay_page(self.page_path, rows)
            write_csv(self.summary_path, SUMMARY_COLUMNS, rows)
            for leftover in self._leftovers:  # of a run that was killed as it wrote
                with suppress(OSError):
                    leftover.unlink()

    def _is_free(self, path: Path) -> bool:
        return name_key(path.name) not in self._taken and identity(path) not in self._inputs

    def _json_files(self) -> list[Path]:
        return sorted(path for path in self.path.glob("*.json") if not path.name.startswith(SCRATCH_PREFIX))

    @cached_property
    def _earlier(self) -> dict[str, list[tuple[ResultPaths, Stamp]]]:
        earlier = defaultdict(list)
        for path in self._json_files():
            with suppress(*_NOT_A_RESULT):
                content = read_json(path)
                stamp = Stamp(**content["stamp"])
                paths = ResultPaths(path, path.with_suffix(".tfm"), path.with_name(content["overlay"]))
                if all(map(identity, paths)):
                    earlier[stamp.inputs].append((paths, stamp._replace(results=int(stamp.results))))
        return earlier


def _variants(name: str, mark: str) -> Iterator[str]:
    yield name
    for number in count(1):
        yield f"{name}{mark}{number}"


def _gives_way(json_path: Path, tfm_path: Path, stamp: Stamp | None) -> bool:
    """Only this X-ray's own result does, whole or as a killed run left it. Other files are the user's."""
    try:
        content = read_json(json_path)
        earlier = content.get("stamp")
        is_result = "verdict" in content and "projection" in content
        return is_result and not (stamp and earlier and earlier["image"] != stamp.image)
    except _NOT_A_RESULT:
        if identity(json_path) or identity(tfm_path):
            # The overlay lands first, so ours never stand without one.
            return is_overlay(json_path.with_suffix(".png"))
        return True
