"""What each image's result is called."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from unicodedata import normalize

from xraypose.io.volume_files import VOLUME_SUFFIXES

IMAGE_SUFFIXES = (".dcm", ".dicom", ".ima", ".png", ".jpg", ".jpeg", ".tif", ".tiff", *VOLUME_SUFFIXES)


def name_key(name: str) -> str:
    """Equal for names that Windows or macOS would take for one file."""
    return normalize("NFC", name).casefold()


def safe_name(text: str) -> str:
    """Letters, digits, hyphens and underscores, which any file system takes. It may be empty."""
    return re.sub(r"[^\w-]+", "_", normalize("NFC", text))[:40].strip("_-")


def without_suffix(file_name: str) -> str:
    """Only a known suffix goes, because DICOM files are often named by a number with dots in it."""
    suffix = next((each for each in IMAGE_SUFFIXES if file_name.lower().endswith(each)), "")
    return file_name[: len(file_name) - len(suffix)] or file_name


def result_names(paths: Sequence[Path]) -> list[str]:
    """Equal names get as many folders in front as tell them apart; in one folder they keep their suffix."""
    paths = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (a link keeps its own name)
    groups = defaultdict(list)
    for path in paths:
        groups[name_key(without_suffix(path.name))].append(path)
    names = {}
    for group in groups.values():
        folders = {path.parent.parts[1:] for path in group}
        depth = 0
        while len({folder[::-1][:depth] for folder in folders}) < len(folders):
            depth += 1
        one_a_folder = len({path.parent for path in group}) == len(group)
        for path in group:
            in_front = path.parent.parts[1:][::-1][:depth][::-1]
            names[path] = "_".join([*in_front, without_suffix(path.name) if one_a_folder else path.name])
    return [names[path] for path in paths]


def could_be_named(path: Path, name: str) -> bool:
    """Whether `result_names` gives it that name among some other paths."""
    path = Path(os.path.abspath(path))  # noqa: PTH100
    endings = (without_suffix(path.name), path.name)
    return any("_".join([*path.parent.parts, ending]).endswith(f"_{name}") for ending in endings)


def frame_name(name: str, frame: int | None) -> str:
    return name if frame is None else f"{name}.frame{frame:04d}"
