"""What becomes of the results that a folder already holds."""

from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from xraypose.io.files import FileError, blaming, identity, replacing
from xraypose.io.overlay import is_overlay
from xraypose.io.result_files import json_text, read_json

NOT_A_RESULT = (FileError, KeyError, TypeError, ValueError, AttributeError)


class Stamp(NamedTuple):
    """Kept in each result, so that a later run knows what it came from. An empty digest is not known."""

    image: str
    """A digest of where the X-ray is, and of the frame."""
    inputs: str
    """A digest of the state of all the job's files, and of its options."""
    results: int = 1
    """How many the job gave."""
    ct: str = ""
    """A digest of where the CT is."""
    file: str = ""
    """A digest of where the X-ray is."""
    content: str = ""
    """A digest of that file's bytes."""


def is_result(content: dict[str, Any]) -> bool:
    return "verdict" in content and "projection" in content


def gives_way(json_path: Path, tfm_path: Path, stamp: Stamp | None) -> bool:
    """Only this X-ray's own result does, whole or as a killed run left it. Other files are the user's."""
    try:
        content = read_json(json_path)
        earlier = content.get("stamp")
        return is_result(content) and not (stamp and earlier and earlier["image"] != stamp.image)
    except NOT_A_RESULT:
        if identity(json_path) or identity(tfm_path):
            # The overlay lands first, so ours never stand without one.
            return is_overlay(json_path.with_suffix(".png"))
        return True


def set_aside_if_of_another(json_path: Path, stamp: Stamp, bone: str | None) -> None:
    """Rename a result that is of another CT or bone, since the one that takes its name is no substitute."""
    try:
        content = read_json(json_path)
        earlier, overlay = Stamp(**content["stamp"]), json_path.with_name(content["overlay"])
    except NOT_A_RESULT:
        return
    if content.get("bone") == bone and earlier.ct in ("", stamp.ct):
        return
    names = (json_path.with_suffix(f".earlier{number}.json") for number in count(1))
    new = next(n for n in names if not any(n.with_suffix(s).exists() for s in (".json", ".tfm", ".png")))
    # The copy lands first, so that a kill loses nothing.
    _rewrite(new, content | {"overlay": new.with_suffix(".png").name, "set_aside": True})
    with blaming(json_path):
        json_path.unlink()
        for old, suffix in ((json_path.with_suffix(".tfm"), ".tfm"), (overlay, ".png")):
            if old.exists() and (suffix == ".tfm" or is_overlay(old)):
                old.rename(new.with_suffix(suffix))


def mark_superseded(json_path: Path, content: dict[str, Any]) -> None:
    _rewrite(json_path, content | {"superseded": True})


def _rewrite(path: Path, content: dict[str, Any]) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json_text(content), encoding="ascii")
