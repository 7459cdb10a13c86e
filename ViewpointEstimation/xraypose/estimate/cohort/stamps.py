"""Digests by which a later run knows a job's results. No path can be read back from them."""

import os
from dataclasses import replace
from functools import cache
from hashlib import file_digest, sha256
from pathlib import Path

from xraypose.estimate.job import Job
from xraypose.io.companions import companions_of
from xraypose.io.dicom_file import is_dicom
from xraypose.io.dicom_series import files_under
from xraypose.io.earlier_results import Stamp


def _digest(*values: object) -> str:
    return sha256(ascii(values).encode()).hexdigest()[:20]


class Stamper:
    """Paths count from the results' folder, so that the whole can be moved."""

    def __init__(self, out_dir: Path) -> None:
        self._out_dir = out_dir.resolve()
        self._states, self._state = cache(_states_of), cache(self._state_of)
        self.content = cache(content_of)

    def stamp(self, job: Job) -> Stamp:
        unnamed = replace(job, name="", other_names=(), track=True, run="yes" * bool(job.run))
        fields = vars(unnamed.with_paths(self._state)) | {"geometry": sorted(job.geometry.items())}
        return Stamp(image=self.image(job.xray, job.frame), inputs=_digest(fields))

    def of_result(self, job: Job, xray: Path, is_lone: bool) -> Stamp:
        """The job's stamp, and what tells this result from others of the same X-ray."""
        # Of several bones, each has its own name, whichever masks came with it.
        subject = [job.ct, *job.masks * is_lone]
        return self.stamp(job)._replace(
            image=self.image(xray, job.frame),
            subject=_digest(list(map(self._place, subject)), job.series),
            subject_state=_digest([(path.name, self._states(path)) for path in subject], job.series),
            file=self.image(xray, None),
            content=self.content(xray),
        )

    def image(self, xray: Path, frame: int | None) -> str:
        return _digest(self._place(xray), frame)

    def _place(self, path: Path) -> str:
        same_drive = (real := path.resolve()).drive == self._out_dir.drive
        return os.path.relpath(real, self._out_dir) if same_drive else str(real)

    def _state_of(self, path: Path) -> str:
        return _digest(self._place(path), self._states(path))


def _states_of(path: Path) -> list[tuple[int, int]]:
    """Of a folder, only the DICOM files count: the results may be in it too."""
    try:
        files = filter(is_dicom, files_under(path)) if path.is_dir() else _with_companions(path)
        return [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, files)]
    except OSError:  # reading it will say why
        return []


def _with_companions(path: Path) -> list[Path]:
    return [path, *companions_of(path)]


def content_of(path: Path) -> str:
    """Empty if it cannot be read."""
    digests = []
    try:
        for each in _with_companions(path) if path.is_file() else ():
            with each.open("rb") as file:
                digests.append(file_digest(file, sha256).digest())
    except OSError:
        return ""
    return _digest(digests) if digests else ""
