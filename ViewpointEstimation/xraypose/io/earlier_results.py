"""What becomes of the results that a folder already holds."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from xraypose.io.files import FileError, PathLike, blaming, identity
from xraypose.io.overlay import is_overlay
from xraypose.io.result_files import read_json, write_json

NOT_A_RESULT = (FileError, KeyError, TypeError, ValueError, AttributeError)


class Stamp(NamedTuple):
    """Kept in each result, so that a later run knows what it came from. An empty digest is not known."""

    image: str
    """A digest of where the X-ray is, and of the frame."""
    inputs: str
    """A digest of the state of all the job's files, and of its options."""
    results: int = 1
    """How many the job gave."""
    subject: str = ""
    """A digest of where the CT is, and a lone bone's mask."""
    subject_state: str = ""
    """A digest of their names, sizes and times of change, which a move leaves as they are."""
    file: str = ""
    """A digest of where the X-ray is."""
    content: str = ""
    """A digest of that file's bytes."""


def result_in(path: PathLike) -> dict[str, Any]:
    """The JSON of a result; empty for another program's camera, or any other file."""
    with suppress(FileError):
        if _is_result(content := read_json(path)):
            return content
    return {}


def _is_result(content: dict[str, Any]) -> bool:
    return "verdict" in content and "projection" in content


def gives_way(json_path: Path, tfm_path: Path, stamp: Stamp | None) -> bool:
    """Only this X-ray's own result does, whole or as a killed run left it. Other files are the user's."""
    try:
        content = read_json(json_path)
        earlier = content.get("stamp")
        return _is_result(content) and not (stamp and earlier and earlier["image"] != stamp.image)
    except NOT_A_RESULT:
        if identity(json_path) or identity(tfm_path):
            # The overlay lands first, so ours never stand without one.
            return is_overlay(json_path.with_suffix(".png"))
        return True


def is_substitute(new: dict[str, Any], earlier: dict[str, Any]) -> bool:
    """Whether two results are of one X-ray, CT and bone."""
    own, other = Stamp(**new["stamp"]), Stamp(**earlier["stamp"])
    same_ct = own.subject == other.subject or own.subject_state == other.subject_state
    if not other.subject:
        same_ct = new["ct"] == earlier["ct"]
    return same_ct and (own.image, new.get("bone")) == (other.image, earlier.get("bone"))


def set_aside_unless_substituted(json_path: Path, new: dict[str, Any]) -> None:
    """Rename the result that is there, if the `new` one that takes its name is of something else."""
    try:
        if is_substitute(new, content := read_json(json_path)):
            return
        files = _other_files(json_path, content)
    except NOT_A_RESULT:
        return
    names = (json_path.with_suffix(f".earlier{number}.json") for number in count(1))
    aside = next(n for n in names if not any(n.with_suffix(s).exists() for s in (".json", ".tfm", ".png")))
    # The copy lands first, so that a kill loses nothing.
    write_json(aside, content | {"overlay": aside.with_suffix(".png").name, "set_aside": True})
    with blaming(json_path):
        json_path.unlink()
        for file in files:
            file.rename(aside.with_suffix(file.suffix))


def remove_result(json_path: Path, content: dict[str, Any]) -> None:
    with blaming(json_path):
        for file in (*_other_files(json_path, content), json_path):
            file.unlink()


def _other_files(json_path: Path, content: dict[str, Any]) -> list[Path]:
    tfm, overlay = json_path.with_suffix(".tfm"), json_path.with_name(content["overlay"])
    return [tfm] * tfm.exists() + [overlay] * (overlay.exists() and is_overlay(overlay))


def check_no_result_is_replaced(paths: Iterable[Path], but_for: Iterable[PathLike] = ()) -> None:
    """Its three files would no longer agree."""
    spared = set(map(identity, but_for))
    for path in paths:
        json_path = path.with_suffix(".json")
        content = result_in(json_path) if path.exists() and identity(json_path) not in spared else {}
        if content and (path.suffix in (".json", ".tfm") or path.name == content.get("overlay")):
            raise FileError(path, "this is part of another result; write somewhere else")


def mark_superseded(json_path: Path, content: dict[str, Any]) -> None:
    if not content.get("superseded"):
        write_json(json_path, content | {"superseded": True})
