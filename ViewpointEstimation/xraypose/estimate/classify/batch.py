"""From files to classifications."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

from xraypose.estimate.classify.classifier import Classifier
from xraypose.estimate.cohort.stamps import Stamper
from xraypose.io.classification import Classification
from xraypose.io.classification_folder import ClassificationFolder
from xraypose.io.files import FileError, PathLike, blaming, identity
from xraypose.io.radiograph_file import RadiographFile
from xraypose.io.result_names import frame_name, result_names
from xraypose.io.xray_search import xrays_among
from xraypose.threads import Progress, ignore_progress


@dataclass(frozen=True)
class Classified:
    """What became of one image, or of one frame: a result, or else an error."""

    path: Path
    frame: int | None = None
    """None unless the file has several."""
    result: Classification | None = None
    error: FileError | None = None
    file: Path | None = None
    """The JSON, if one was written."""


def distinct_xrays(paths: Sequence[PathLike]) -> list[Path]:
    """The files, and the X-rays in the folders, once each."""
    xrays = xrays_among([Path(path) for path in paths], ct=Path())
    return list({identity(path) or path: path for path in xrays}.values())


def classify_each(
    classifier: Classifier,
    xrays: Sequence[Path],
    geometry: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Iterator[Classified]:
    """Every frame of every file. `geometry` holds fields of `Radiograph` that replace what the files say."""
    report = progress or ignore_progress
    for index, path in enumerate(xrays):
        step = f"Image {index + 1} of {len(xrays)}"
        report(index / len(xrays), step)
        try:
            file = RadiographFile(path)
        except FileError as error:
            yield Classified(path, error=error)
            continue
        for number in range(file.frame_count):
            report((index + number / file.frame_count) / len(xrays), step)
            frame = number if file.frame_count > 1 else None
            try:
                with blaming(path):
                    result = classifier.classify(file.radiograph(number).with_geometry(**(geometry or {})))
            except FileError as error:
                yield Classified(path, frame, error=error)
            else:
                yield Classified(path, frame, result)


def classify_files(
    classifier: Classifier,
    xray_paths: Sequence[PathLike],
    out_dir: PathLike,
    geometry: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    on_image: Callable[[Classified], object] = lambda _: None,
) -> Path:
    """Write a JSON file for each image and return summary.csv. A bad image does not stop the rest."""
    folder, stamper = ClassificationFolder(Path(out_dir)), Stamper(Path(out_dir))
    xrays = distinct_xrays(xray_paths)
    names = dict(zip(xrays, result_names(xrays), strict=True))
    try:
        for path, frames in groupby(classify_each(classifier, xrays, geometry, progress), attrgetter("path")):
            file = stamper.image(path, None)
            for each in frames:
                if each.result:
                    name, origin = frame_name(names[path], each.frame), stamper.image(path, each.frame)
                    json = folder.write(
                        name, each.result, image=path.name, frame=each.frame, origin=origin, file=file
                    )
                    on_image(replace(each, file=json))
                elif each.error:
                    folder.note_refusal(path.name, each.frame, each.error.cause)
                    on_image(each)
            if path.exists():
                folder.note_done(file)
    finally:
        folder.write_summary()
    return folder.summary_path
