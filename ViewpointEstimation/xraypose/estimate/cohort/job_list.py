"""From what the user named to a list of jobs, each with a name for its results."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from xraypose.errors import InputError
from xraypose.estimate.job import Job, MatchedPoints
from xraypose.io.files import FileError, identity
from xraypose.io.result_names import result_names
from xraypose.io.xray_search import by_number, xrays_among

_CLASHES = {
    "--cameras": ("--start", "--points", "--model", "--mirrored"),
    "--run": ("--start", "--points", "--model", "--no-track"),
    "--points": ("--start", "--model"),
    "--model": ("--start", "--mask"),
}


class WrongCall(InputError):
    """Options that make no sense together."""


def check_options(common: Job, points: Sequence[object] = (), as_run: bool = False) -> None:
    given = {
        "--cameras": common.cameras,
        "--start": common.start,
        "--points": points,
        "--model": common.model,
        "--mask": common.masks,
        "--run": as_run,
        "--no-track": not common.track,
        "--mirrored": common.geometry.get("mirrored") is not None,
    }
    for option, others in _CLASHES.items():
        if given[option] and (other := next((each for each in others if given[each]), None)):
            raise WrongCall(f"{option} cannot be used with {other}")
    if common.labels and not common.masks:
        raise WrongCall("--labels chooses among the bones of a --mask, but there is none")


def _check_one_each(option: str, what: str, count: int, xrays: Sequence[Path]) -> None:
    if count and count != len(xrays):
        raise WrongCall(
            f"{option} needs one {what} for each X-ray, in the same order, not {count} for {len(xrays)}"
        )


def jobs_for(
    common: Job, xrays: Sequence[Path], points: Sequence[MatchedPoints] = (), as_run: bool = False
) -> list[Job]:
    """Jobs like `common` for the X-rays, or folders of them. `points` are those of each X-ray."""
    check_options(common, points, as_run)
    _check_one_each("--cameras", "file", len(common.cameras), xrays)
    if common.cameras:
        return _together(replace(common, run="run") if as_run else common, xrays)
    files = xrays_among(xrays, common.ct)
    _check_one_each("--points", "table", len(points), files)
    if points:
        return [replace(common, xray=xray, points=each) for xray, each in zip(files, points, strict=True)]
    if as_run:
        return [replace(common, xray=xray, run="run") for xray in sorted(files, key=by_number)]
    return [replace(common, xray=xray) for xray in files]


def named(jobs: Sequence[Job]) -> list[Job]:
    """Without repeats. An X-ray that is paired with several CTs gets theirs in front of its name."""
    unique: dict[object, Job] = {}
    for job in jobs:
        job = replace(job, geometry={key: value for key, value in job.geometry.items() if value is not None})
        unique.setdefault((identity(job.xray) or job.xray, repr(replace(job, xray=Path()))), job)
    cts_by_xray = defaultdict(set)
    for job in unique.values():
        for xray in job.xrays:
            cts_by_xray[xray].add(job.ct)
    names, ct_names = names_of(cts_by_xray), names_of(job.ct for job in jobs)

    def with_names(job: Job) -> Job:
        first, *others = (
            f"{ct_names[job.ct]}_" * (len(cts_by_xray[xray]) > 1) + names[xray] for xray in job.xrays
        )
        return replace(job, name=job.name or first, other_names=job.other_names or tuple(others))

    return list(map(with_names, unique.values()))


def names_of(paths: Iterable[Path]) -> dict[Path, str]:
    distinct = list(dict.fromkeys(paths))
    return dict(zip(distinct, result_names(distinct), strict=True))


def _together(common: Job, xrays: Sequence[Path]) -> list[Job]:
    """Each view is a file, or a folder of numbered files."""
    for kind, paths in (("X-ray", xrays), ("camera", common.cameras)):
        if len({identity(path) or path for path in paths}) < len(paths):
            raise WrongCall(f"each view needs its own {kind}, but one is named twice")
    views = [sorted(xrays_among([path], common.ct), key=by_number) for path in xrays]
    for path, files in zip(xrays, views, strict=True):
        if len(files) != len(views[0]):
            raise FileError(path, f"this view has {len(files)} files, but the first has {len(views[0])}")
    return [
        replace(common, xray=first, other_xrays=tuple(others)) for first, *others in zip(*views, strict=True)
    ]
