"""Reading the CTs of a run, and holding whole patients out of it."""

import hashlib
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pydicom

from xraypose.errors import InputError
from xraypose.estimate.preparation import in_hounsfield_units
from xraypose.geometry.volume import Volume
from xraypose.io.ct import read_ct
from xraypose.io.dicom_file import is_dicom
from xraypose.io.files import blaming, reading
from xraypose.io.limits import MAX_BONES
from xraypose.threads import Progress
from xraypose_training.anatomy import Anatomy

_FEWEST_TO_SPLIT = 3


class Scan(NamedTuple):
    anatomy: Anatomy
    fingerprint: str
    """Of the voxels. It stands for the CT in files, as a file's name may be a patient's."""
    patient: Hashable
    """Equal for the CTs of one person, as far as can be told. It is never written anywhere."""


def read_scan(path: Path, input_size: int, progress: Progress) -> Scan:
    ct = read_ct(path, progress)
    fingerprint = hashlib.sha256(np.ascontiguousarray(ct.voxels).data).hexdigest()[:16]
    with blaming(path):
        return Scan(Anatomy(_with_air(ct), input_size), fingerprint, _patient_id(path) or fingerprint)


def _with_air(ct: Volume) -> Volume:
    """Taken for Hounsfield units, a volume with no negative value would be a block of water."""
    if ct.voxels.min() < 0:
        return ct
    rows = ct.voxels[:: max(1, len(ct.voxels) // 50)]
    marked, repeats = rows[..., 1:] != 0, rows[..., 1:] == rows[..., :-1]
    if len(np.unique(rows)) <= MAX_BONES and 2 * repeats[marked].sum() >= marked.sum():
        raise InputError("this is a mask or a label map, not a CT")
    return in_hounsfield_units(ct)


def _patient_id(path: Path) -> str | None:
    with reading(path):
        files = (each for each in (path, *sorted(path.rglob("*"))) if each.is_file() and each.stat().st_size)
        for file in filter(is_dicom, files):
            header = pydicom.dcmread(file, stop_before_pixels=True, specific_tags=["PatientID"], force=True)
            if patient := header.get("PatientID"):
                return str(patient)
    return None


def split_by_patient(
    scans: Sequence[Scan], named: Sequence[Scan], share: float, seed: int
) -> tuple[list[Scan], list[Scan]]:
    """The scans to learn from and those held out: the `named` ones, or a seeded share of the patients."""
    scans = sorted({scan.fingerprint: scan for scan in scans}.values(), key=lambda scan: scan.fingerprint)
    patients = list(dict.fromkeys(scan.patient for scan in scans))
    if named:
        fingerprints = {scan.fingerprint for scan in scans}
        if any(scan.patient in patients or scan.fingerprint in fingerprints for scan in named):
            raise InputError(
                "a patient is among both the training and the validation or test CTs: "
                "two have the same voxels, or the same Patient ID"
            )
        return scans, list(named)
    if len(patients) < _FEWEST_TO_SPLIT or not share:
        return scans, []
    order = np.random.default_rng(seed).permutation(len(patients))
    held_out = {patients[index] for index in order[: max(1, round(share * len(patients)))]}
    return [s for s in scans if s.patient not in held_out], [s for s in scans if s.patient in held_out]
