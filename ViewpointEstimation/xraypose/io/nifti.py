"""NIfTI files. SimpleITK refuses a sheared grid and takes a truncated file for whole, so it is not used."""

import gzip
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from xraypose.errors import InputError
from xraypose.geometry.volume import RAS_FROM_LPS
from xraypose.io.files import TRUNCATED, first_bytes
from xraypose.io.hounsfield import rescaled
from xraypose.threads import Progress

# Each field's type, and its offset in NIfTI-1; then the same in NIfTI-2 (nifti1.h, nifti2.h).
_FIELDS = {
    "dim": ("8i2", 40, "8i8", 16),
    "datatype": ("i2", 70, "i2", 12),
    "pixdim": ("8f4", 76, "8f8", 104),
    "vox_offset": ("f4", 108, "i8", 168),
    "scl_slope": ("f4", 112, "f8", 176),
    "scl_inter": ("f4", 116, "f8", 184),
    "xyzt_units": ("u1", 123, "i4", 500),
    "qform_code": ("i2", 252, "i4", 344),
    "sform_code": ("i2", 254, "i4", 348),
    "quatern": ("3f4", 256, "3f8", 352),
    "qoffset": ("3f4", 268, "3f8", 376),
    "srow": ("(3,4)f4", 280, "(3,4)f8", 400),
}


def _layout(start: int) -> np.dtype:
    fields: Any = {name: field[start : start + 2] for name, field in _FIELDS.items()}
    return np.dtype(fields)


_LAYOUT_BY_FIRST_BYTES = {
    np.array(length, f"{order}i4").tobytes(): _layout(start).newbyteorder(order)
    for length, start in ((348, 0), (540, 2))
    for order in ("<", ">")
}
_VOXEL_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4", 1024: "i8"}
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
_SCANNER_FRAME = 1
_CHUNK_BYTES = 1 << 22


def read_nifti(
    path: Path, check_size: Callable[[Sequence[int]], None], report: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """The voxels [k, j, i], scaled as the header says, and RAS from IJK."""
    with (gzip.open if first_bytes(path, 2) == b"\x1f\x8b" else open)(path, "rb") as file:
        start = file.read(4)
        if start not in _LAYOUT_BY_FIRST_BYTES:
            raise InputError("this is not a NIfTI file, despite its name")
        layout = _LAYOUT_BY_FIRST_BYTES[start]
        header = np.frombuffer(start + file.read(layout.itemsize - 4), layout)[0]
        size = [*header["dim"][1 : 1 + header["dim"][0]].tolist(), 1, 1]
        if max(size[3:], default=1) > 1 or header["datatype"] not in _VOXEL_TYPES:
            raise InputError("the file holds several volumes, or several values a voxel; save just one")
        check_size(size[:3])
        voxels = np.empty(size[2::-1], layout["datatype"].byteorder + _VOXEL_TYPES[header["datatype"]])
        file.seek(max(int(header["vox_offset"]), 352))
        content = voxels.reshape(-1).view(np.uint8).data
        for offset in range(0, len(content), _CHUNK_BYTES):
            report(offset / len(content), "Reading the CT")
            chunk = content[offset : offset + _CHUNK_BYTES]
            if file.readinto(chunk) < len(chunk):
                raise InputError(TRUNCATED)
        file.read(1)  # gzip checks its sum on reaching the end
    ras_from_ijk = _ras_from_ijk(header)
    ras_from_ijk[:3] *= _MM_PER_UNIT.get(int(header["xyzt_units"]) & 7, 1.0)
    slope, intercept = np.nan_to_num([header["scl_slope"], header["scl_inter"]]).tolist()
    return rescaled(voxels, slope, intercept) if slope else voxels, ras_from_ijk


def _ras_from_ijk(header: np.void) -> np.ndarray:
    """Of the header's two placements, the one that Slicer takes; but a sheared one is kept."""
    spacing = np.abs(header["pixdim"][1:4]).astype(float)
    spacing[spacing == 0] = 1
    sform = np.vstack([header["srow"], [0, 0, 0, 1]])
    if header["qform_code"] <= 0:
        return sform if header["sform_code"] > 0 else RAS_FROM_LPS @ np.diag([*spacing, 1])
    vector = header["quatern"].astype(float)
    scalar_squared = 1 - vector @ vector
    # A half turn has no scalar part, but the root of single precision's rounding would give it one.
    rotation = Rotation.from_quat([*vector, np.sqrt(scalar_squared) if scalar_squared > 1e-7 else 0])
    qform = np.eye(4)
    qform[:3, :3] = rotation.as_matrix() * spacing * [1, 1, -1 if header["pixdim"][0] < 0 else 1]
    qform[:3, 3] = header["qoffset"]
    if header["sform_code"] <= 0:
        return qform
    axes = sform[:3, :3] / np.linalg.norm(sform[:3, :3], axis=0)
    sheared = not np.allclose(axes.T @ axes, np.eye(3), atol=1e-3)
    agree = np.allclose(sform, qform, atol=1e-2)
    return sform if sheared or agree or header["sform_code"] == _SCANNER_FRAME else qform
