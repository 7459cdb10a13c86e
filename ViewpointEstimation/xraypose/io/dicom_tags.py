"""Values from a DICOM header, in which any tag may be absent, empty, zero or malformed."""

import numpy as np
from pydicom import Dataset


def frame_tags(header: Dataset, frame: int = 0) -> Dataset:
    """The tags that hold for one frame. Those in an enhanced file's functional groups come to the top."""
    shared = header.get("SharedFunctionalGroupsSequence") or []
    per_frame = header.get("PerFrameFunctionalGroupsSequence") or []
    groups = [*shared[:1], *per_frame[frame : frame + 1]]
    if not groups:
        return header
    tags = Dataset()
    tags.update(header)
    for group in groups:
        for macro in group:
            if macro.VR == "SQ" and macro.value and not macro.is_private:
                tags.update(macro.value[0])
    return tags


def numbers(tags: Dataset, keyword: str, count: int | None = None) -> np.ndarray | None:
    """The tag's finite numbers, if it has any, and `count` of them when that is given."""
    try:
        values = np.array(tags.get(keyword), dtype=float, ndmin=1)
    except (TypeError, ValueError):
        return None
    return values if values.size and count in (None, values.size) and np.isfinite(values).all() else None


def number(tags: Dataset, keyword: str) -> float | None:
    values = numbers(tags, keyword, 1)
    return None if values is None else float(values[0])


def positive(tags: Dataset, *keywords: str) -> float | None:
    """The first of these tags to hold a number above zero."""
    return next((value for keyword in keywords if (value := number(tags, keyword) or 0) > 0), None)


def spacing(tags: Dataset, keyword: str) -> np.ndarray | None:
    """Millimetres per column and per row. DICOM gives them the other way round."""
    values = numbers(tags, keyword)
    return None if values is None or values.size > 2 or values.min() <= 0 else values[[-1, 0]]


def words(tags: Dataset, keyword: str) -> list[str]:
    """The tag's values in capitals."""
    value = tags.get(keyword) or []
    return [str(word).strip().upper() for word in ([value] if isinstance(value, str) else value)]


def word(tags: Dataset, keyword: str) -> str:
    return next(iter(words(tags, keyword)), "")


def is_localizer(tags: Dataset) -> bool:
    return "LOCALIZER" in words(tags, "ImageType") + words(tags, "FrameType")


def is_padding(tags: Dataset, stored: np.ndarray) -> np.ndarray | None:
    """Where the stored values are the header's padding, if it names any (PS3.3 C.7.5.1.1.2)."""
    value, limit = number(tags, "PixelPaddingValue"), number(tags, "PixelPaddingRangeLimit")
    if value is None:
        return None
    ends = np.array([value, value if limit is None else limit])
    if stored.dtype.kind == "i":
        ends[ends >= 2**15] -= 2**16  # many scanners write a signed value as unsigned
    return (stored >= ends.min()) & (stored <= ends.max())
