"""A CT and its bones, read once for all their X-rays."""

from collections.abc import Iterator
from pathlib import Path

from xraypose.errors import InputError
from xraypose.estimate.bones import BoneEstimator
from xraypose.estimate.estimator import Estimator
from xraypose.estimate.job import CtError, Job
from xraypose.estimate.preparation import in_hounsfield_units
from xraypose.io.ct import read_ct
from xraypose.io.files import FileError, blaming
from xraypose.io.masks import read_masks
from xraypose.threads import Progress

# A bone's estimator holds its part of the CT at several scales, so only this many are kept at once.
_BONES_AT_A_TIME = 8

Batch = tuple[dict[str, Estimator], BoneEstimator | None]
"""Estimators by bone, and what searches for them. The whole CT has the name "", and needs nothing more."""


class Subject:
    """Raises `CtError` for a CT or a mask that cannot be used."""

    def __init__(self, job: Job, report: Progress) -> None:
        self._blamed: Path = job.masks[0] if len(job.masks) == 1 else job.ct
        self._kept: dict[int, Batch] = {}
        try:
            self._masks = read_masks(job.masks, job.labels)
            with blaming(job.ct):
                self.ct = read_ct(job.ct, report, series=job.series, voxel_size=job.voxel_size)
                if self._masks:  # or else each bone would keep a rescaled copy of its own
                    self.ct = in_hounsfield_units(self.ct)
                else:
                    self._kept[0] = {"": Estimator(self.ct)}, None
        except FileError as error:
            raise CtError(error.path, error.cause) from error
        self.count = max(len(self._masks), 1)
        """How many things are registered."""
        self.keeps_all = self.count <= _BONES_AT_A_TIME

    def batches(self) -> Iterator[Batch]:
        for first in range(0, self.count, _BONES_AT_A_TIME):
            if first not in self._kept:
                self._kept.clear()
                try:
                    bones = BoneEstimator(self.ct, dict([*self._masks.items()][first:][:_BONES_AT_A_TIME]))
                except InputError as error:
                    raise CtError(self._blamed, str(error)) from error
                self._kept[first] = bones.estimators, bones
            yield self._kept[first]
