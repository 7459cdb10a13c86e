"""The files that a reader opens besides the one that it was given."""

import glob
import re
from pathlib import Path

from xraypose.io.files import first_bytes

# RTK's geometry has its image's grid beside it, and xReg's camera its pose.
_BESIDE_A_CAMERA = {".xml": ".mha", ".h5": ".tfm", ".hdf5": ".tfm"}
_DATA_FILE = re.compile(r"^(?:ElementDataFile\s*=|data ?file:)[ \t]*(.*?)\s*$", re.MULTILINE)
_NUMBERED = re.compile(r"(.*)%\d*d(\S*)(?:\s+-?\d+)*")


def companions_of(path: Path) -> list[Path]:
    suffix, found = path.suffix.lower(), []
    if suffix in _BESIDE_A_CAMERA:
        found = [path.with_suffix(_BESIDE_A_CAMERA[suffix])]
    elif suffix in (".mhd", ".nhdr") and path.stat().st_size:
        found = _voxel_files(path)
    return [each for each in found if each.is_file()]


def _voxel_files(header: Path) -> list[Path]:
    """Both formats name one file, a numbered pattern, or a list that follows."""
    text = first_bytes(header, 1 << 20).decode("utf-8", "replace")
    if not (entry := _DATA_FILE.search(text)):
        return []
    if entry[1].split()[:1] == ["LIST"]:
        return [header.parent / line.strip() for line in text[entry.end() :].splitlines()]
    if numbered := _NUMBERED.fullmatch(entry[1]):
        start = header.parent / f"{numbered[1]}0"
        return sorted(start.parent.glob(f"{glob.escape(start.name[:-1])}*[0-9]{glob.escape(numbered[2])}"))
    return [header.parent / entry[1]]
